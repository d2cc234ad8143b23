/* A batch merge, from the inputs to the outputs. Rank 0 calls it. */
#pragma once

#include "job/output/commit.h"

/* `last_word_is_output` says that the output was not named with -o, so that it may be the last of
 * a shell-expanded list of dumps. Logs all that there is to say. */
pc_exit pc_batch_merge(pc_topology *topology, pc_merge_options *options, bool last_word_is_output);

/* Takes `output` out of the listing, since an output is never its own input. Fails if it is a dump,
 * which would be overwritten unread. */
bool pc_job_drop_output(const pc_merge_options *options, pc_file_list *listing,
                        const pc_output *output, pc_error *err);
