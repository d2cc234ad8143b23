/* Keeps one tracer's open calls and totals for one thread, as cProfile does.
 *
 * Only a thread that has the GIL changes them, so it reads them freely. The locks of
 * snapshot_lock.h are for the thread that takes snapshots without the GIL. */
#pragma once

#include "writer/python/trace/call_paths.h"

/* A function's totals or, with a caller, those of one edge. Times are nanoseconds. */
typedef struct {
    pc_function_key caller, callee;
    int64_t calls, primitive_calls, self, cumulative;
    uint32_t depth; /* how many of its calls are open */
    uint32_t row;   /* the cell of the callee's own totals */
} pc_thread_stats_cell;

typedef PC_VECTOR(pc_thread_stats_cell) pc_thread_stats_cells;

typedef struct {
    const void *token; /* by which its return is known */
    /* For running_line.h; NULL for a built-in. */
    const void *frame;
    void *code;
} pc_traced_call_site;

typedef struct {
    pc_traced_call_site site;
    uint32_t edge, row; /* cells; the same one for a call with no caller */
    int64_t start, in_callees;
} pc_traced_call;

typedef struct {
    pc_function_key caller, callee;
} pc_cell_key;

/* A zeroed one is empty. */
typedef struct {
    PC_KEYS(pc_cell_key) keys; /* of the cells */
    pc_thread_stats_cells cells;
    PC_VECTOR(pc_traced_call) stack;
    pc_call_paths *paths; /* where its calls also go, or NULL */
    pc_path_thread *path; /* its place there, from its first call on; or NULL */
    bool is_incomplete;   /* memory ran out */
} pc_thread_stats;

/* These take the locks that they need. */

void pc_thread_stats_enter(pc_thread_stats *stats, pc_function_key function_key,
                           pc_traced_call_site site);
/* Ends the innermost call with this token and those inside it, if there is one. */
void pc_thread_stats_leave(pc_thread_stats *stats, const void *token);
/* Ends every open call. */
void pc_thread_stats_close(pc_thread_stats *stats);
/* Open calls go on in `paths`, which is new or NULL, and must then be the calling thread's. */
void pc_thread_stats_clear(pc_thread_stats *stats, pc_call_paths *paths);

static inline const void *pc_thread_stats_top(const pc_thread_stats *stats) {
    return stats->stack.len ? stats->stack.items[stats->stack.len - 1].site.token : NULL;
}

/* For these the caller holds the layout. */

/* Adds the totals of a thread that has no open calls. */
void pc_thread_stats_add(pc_thread_stats *sum, const pc_thread_stats *more);
/* A time of the monotonic clock that no call began after. */
int64_t pc_thread_stats_now(void);
/* Appends the cells as they would be if every open call ended `now`. False if memory ran out. */
bool pc_thread_stats_copy(const pc_thread_stats *stats, int64_t now, pc_thread_stats_cells *out);
void pc_thread_stats_free(pc_thread_stats *stats);
