/* Writes a tracer's totals as the dict of a pstats dump. Needs no GIL. */
#pragma once

#include "merge/profile.h"
#include "writer/python/trace/thread_stats.h"

/* The function's frame, with `line` in place of its first line unless that is 0. PC_NONE if memory
 * ran out. */
uint32_t pc_frame_of_function(pc_dictionary *dictionary, pc_function_key function_key, int line);

/* Adds the dict, with no trailer. Cells of equal keys are summed. It leaves them in `profile`,
 * sorted, which the caller frees either way. */
bool pc_thread_stats_cells_write(const pc_thread_stats_cells *cells, pc_profile *profile,
                                 pc_buffer *out, pc_error *err);
