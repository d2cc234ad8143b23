/* Declares the routes of vmprof's two servers. With the kinds in uploads.h, this is all that the
 * rest of the daemon knows of vmprof. */
#pragma once

#include "daemon/api/api.h"

/* In the protocol of vmprof-viewer a run goes by its id, and in that of `python -m vmprof --web`
 * by its name. A zeroed route follows the last. */
extern const pc_route pc_vmprof_viewer_routes[], pc_vmprof_server_routes[];

/* For both protocols: submits `task` to a new run with a random name. */
void pc_vmprof_begin_run(pc_request *request, const pc_task *task, pc_success *succeed);
