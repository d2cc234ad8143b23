/* The handlers of the routes of vmprof's two servers. */
#pragma once

#include "daemon/api/api.h"

/* viewer.c: the msgpack protocol of vmprof-viewer, where a run goes by its id. */
pc_handler pc_vmprof_submit, pc_vmprof_show;

/* server.c: that of `python -m vmprof --web`, where a run goes by its name. */
pc_handler pc_vmprof_new, pc_vmprof_add_cpu, pc_vmprof_add_jit, pc_vmprof_freeze,
    pc_vmprof_add_tree, pc_vmprof_list, pc_vmprof_flamegraph, pc_vmprof_memorygraph;

/* Submits `task` to a new run with a random name. */
void pc_vmprof_begin_run(pc_request *request, const pc_task *task, pc_success *succeed);
