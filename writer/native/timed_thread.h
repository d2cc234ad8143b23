/* Books one thread's time to call paths, tick by tick.
 *
 * The kernel's clocks say how long the thread ran, slept and waited for a core, and its counters
 * how much of that lay in MPI calls. The rest of the running and ready time is shared among the
 * tick's samples, and the rest of the blocked time goes to where a tick saw the thread asleep. */
#pragma once

#include "writer/common/ticker.h"
#include "writer/native/counters.h"
#include "writer/native/sampling.h"
#include "writer/native/time_table.h"

typedef struct {
    uint32_t node; /* PC_NONE in the writer's own code */
    uint32_t count : 31;
    uint32_t is_timed_by_other : 1;
} pc_stack_sample;

/* Where a thread is. */
typedef struct {
    uint32_t node; /* of the CCT, or PC_NONE */
    int64_t since; /* Unix nanoseconds */
    bool is_blocked;
    int32_t peer, tag;
} pc_thread_place;

/* Times that wait for a sample, or for a tick that sees the thread asleep. */
typedef struct {
    pc_times times;
    int64_t from, to;
} pc_backlog;

enum { PC_SAMPLE_QUEUE = 256 }; /* the kernel delivers at most 100 between two ticks */

typedef struct {
    /* The thread writes these, also in signal handlers. */
    pc_stack_sample samples[PC_SAMPLE_QUEUE];
    _Atomic uint32_t samples_added;
    _Atomic(pc_thread_counters *) counters; /* or NULL */
    atomic_bool is_sampled;
    atomic_bool is_timed_by_other; /* another writer in this process has its time */
    atomic_bool is_in_writer;      /* it writes a dump or waits for one */
    _Atomic uint32_t writer_node;  /* from where it called the writer, or PC_NONE */
    pthread_t handle;
    uintptr_t routine; /* where it started; or 0 */
    bool is_main;

    /* The rest is under the ticker's lock. */
    uint32_t unit;
    _Atomic uint32_t samples_taken;
    pc_thread_clock clock;
    int64_t booked_until;
    pc_times total;
    int64_t awaited_work; /* blocked time that looks like waiting for work, or for a child */
    int64_t off_core_in_calls, cpu_owed_to_calls;
    pc_backlog running, blocked;
    uint32_t last_sample;        /* outside MPI; or PC_NONE */
    pc_blocked_place last_sleep; /* the same */
    bool is_still_asleep;        /* it has not run since it was seen there */
    bool last_slept_in_call;
    bool is_intermittent;  /* it has both run and slept since the tick before */
    pc_thread_place place; /* outside MPI */
} pc_timed_thread;

/* For the calling thread, which frees it with `free`. NULL if memory ran out. */
pc_timed_thread *pc_timed_thread_create(uintptr_t routine);

/* Safe in the thread's signal handler. A sample that finds no room is left out. */
static inline void pc_timed_thread_add_sample(pc_timed_thread *thread, pc_stack_sample sample) {
    uint32_t added = thread->samples_added;
    if (added - thread->samples_taken == PC_SAMPLE_QUEUE)
        return;
    thread->samples[added % PC_SAMPLE_QUEUE] = sample;
    PC_STORE_RELEASE(thread->samples_added, added + 1);
}

/* Books what has passed since the last tick. `sampling` may be NULL. False if the thread has
 * ended. */
bool pc_timed_thread_tick(pc_timed_thread *thread, const pc_tick *tick, const pc_sampling *sampling,
                          pc_time_table *table);
/* False for a sampled thread that runs, or sleeps, all the time: more ticks would tell nothing. */
bool pc_timed_thread_needs_more_ticks(const pc_timed_thread *thread);
/* Books the backlogs too, to the last places known. */
void pc_timed_thread_flush(pc_timed_thread *thread, pc_time_table *table);
/* As of the last tick. */
pc_thread_place pc_timed_thread_place(const pc_timed_thread *thread);
