/* The merge command, from the inputs to the outputs. Rank 0 calls it. */
#pragma once

#include "job/options.h"
#include "job/warnings.h"
#include "mpi/topology.h"

/* `last_word_is_output` says that the output was not named with -o, so that it may be the last of
 * a shell-expanded list of dumps. `err` is set if the merge failed, whatever the status. */
pc_exit pc_batch_merge(pc_topology *topology, pc_merge_options *options, bool last_word_is_output,
                       pc_warnings *warnings, pc_error *err);
