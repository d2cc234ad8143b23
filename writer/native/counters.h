/* Counts what is measured exactly: regions, MPI calls and the program's own counts.
 *
 * A counter belongs to one thread and only that thread writes it, so counting needs no lock and
 * shares no cache line, and a dump may read it at any time. A thread that ends leaves its counters
 * to the next that starts. */
#pragma once

#include "writer/common/tsc_clock.h"
#include "writer/native/cct.h"

/* The other models may allocate on first use, which a signal handler must not. */
#define PC_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

typedef enum { PC_COUNTER_REGION, PC_COUNTER_USER, PC_COUNTER_MPI } pc_counter_kind;

typedef struct pc_counter pc_counter;
struct pc_counter {
    pc_counter *next_in_bucket, *older;
    pc_counter *region; /* the one that it lies in */
    uint32_t hash;
    pc_counter_kind kind;
    _Atomic uint32_t node; /* at first that of the region */
    _Atomic uint64_t calls;
    /* Nanoseconds. Opening subtracts the clock and closing adds it, so the value is negative just
     * while the counter is open, and one load tells a dump all. */
    _Atomic int64_t elapsed_ns;
    _Atomic double amount;          /* a counter's, or the bytes of an MPI call */
    _Alignas(uintptr_t) char key[]; /* a name, or what tells one call site from another */
};

enum { PC_COUNTER_BUCKETS = 2048, PC_COUNTERS_MAX = 32768 };

typedef struct pc_sampled_thread pc_sampled_thread;
struct pc_sampled_thread {
    pc_sampled_thread *older;
    atomic_bool is_taken;
    bool is_peer_timed; /* another writer in this process has its time */
    _Atomic(pc_counter *) newest;
    uint32_t counter_count;
    uint32_t refused_regions; /* how many are open that there was no room for */
    _Atomic(pc_counter *)
        region;                 /* the innermost open one, or a root with no `region` of its own */
    _Atomic(pc_counter *) call; /* the MPI call under way, or NULL */
    pc_tsc_clock clock;
    pc_counter *buckets[PC_COUNTER_BUCKETS];
};

/* NULL until pc_thread_register. */
extern PC_THREAD_LOCAL pc_sampled_thread *pc_this_thread;
/* Set while the thread works for the profiler, and is not to be sampled. */
extern PC_THREAD_LOCAL atomic_bool pc_is_unsampled;

/* Sets and returns pc_this_thread. NULL if memory ran out. */
pc_sampled_thread *pc_thread_register(void);
/* The head of the list of all. */
pc_sampled_thread *pc_threads_newest(void);
/* Whether any region was opened, any call made or anything counted. Safe in a signal handler. */
bool pc_threads_have_counted(void);
/* For a forked child. The regions that this thread has open start again. */
void pc_threads_forget(void);

/* Adds a counter to the open region. NULL, with one warning, if there is no room. */
pc_counter *pc_counter_create(pc_sampled_thread *thread, pc_counter_kind kind, uint32_t hash,
                              pc_bytes key);
/* The time in a counter so far. */
int64_t pc_counter_nanoseconds(const pc_counter *counter);

#define PC_LOAD_RELAXED(value) atomic_load_explicit(&(value), memory_order_relaxed)
#define PC_STORE_RELEASE(value, new) atomic_store_explicit(&(value), new, memory_order_release)

static inline pc_counter *pc_counter_bucket(const pc_sampled_thread *thread, uint32_t hash) {
    return thread->buckets[hash % PC_COUNTER_BUCKETS];
}

static inline void pc_counter_open(pc_sampled_thread *thread, pc_counter *counter) {
    PC_STORE_RELEASE(counter->calls, PC_LOAD_RELAXED(counter->calls) + 1);
    PC_STORE_RELEASE(counter->elapsed_ns,
                     PC_LOAD_RELAXED(counter->elapsed_ns) - pc_tsc_clock_read(&thread->clock));
}

static inline void pc_counter_close(pc_sampled_thread *thread, pc_counter *counter) {
    PC_STORE_RELEASE(counter->elapsed_ns,
                     PC_LOAD_RELAXED(counter->elapsed_ns) + pc_tsc_clock_read(&thread->clock));
}

static inline void pc_counter_add_amount(pc_counter *counter, double amount) {
    PC_STORE_RELEASE(counter->amount, PC_LOAD_RELAXED(counter->amount) + amount);
}

/* Each does nothing if there is none. */

static inline void pc_thread_end_call(pc_sampled_thread *thread) {
    pc_counter *call = PC_LOAD_RELAXED(thread->call);
    if (call)
        pc_counter_close(thread, call);
    PC_STORE_RELEASE(thread->call, NULL);
}

static inline bool pc_thread_end_region(pc_sampled_thread *thread) {
    pc_counter *region = PC_LOAD_RELAXED(thread->region);
    if (!region->region)
        return false;
    pc_counter_close(thread, region);
    PC_STORE_RELEASE(thread->region, region->region);
    return true;
}
