/* Holds the state of a running daemon, which its parts share on the loop's thread. */
#pragma once

#include "daemon/http/auth.h"
#include "daemon/lifecycle.h"
#include "daemon/options.h"

typedef struct pc_server {
    const pc_daemon_options *options;
    const pc_merge_options *merge_options;
    uv_loop_t loop;
    pc_http *http;
    pc_access access;
    pc_runs runs;
    pc_lifecycle lifecycle;
    pc_work_queue renderings;
    PC_VECTOR(pc_request *) streams; /* of events */

    pc_watch watch;
    pc_stale_list stale;
    pc_rankset stale_ranks;

    uint64_t answers[PC_HTTP_NO_SPACE / 100 + 1]; /* by the first digit of the status */
} pc_server;
