/* Outputs with %d: each rank's files become an output of their own, written by whoever read them.
 */
#pragma once

#include "job/options.h"
#include "mpi/topology.h"

pc_exit pc_split_by_rank(pc_topology *topology, const pc_merge_options *options);
void pc_split_by_rank_follow(pc_topology *topology, pc_unpacker *order);
