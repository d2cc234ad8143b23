/* Holds what the command line chose for `serve` or `view`. */
#pragma once

#include "daemon/http/server.h"
#include "daemon/runs/registry.h"

/* A request for one of the command line's reports. */
typedef struct {
    const char *report;
    const pc_parameter *parameters;
    size_t count;
    const pc_profile *profile, *base; /* sorted; the base is for diff */
    pc_buffer *out;
    const char *type; /* of the answer, set by the reporter */
} pc_question;

/* Runs on several threads at once. */
typedef bool pc_reporter(pc_question *question, pc_error *err);

typedef struct {
    double interval, save_every;
    const char *listen, *connection_file, *token_file; /* each may be NULL */
    const char *certificate, *key;                     /* files, or NULL */
    bool no_auth;
    pc_texts hosts; /* further names by which clients may call it */
    pc_runs_options runs;
    uint32_t connection_limit, queue_limit;
    double idle_limit;
    pc_reporter *reporter;
    /* For `view`: a merge to serve in place of watched files, and what takes a URL for a browser.
     */
    pc_snapshot *finished;
    void (*open_page)(const char *url);
} pc_daemon_options;
