/* Keeps one tracer's open calls and totals for one thread, as cProfile does.
 *
 * Only a thread that has the GIL changes them, so it reads them freely. The locks of
 * snapshot_lock.h are for the thread that takes snapshots without the GIL. */
#pragma once

#include "base/hash_index.h"

/* A function's name, as function_keys.h gives it. Equal names are the same pointer. */
typedef const char *pc_function_key;

/* A function's totals or, with a caller, those of one edge. Times are nanoseconds. */
typedef struct {
    pc_function_key caller, callee;
    int64_t calls, primitive_calls, self, cumulative;
    uint32_t depth; /* how many of its calls are open */
    uint32_t row;   /* the cell of the callee's own totals */
} pc_thread_stats_cell;

typedef PC_VECTOR(pc_thread_stats_cell) pc_thread_stats_cells;

typedef struct {
    const void *token;  /* by which its return is known */
    uint32_t edge, row; /* cells; the same one for a call with no caller */
    int64_t start, in_callees;
} pc_open_call;

typedef struct {
    pc_function_key caller, callee;
} pc_cell_key;

/* A zeroed one is empty. */
typedef struct {
    PC_KEYS(pc_cell_key) keys; /* of the cells */
    pc_thread_stats_cells cells;
    PC_VECTOR(pc_open_call) stack;
    bool is_incomplete; /* memory ran out */
} pc_thread_stats;

/* These take the locks that they need. */

void pc_thread_stats_enter(pc_thread_stats *stats, pc_function_key function_key, const void *token);
/* Ends the innermost call with this token and those inside it, if there is one. */
void pc_thread_stats_leave(pc_thread_stats *stats, const void *token);
/* Ends every open call. */
void pc_thread_stats_close(pc_thread_stats *stats);
void pc_thread_stats_clear(pc_thread_stats *stats);

static inline const void *pc_thread_stats_top(const pc_thread_stats *stats) {
    return stats->stack.len ? stats->stack.items[stats->stack.len - 1].token : NULL;
}

/* For these the caller holds the layout. */

/* Adds the totals of a thread that has no open calls. */
void pc_thread_stats_add(pc_thread_stats *sum, const pc_thread_stats *more);
/* Appends the cells as they would be if every open call ended now. False if memory ran out. */
bool pc_thread_stats_copy(const pc_thread_stats *stats, pc_thread_stats_cells *out);
void pc_thread_stats_free(pc_thread_stats *stats);
