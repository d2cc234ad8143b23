/* Writes a tracer's totals as a pstats dump. Needs no GIL. */
#pragma once

#include "base/buffer.h"
#include "writer/python/trace/thread_stats.h"

/* Adds the dict, with no trailer. Cells of equal keys are summed. */
bool pc_thread_stats_cells_write(const pc_thread_stats_cells *cells, pc_buffer *out, pc_error *err);
