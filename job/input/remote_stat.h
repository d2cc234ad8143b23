/* The steps that send sources to other processes, to have something about each found out there. */
#pragma once

#include "job/input/file_list.h"
#include "mpi/topology.h"

/* Peeks at those sources that `deferred` indexes, all of which rank 0 has listed. For one process
 * that would be a slow call for each rank. */
bool pc_remote_probe(pc_topology *topology, pc_file_list *listing, const pc_ids *deferred,
                     pc_error *err);
void pc_remote_probe_follow(pc_topology *topology, pc_unpacker *order);

/* The stamp of each of `files`, taken on the node that has it: on rank 0's node its path may be
 * another file, or none. The caller frees the array. NULL with `err` set on failure. */
pc_file_id *pc_remote_stat(pc_topology *topology, const pc_directories *directories,
                           const pc_input_files *files, pc_error *err);
void pc_remote_stat_follow(pc_topology *topology, pc_unpacker *order);
