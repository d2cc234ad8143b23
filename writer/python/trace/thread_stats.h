/* What one tracer has seen of one thread: a stack of open calls, and totals as cProfile keeps them.
 *
 * Only a thread that has the GIL changes a lane, so it reads one freely. The locks of guard.h are
 * for the thread that takes snapshots without the GIL. */
#pragma once

#include "base/hash_index.h"

/* A function's name, as labels.h gives it. Equal names are the same pointer. */
typedef const char *pc_label;

/* A function's totals or, with a caller, those of one edge. Times are nanoseconds. */
typedef struct {
    pc_label caller, callee;
    int64_t calls, primitive_calls, self, cumulative;
    uint32_t depth; /* how many of its calls are open */
    uint32_t row;   /* the cell of the callee's own totals */
} pc_thread_stats_cell;

typedef PC_VECTOR(pc_thread_stats_cell) pc_lane_cells;

typedef struct {
    const void *token;  /* by which its return is known */
    uint32_t edge, row; /* cells; the same one for a call with no caller */
    int64_t start, in_callees;
} pc_open_call;

typedef struct {
    pc_label caller, callee;
} pc_cell_key;

/* A zeroed lane is empty. */
typedef struct {
    PC_KEYS(pc_cell_key) keys; /* of the cells */
    pc_lane_cells cells;
    PC_VECTOR(pc_open_call) stack;
    bool is_incomplete; /* memory ran out */
} pc_thread_stats;

/* These take the locks that they need. */

void pc_thread_stats_enter(pc_thread_stats *lane, pc_label label, const void *token);
/* Ends the innermost call with this token and those inside it, if there is one. */
void pc_thread_stats_leave(pc_thread_stats *lane, const void *token);
/* Ends every open call. */
void pc_thread_stats_close(pc_thread_stats *lane);
void pc_thread_stats_clear(pc_thread_stats *lane);

static inline const void *pc_thread_stats_top(const pc_thread_stats *lane) {
    return lane->stack.len ? lane->stack.items[lane->stack.len - 1].token : NULL;
}

/* For these the caller holds the layout. */

/* Adds the totals of a lane that has no open calls. */
void pc_thread_stats_add(pc_thread_stats *sum, const pc_thread_stats *more);
/* Appends the cells as they would be if every open call ended now. False if memory ran out. */
bool pc_thread_stats_copy(const pc_thread_stats *lane, pc_lane_cells *out);
void pc_thread_stats_free(pc_thread_stats *lane);
