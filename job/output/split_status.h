/* What became of outputs with %d. Each stands on its own, so a failure travels to rank 0 together
 * with the ranks that were written all the same. */
#pragma once

#include "job/read/file_status.h"

/* A zeroed one is empty. */
typedef struct {
    pc_file_statuses statuses;
    pc_rankset ranks; /* that have an output in place */
    bool may_be_more; /* memory ran out, or a process's result was lost */
    pc_error failure; /* the first */
} pc_split_status;

void pc_split_status_free(pc_split_status *written);
void pc_split_status_add_rank(pc_split_status *written, uint32_t rank);
void pc_split_status_add_all(pc_split_status *written, const pc_split_status *more);
void pc_split_status_pack(const pc_split_status *written, pc_buffer *out);
bool pc_split_status_absorb(pc_split_status *written, pc_unpacker *in, pc_error *err);
/* After a failure: names the ranks that are written, and gives the --ranks for the other `planned`
 * ones. `has_ranks_option` says that the command has one already. */
void pc_split_status_warn(const pc_split_status *written, const pc_rankset *planned,
                          bool has_ranks_option);
