/* Outputs with %d: each rank's files are merged on their own, by the process that reads them. */
#pragma once

#include "job/merge_group.h"

/* As pc_merge_group. Each rank's outputs stand even if another's fail. */
bool pc_split_by_rank(pc_topology *topology, const pc_merge_options *options,
                      pc_merge_outcome *outcome, pc_error *err);
void pc_split_by_rank_follow(pc_topology *topology, pc_unpacker *request);
