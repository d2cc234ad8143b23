/* Runs the daemon, which watches a job's files, takes uploads, and answers over HTTP. Rank 0 calls
 * it. */
#pragma once

#include "daemon/options.h"
#include "mpi/topology.h"

pc_daemon_options pc_daemon_defaults(void);
/* Serves until it is stopped, and logs all that there is to say. */
pc_exit pc_daemon_run(pc_topology *topology, pc_merge_options *merge_options,
                      const pc_daemon_options *options);
