/* Merges files into one group of outputs: all inputs into the outputs that were named, or one
 * rank's files into that rank's outputs with %d. */
#pragma once

#include "job/pipeline.h"

typedef struct {
    const pc_input_file *files; /* of one rank; or NULL, to look for the options' inputs */
    size_t count;
    bool last_word_is_output; /* it was not named with -o, so it may be the last of the dumps */
} pc_group;

/* What became of some groups. A zeroed one is that of none. */
typedef struct {
    pc_warnings warnings;
    pc_rankset not_final; /* ranks whose dumps were written before their end */
    size_t files, ranks, functions;
    bool has_added;   /* to what an output held */
    bool has_written; /* some output is in place, even if the merge then failed */
    bool was_done;    /* nothing was written, since there was nothing new */
} pc_merge_outcome;

void pc_merge_outcome_free(pc_merge_outcome *outcome);

/* Fills the zeroed `outcome`, also if it fails. PC_ERR_EMPTY says that nothing could be read. */
bool pc_merge_group(pc_topology *topology, const pc_merge_options *options, const pc_group *group,
                    pc_merge_outcome *outcome, pc_error *err);
