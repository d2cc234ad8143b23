/* Puts one rank's values into its block. */
#pragma once

#include "merge/rank_record.h"
#include "merge/store/slice.h"

/* Gives `row` its units, its axis and a block in the ids of `values`. The block has what
 * `row->detail` says, and the breakdown. Below PC_DETAIL_ALL, calls are kept only `with_calls`. */
bool pc_rank_save(pc_rank *row, const pc_values *values, bool with_calls, pc_block_writer *writer,
                  pc_error *err);
/* Gives `row` the slices that have been written as its block. */
bool pc_rank_take_block(pc_rank *row, pc_block_writer *writer, pc_error *err);
