/* Keeps the list of the program's threads, ticks over it, and gives each thread a unit. */
#pragma once

#include "merge/time_series.h"
#include "writer/native/timed_thread.h"

/* A thread, or several that followed each other. */
typedef struct {
    pid_t thread;
    char name[PC_THREAD_NAME_SIZE];
    uintptr_t routine;
    bool is_main, is_alive, has_counters;
    pc_times total;
    int64_t awaited_work;
    pc_thread_place place; /* its node is PC_NONE for a thread that has ended */
} pc_thread_unit;

typedef PC_VECTOR(pc_thread_unit) pc_thread_units;

/* NULL until the thread is added. */
extern PC_THREAD_LOCAL _Atomic(pc_timed_thread *) pc_this_timed_thread;

/* Starts the ticks, at `start` in Unix nanoseconds. `sampling` may be NULL. In a forked child, this
 * first forgets what the parent measured. */
void pc_live_threads_start(const pc_sampling *sampling, int64_t start);

/* Times the calling thread until it ends, unless that is being done. `routine` is where it starts,
 * or 0 if unknown. NULL if memory ran out. */
pc_timed_thread *pc_live_threads_add(uintptr_t routine);
/* The same, and then sets and returns pc_this_thread. */
pc_thread_counters *pc_live_threads_add_counters(void);

/* Says that the calling thread writes a dump or waits for one, so that the dump shows where it was
 * before, or else at `node` unless that is PC_NONE. Safe in a signal handler. */
void pc_live_threads_mark_writer(bool is_in_writer, uint32_t node);

/* Under the ticker's lock: moves the times since the last call into `times`, whose nodes are the
 * CCT's, and replaces `units` and `resident` with copies. False if memory ran out. */
bool pc_live_threads_take(pc_time_table *times, pc_thread_units *units, pc_series *resident);

/* Whether the thread only stands by, so that its sleep holds up nobody. */
bool pc_thread_unit_is_idle(const pc_thread_unit *unit);
