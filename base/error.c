#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CONTEXT_MAX = 400 };

static void prepend(pc_error *err, const char *context) {
    size_t len = strlen(context);
    size_t cut = len > CONTEXT_MAX ? len - CONTEXT_MAX : 0;
    const pc_error cause = *err;
    pc_error_set(err, cause.code, "%s%s: %s", cut ? "..." : "", context + cut, cause.text);
}

void pc_error_set(pc_error *err, pc_code code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    err->code = code;
}

void pc_error_set_at(pc_error *err, pc_code code, uint64_t at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    err->code = code;
    pc_error_add_context(err, "byte %" PRIu64, at);
}

void pc_error_set_errno(pc_error *err, const char *format, ...) {
    int cause = errno;
    char context[PATH_MAX];
    pc_error_set(err, cause == ENOMEM ? PC_ERR_NOMEM : PC_ERR_IO, "%s",
                 strerror_r(cause, context, sizeof context));
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    prepend(err, context);
    errno = cause;
}

void pc_error_add_context(pc_error *err, const char *format, ...) {
    char context[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    prepend(err, context);
}

void pc_error_set_nomem(pc_error *err) {
    pc_error_set(err, PC_ERR_NOMEM, "out of memory");
}
