/* Sends one HTTP request and receives its answer. */
#pragma once

#include "daemon/client/discovery.h"

/* The caller sets the fields before `status`, and zeroes the rest. */
typedef struct {
    const char *method;
    const char *path; /* with its query, escaped */
    pc_bytes body;
    const char *key; /* the Idempotency-Key, or NULL */
    pc_buffer *answer;
    const char *origin; /* the line, if the body has no room for it; or NULL */

    long status;
    char stale_ranks[256], warning[1024];
    char note[1024]; /* of a report: what its command would log, and how that would exit */
    int exit_status;
    double stale_since;
    bool is_silent; /* it failed since the daemon, though there, does not answer */
} pc_call;

/* False if no answer came. It uses no proxy and follows no redirection. */
bool pc_transport_call(const pc_connection *connection, pc_call *call, pc_error *err);
