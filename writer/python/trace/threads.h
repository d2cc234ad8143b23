/* Which tracer follows which thread. All of it needs the GIL, but for pc_tracer_copy. */
#pragma once

#include "writer/python/trace/function_keys.h"

/* A zeroed tracer is stopped and empty. */
typedef struct {
    unsigned starts_for_all;
    pc_thread_stats retired; /* the sum of the threads that have ended */
} pc_tracer;

typedef struct {
    pc_thread_stats lane;
    pc_tracer *tracer;
    unsigned starts; /* for this thread alone */
} pc_follower;

typedef PC_VECTOR(pc_follower *) pc_followers;

typedef struct {
    uint64_t id; /* of its PyThreadState */
    pc_followers followers;
    pc_followers active; /* those of them that record now */
    bool is_hidden;
    /* The rest is hook_profile.c's. */
    Py_tracefunc guest_profile, guest_trace; /* the program's, while ours stand in their places */
    PyFrameObject *stepped_frame;            /* reports every instruction only for our sake */
    const void *displacing_call;             /* the token of the built-in that took our place */
} pc_traced_thread;

extern pc_traced_thread *pc_latest_thread;

/* NULL if memory ran out. */
pc_traced_thread *pc_thread_find(PyThreadState *state);

static inline pc_traced_thread *pc_thread_current(void) {
    PyThreadState *state = PyThreadState_Get();
    return pc_latest_thread && pc_latest_thread->id == state->id ? pc_latest_thread
                                                                 : pc_thread_find(state);
}

static inline bool pc_thread_is_traced(const pc_traced_thread *thread) {
    return thread && thread->active.len;
}

static inline void pc_thread_enter(pc_traced_thread *thread, pc_label label, const void *token) {
    for (size_t i = 0; label && i < thread->active.len; i++)
        pc_thread_stats_enter(&thread->active.items[i]->lane, label, token);
}

static inline void pc_thread_leave(pc_traced_thread *thread, const void *token) {
    for (size_t i = 0; i < thread->active.len; i++)
        pc_thread_stats_leave(&thread->active.items[i]->lane, token);
}

/* For a built-in, whose start may have gone unrecorded inside another call of it. */
static inline void pc_thread_leave_top(pc_traced_thread *thread, const void *token) {
    for (size_t i = 0; i < thread->active.len; i++)
        if (pc_thread_stats_top(&thread->active.items[i]->lane) == token)
            pc_thread_stats_leave(&thread->active.items[i]->lane, token);
}

/* The innermost call that a traced thread's first tracer has open, or NULL. */
static inline const void *pc_thread_top(const pc_traced_thread *thread) {
    return pc_thread_stats_top(&thread->active.items[0]->lane);
}

/* Stops all recording of the thread, and drops what there is. */
void pc_thread_hide(pc_traced_thread *thread);
/* Moves the totals of threads that have ended to their tracers. */
void pc_threads_retire(void);

/* With no `thread`, for all threads. False if memory ran out. */
bool pc_tracer_start(pc_tracer *tracer, pc_traced_thread *thread);
/* Undoes a start for `thread`, or else one for all. False if there was none. */
bool pc_tracer_stop(pc_tracer *tracer, pc_traced_thread *thread);
void pc_tracer_clear(pc_tracer *tracer);
/* Of a tracer that is stopped. */
void pc_tracer_free(pc_tracer *tracer);
/* Replaces `cells` with the totals so far, with the GIL or in pc_snapshot_lock_look. False if
 * memory ran out. */
bool pc_tracer_copy(const pc_tracer *tracer, pc_lane_cells *cells);

/* How many starts of any tracer have not been undone. */
extern size_t pc_open_starts;
/* Whether some tracer follows every thread. */
bool pc_tracing_all(void);
