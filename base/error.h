/* An error is a value. It holds no pointers, so it needs no freeing and can be sent to rank 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    PC_OK,
    PC_ERR_IO,
    PC_ERR_EMPTY,       /* an input of no bytes */
    PC_ERR_TRUNCATED,   /* an input that ends too early */
    PC_ERR_MALFORMED,   /* a known format, but broken */
    PC_ERR_FOREIGN,     /* no known format */
    PC_ERR_UNSUPPORTED, /* well formed, but beyond this build or this data */
    PC_ERR_LIMIT,
    PC_ERR_NOMEM,
    PC_ERR_USAGE,
    PC_ERR_TIMEOUT,
} pc_code;

typedef struct {
    pc_code code;
    char text[1024];
} pc_error;

#define PC_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

PC_PRINTF(3) void pc_error_set(pc_error *err, pc_code code, const char *format, ...);
/* Writes "byte OFFSET: cause". */
PC_PRINTF(4)
void pc_error_set_at(pc_error *err, pc_code code, uint64_t at, const char *format, ...);
/* Writes "what: strerror(errno)", and keeps errno. */
PC_PRINTF(2) void pc_error_set_errno(pc_error *err, const char *format, ...);
void pc_error_set_nomem(pc_error *err);
/* Puts "context: " in front. A long context keeps its end, which names the file. */
PC_PRINTF(2) void pc_error_add_context(pc_error *err, const char *format, ...);

/* These fill `err` and are false, so that failing is one statement. */
#define pc_fail(...) (pc_error_set(__VA_ARGS__), false)
#define pc_fail_at(...) (pc_error_set_at(__VA_ARGS__), false)
#define pc_fail_errno(...) (pc_error_set_errno(__VA_ARGS__), false)
#define pc_fail_in(...) (pc_error_add_context(__VA_ARGS__), false)
#define pc_fail_nomem(err) (pc_error_set_nomem(err), false)
