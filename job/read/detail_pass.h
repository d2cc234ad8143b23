/* Reads a small job a second time, keeping more of each rank, for the page. */
#pragma once

#include "job/input/input_file.h"
#include "job/options.h"
#include "job/warnings.h"
#include "mpi/topology.h"

/* Fills the zeroed `detailed` if the options ask for it and `profile` is small enough. `profile`
 * and `statuses` are what the first reading gave. */
bool pc_detail_pass_read(pc_topology *topology, const pc_merge_options *options,
                         const pc_input_files *sources, const pc_profile *profile,
                         const pc_file_statuses *statuses, pc_profile *detailed,
                         pc_warnings *warnings, pc_error *err);
