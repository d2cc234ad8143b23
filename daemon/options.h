/* Holds what the command line chose for `serve` or `view`. */
#pragma once

#include "daemon/http/server.h"
#include "daemon/runs/registry.h"

typedef struct {
    double interval, save_every;
    const char *listen, *connection_file, *token_file; /* each may be NULL */
    const char *certificate, *key;                     /* files, or NULL */
    bool no_auth;
    pc_texts hosts; /* further names by which clients may call it */
    pc_source_rules sources;
    pc_runs_options runs;
    uint32_t connection_limit, queue_limit;
    double idle_limit, report_limit;
    /* For `view`: a merge to serve in place of watched files, and what takes a URL for a browser.
     */
    pc_snapshot *finished;
    void (*open_page)(const char *url);
    double written;      /* Unix time of its oldest input */
    pc_exit exit_status; /* that the merge has earned */
} pc_daemon_options;
