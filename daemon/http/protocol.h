/* Defines the statuses, headers and names that the daemon and its clients share. docs/api.md has
 * the routes. */
#pragma once

#include "base/buffer.h"

enum {
    PC_HTTP_OK = 200,
    PC_HTTP_SEE_OTHER = 303,
    PC_HTTP_BAD_REQUEST = 400,
    PC_HTTP_UNAUTHORIZED = 401,
    PC_HTTP_FORBIDDEN = 403,
    PC_HTTP_NOT_FOUND = 404,
    PC_HTTP_METHOD_NOT_ALLOWED = 405,
    PC_HTTP_CONFLICT = 409,
    PC_HTTP_TOO_LARGE = 413,
    PC_HTTP_TOO_MANY = 429,
    PC_HTTP_SERVER_ERROR = 500,
    PC_HTTP_UNAVAILABLE = 503,
    PC_HTTP_NO_SPACE = 507,
};

enum { PC_NAME_SIZE = 129 }; /* of a run or project */
enum { PC_NOTE_HEADER_SIZE = 1000 };
enum { PC_RUNS_PAGE_MAX = 1000 };

#define PC_DEFAULT_RUN "default"
#define PC_STOPPING "the daemon is stopping" /* as the cause of a refusal */
#define PC_STALE_RANKS_HEADER "Profconcat-Stale-Ranks"
#define PC_WARNING_HEADER "Profconcat-Warning"
#define PC_NOTE_HEADER "Profconcat-Note"
#define PC_EXIT_STATUS_HEADER "Profconcat-Exit-Status"
#define PC_STALE_SINCE_HEADER "Profconcat-Stale-Since"

/* Fails unless `name` can be one part of a URL's path. `what` is "run" or "project". */
bool pc_check_path_name(const char *what, pc_bytes name, pc_error *err);
