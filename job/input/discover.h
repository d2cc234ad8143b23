/* Finds a job's input files on all nodes. Rank 0 looks first, so that the other nodes need list
 * only the directories that they do not share with it. */
#pragma once

#include "job/input/file_list.h"
#include "mpi/topology.h"

/* Fills the zeroed `listing`. Warns of each input that stands for no file, and then sets
 * `*incomplete`; fails if none stands for any. */
bool pc_discover(pc_topology *topology, const pc_texts *inputs, pc_file_list *listing,
                 bool *incomplete, pc_error *err);
void pc_discover_follow(pc_topology *topology, pc_unpacker *order);
