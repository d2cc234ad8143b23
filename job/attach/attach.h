/* Makes a profile of the current stacks of a running job that has no writer. One process on each
 * node looks at the job's processes there, and the results are reduced like those of dumps. */
#pragma once

#include "job/pipeline.h"

/* Looks twice, `gap` seconds apart, at the processes called `name`. It fills the result's profile
 * and warnings. */
bool pc_attach(pc_topology *topology, const pc_merge_options *options, const char *name, double gap,
               pc_merge_result *result, pc_error *err);
void pc_attach_follow(pc_topology *topology, pc_unpacker *request);
