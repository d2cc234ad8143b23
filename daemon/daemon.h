/* The daemon: it watches a job's files, takes uploads, and answers over HTTP. Rank 0 calls it. */
#pragma once

#include "daemon/http/server.h"
#include "daemon/runs/registry.h"
#include "mpi/topology.h"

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

pc_daemon_options pc_daemon_defaults(void);
/* Serves until it is stopped, and logs all that there is to say. */
pc_exit pc_daemon_run(pc_topology *topology, pc_merge_options *job,
                      const pc_daemon_options *options);
