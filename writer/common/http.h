/* One upload to a daemon. libcurl is loaded only by a writer that pushes. */
#pragma once

#include "proto/connection_file.h"

#include <stdatomic.h>

typedef struct {
    uint32_t rank;
    const char *origin; /* the line */
    pc_bytes body;
    const atomic_bool *is_cancelled; /* looked at about once a second */
} pc_http_upload;

/* Call it first, on the thread that starts the writer: a fork must not find the library half
 * loaded. */
bool pc_http_load(pc_error *err);
/* The code is PC_ERR_MALFORMED if the daemon refused this very dump. */
bool pc_http_put(const pc_connection *connection, const pc_http_upload *upload, pc_error *err);
