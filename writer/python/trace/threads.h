/* Keeps track of which tracer records which thread. All of it needs the GIL, but for
 * pc_tracer_copy and pc_tracer_open_calls. */
#pragma once

#include "writer/python/trace/function_keys.h"

/* A zeroed tracer is stopped and empty. */
typedef struct {
    unsigned starts_for_all;
    pc_thread_stats retired; /* the sum of the threads that have ended */
    pc_call_paths *paths;    /* NULL unless it keeps them */
} pc_tracer;

/* Of the MPI call that a thread is in: a rank of MPI_COMM_WORLD and a tag, each -1 if unknown. */
typedef struct {
    int32_t peer, tag;
} pc_mpi_message;

#define PC_NO_MESSAGE ((pc_mpi_message){-1, -1})

/* What one tracer records of one thread. */
typedef struct {
    pc_thread_stats stats;
    pc_tracer *tracer;
    unsigned starts; /* for this thread alone */
} pc_recording;

typedef PC_VECTOR(pc_recording *) pc_recordings;

typedef struct {
    uint64_t id;          /* of its state */
    PyThreadState *state; /* for the thread itself to use */
    pc_recordings recordings;
    pc_recordings active; /* those of them that record now */
    bool is_hidden;
    uint64_t calls, next_naming; /* the call at which its name is looked up again */
    pc_mpi_message message;
    /* The rest is hook_profile.c's. */
    Py_tracefunc programs_profile,
        programs_trace;           /* the program's, while ours stand in their places */
    PyFrameObject *stepped_frame; /* reports every instruction only for our sake */
    const void *displacing_call;  /* the token of the built-in that took our place */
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

/* Gives the calling thread's name to the tracers that keep call paths. */
void pc_thread_update_name(pc_traced_thread *thread);

static inline void pc_thread_enter(pc_traced_thread *thread, pc_function_key function_key,
                                   pc_traced_call_site site) {
    for (size_t i = 0; function_key && i < thread->active.len; i++)
        pc_thread_stats_enter(&thread->active.items[i]->stats, function_key, site);
    if (thread->calls++ == thread->next_naming)
        pc_thread_update_name(thread);
}

static inline void pc_thread_leave(pc_traced_thread *thread, const void *token) {
    for (size_t i = 0; i < thread->active.len; i++)
        pc_thread_stats_leave(&thread->active.items[i]->stats, token);
}

/* For a built-in, whose start may have gone unrecorded inside another call of it. */
static inline void pc_thread_leave_top(pc_traced_thread *thread, const void *token) {
    for (size_t i = 0; i < thread->active.len; i++)
        if (pc_thread_stats_top(&thread->active.items[i]->stats) == token)
            pc_thread_stats_leave(&thread->active.items[i]->stats, token);
}

/* The innermost call that a traced thread's first tracer has open, or NULL. */
static inline const void *pc_thread_top(const pc_traced_thread *thread) {
    return pc_thread_stats_top(&thread->active.items[0]->stats);
}

/* Stops all recording of the thread, and drops what there is. */
void pc_thread_hide(pc_traced_thread *thread);
/* Moves the totals of threads that have ended to their tracers. */
void pc_threads_retire(void);
/* Call it before code is freed that an open call may name, because its return was missed. */
void pc_threads_forget_code(const void *code);

/* With no `thread`, for all threads. False if memory ran out. */
bool pc_tracer_start(pc_tracer *tracer, pc_traced_thread *thread);
/* Undoes a start for `thread`, or else one for all. False if there was none. */
bool pc_tracer_stop(pc_tracer *tracer, pc_traced_thread *thread);
/* Has a tracer that has never run keep call paths too. False if memory ran out. */
bool pc_tracer_keep_paths(pc_tracer *tracer);
/* A tracer that keeps call paths is cleared only in a forked child, which has one thread. */
void pc_tracer_clear(pc_tracer *tracer);
/* Of a tracer that is stopped. */
void pc_tracer_free(pc_tracer *tracer);
/* Replaces `cells` with the totals so far, with the GIL or in pc_snapshot_lock_read. False if
 * memory ran out. */
bool pc_tracer_copy(const pc_tracer *tracer, int64_t now, pc_thread_stats_cells *cells);
/* In the same way, the recording that has the thread's open calls, or NULL. It sets `*message`. */
const pc_thread_stats *pc_tracer_open_calls(const pc_tracer *tracer, const pc_path_thread *path,
                                            pc_mpi_message *message);

/* How many starts of any tracer have not been undone. */
extern size_t pc_open_starts;
/* Whether some tracer follows every thread. */
bool pc_tracing_all(void);
