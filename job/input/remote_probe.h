/* Spreads the probing of files over the processes, since one alone would make a slow call for each
 * rank. */
#pragma once

#include "job/input/file_list.h"
#include "mpi/topology.h"

/* Probes the files that `deferred` indexes, all of which rank 0 has listed. */
bool pc_remote_probe(pc_topology *topology, pc_file_list *listing, const pc_ids *deferred,
                     bool thorough, pc_error *err);
void pc_remote_probe_follow(pc_topology *topology, pc_unpacker *request);
