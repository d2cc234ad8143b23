/* Parses strict JSON from a stream of any size, value by value, as its caller asks.
 *
 *     pc_json_enter_object(json, "a point");
 *     for (pc_bytes key; pc_json_next_key(json, &key);)
 *         pc_bytes_is(key, "x") ? pc_json_integer(json, "x", &x) : pc_json_skip(json);
 *     return !json->failed;
 *
 * The first failure sticks: it sets the error, and all later calls are false. Input that merely
 * ends too early gives PC_ERR_TRUNCATED. `what` names the expected value in messages. Bytes that a
 * call hands out are valid until the next call. */
#pragma once

#include "base/intern.h"
#include "merge/fixed_point.h"
#include "proto/io/stream.h"

typedef struct {
    pc_stream *in;
    pc_error *err;
    bool failed;
    uint64_t offset; /* where the latest value or key began */

    /* The rest is private. */
    bool just_entered;
    pc_buffer text;
    PC_VECTOR(bool) skipping; /* for each level being skipped, whether it is an object */
} pc_json;

/* The parser borrows `in` and `err`. */
void pc_json_open(pc_json *json, pc_stream *in, pc_error *err);
void pc_json_close(pc_json *json);

/* Fails at the latest value, for a reason of the caller's. */
PC_PRINTF(3) void pc_json_set_error(pc_json *json, pc_code code, const char *format, ...);
#define pc_json_fail(...) (pc_json_set_error(__VA_ARGS__), false)

/* Passes `ok` on; if it is false, the parser fails because memory ran out. */
static inline bool pc_json_allocated(pc_json *json, bool ok) {
    if (!ok && !json->failed)
        pc_error_set_nomem(json->err);
    json->failed |= !ok;
    return ok;
}

enum { PC_JSON_END = -1 };

/* The first byte of the next value, which stays unread; PC_JSON_END at the end or after failure. */
int pc_json_peek(pc_json *json);
/* Between documents: whether another follows. Passes a byte-order mark. */
bool pc_json_next_document(pc_json *json);

bool pc_json_enter_object(pc_json *json, const char *what);
bool pc_json_enter_array(pc_json *json, const char *what);
/* These move to the next value, which the caller must take or skip. If there is none they leave
 * the object or array, and are false. */
bool pc_json_next_key(pc_json *json, pc_bytes *key);
bool pc_json_next_item(pc_json *json);

/* The text may hold NULs. A lone surrogate is encoded like any other character, as in pstats. */
bool pc_json_string(pc_json *json, const char *what, pc_bytes *text);
/* The same, as an id in `strings`. `*id` is left alone on failure. */
bool pc_json_intern(pc_json *json, const char *what, pc_strings *strings, uint32_t *id);
/* The number as it is spelled. */
bool pc_json_number(pc_json *json, const char *what, pc_bytes *spelling);
/* The number times `scale`, exactly. */
bool pc_json_scaled(pc_json *json, const char *what, int64_t scale, pc_value *value);
bool pc_json_integer(pc_json *json, const char *what, int64_t *integer);
/* Takes the next value only if it is null. */
bool pc_json_take_null(pc_json *json);
/* Passes a value of any kind and depth. */
bool pc_json_skip(pc_json *json);

/* For strings that repeat, so that each is decoded only once. */

/* A string as it is spelled, with its quotes. Only pc_json_decode checks what is between them. */
bool pc_json_spelling(pc_json *json, const char *what, pc_bytes *spelling);
bool pc_json_decode(pc_json *json, pc_bytes spelling, pc_bytes *text);
/* Takes the next value only if it is the string that is spelled so. */
bool pc_json_take_spelled(pc_json *json, pc_bytes spelling);
