/* Talks to a daemon. */
#pragma once

#include "daemon/client/http.h"
#include "daemon/http/protocol.h"
#include "job/options.h"
#include "mpi/topology.h"

/* Which daemon, and which run or project of it. Each may be NULL. */
typedef struct {
    const char *connection_file, *url;
    const char *run, *project;
} pc_target;

/* Adds /api/v1/runs/NAME; with no name, that of the default run. */
void pc_url_add_run(pc_buffer *out, const char *name);

/* Fails with the daemon's own words unless the status is 200. For `retry_seconds` it tries
 * again while the daemon is busy. */
bool pc_client_call(const pc_connection *connection, pc_call *call, double retry_seconds,
                    pc_error *err);
/* Warns if the answer says that some ranks are stale, or that its sum is flawed. */
void pc_client_warn_of_staleness(const pc_call *call);

/* Fetches the run or project at `url`. Returns a temporary .pcprof file, or NULL. */
const char *pc_download_url(const char *url, pc_error *err);
/* Removes all files fetched so far. A fatal signal or a timeout does so too. */
void pc_downloads_remove(void);

/* Sends the job's inputs. With `adds` each is added to the run; otherwise those with a rank's
 * number replace that rank's last. Logs all that there is to say. */
pc_exit pc_push(pc_topology *topology, const pc_merge_options *options, const pc_target *target,
                bool adds);
