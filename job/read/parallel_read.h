/* Reads the planned files on all processes, and reduces them to one profile on rank 0. */
#pragma once

#include "job/input/input_file.h"
#include "job/options.h"
#include "job/read/file_status.h"
#include "mpi/topology.h"

/* Fills the zeroed `profile`, unsorted, and `receipts`. The caller frees both either way. */
bool pc_parallel_read(pc_topology *topology, const pc_merge_options *options,
                      const pc_input_files *sources, pc_profile *profile,
                      pc_file_statuses *statuses, pc_error *err);
void pc_parallel_read_follow(pc_topology *topology, pc_unpacker *request);
