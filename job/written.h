/* What became of outputs with %d. Each stands on its own, so a failure travels to rank 0 together
 * with the ranks that were written all the same. */
#pragma once

#include "job/receipt.h"

/* A zeroed one is empty. */
typedef struct {
    pc_receipts receipts;
    pc_rankset ranks; /* that have an output in place */
    bool may_be_more; /* memory ran out, or a process's result was lost */
    pc_error failure; /* the first */
} pc_written;

void pc_written_free(pc_written *written);
void pc_written_add_rank(pc_written *written, uint32_t rank);
void pc_written_add_all(pc_written *written, const pc_written *more);
void pc_written_pack(const pc_written *written, pc_buffer *out);
bool pc_written_absorb(pc_written *written, pc_unpacker *in, pc_error *err);
/* After a failure: names the ranks that are written, and gives the --ranks for the other `planned`
 * ones. `has_ranks_option` says that the command has one already. */
void pc_written_warn(const pc_written *written, const pc_rankset *planned, bool has_ranks_option);
