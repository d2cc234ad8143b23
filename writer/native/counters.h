/* What each thread counts of its regions, counters and MPI calls.
 *
 * Only a tally's own thread writes it, so counting needs no lock and shares no cache line, and a
 * dump may read it at any time. A thread that ends leaves its tallies to the next that starts. */
#pragma once

#include "writer/common/tsc_clock.h"
#include "writer/native/cct.h"

/* The other models may allocate on first use, which a signal handler must not. */
#define PC_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

typedef enum { PC_TALLY_REGION, PC_TALLY_COUNTER, PC_TALLY_MPI } pc_tally_kind;

typedef struct pc_tally pc_tally;
struct pc_tally {
    pc_tally *next_in_bucket, *older;
    pc_tally *region; /* the one that it lies in */
    uint32_t hash;
    pc_tally_kind kind;
    _Atomic uint32_t step; /* at first that of the region */
    _Atomic uint64_t calls;
    /* Nanoseconds. Opening subtracts the clock and closing adds it, so the value is negative just
     * while the tally is open, and one load tells a dump all. */
    _Atomic int64_t balance;
    _Atomic double amount;          /* a counter's, or the bytes of an MPI call */
    _Alignas(uintptr_t) char key[]; /* a name, or what tells one call site from another */
};

enum { PC_TALLY_BUCKETS = 2048, PC_TALLIES_MAX = 32768 };

typedef struct pc_sampled_thread pc_sampled_thread;
struct pc_sampled_thread {
    pc_sampled_thread *older;
    atomic_bool is_taken;
    _Atomic(pc_tally *) newest;
    uint32_t tally_count;
    uint32_t refused_regions;   /* how many are open that there was no room for */
    _Atomic(pc_tally *) region; /* the innermost open one, or a root with no `region` of its own */
    _Atomic(pc_tally *) call;   /* the MPI call under way, or NULL */
    pc_tsc_clock stopwatch;
    pc_tally *buckets[PC_TALLY_BUCKETS];
};

/* NULL until pc_thread_enlist. */
extern PC_THREAD_LOCAL pc_sampled_thread *pc_this_thread;
/* Set while the thread works for the profiler, and is not to be sampled. */
extern PC_THREAD_LOCAL atomic_bool pc_is_unsampled;

/* Sets and returns pc_this_thread. NULL if memory ran out. */
pc_sampled_thread *pc_thread_enlist(void);
/* The head of the list of all. */
pc_sampled_thread *pc_threads_newest(void);
/* Whether any region was opened, any call made or anything counted. Safe in a signal handler. */
bool pc_threads_have_counted(void);
/* For a forked child. The regions that this thread has open start again. */
void pc_threads_forget(void);

/* Adds a tally to the open region. NULL, with one warning, if there is no room. */
pc_tally *pc_tally_add(pc_sampled_thread *thread, pc_tally_kind kind, uint32_t hash, pc_bytes key);
/* The time in a tally so far. */
int64_t pc_tally_nanoseconds(const pc_tally *tally);

#define PC_PEEK(value) atomic_load_explicit(&(value), memory_order_relaxed)
#define PC_POKE(value, new) atomic_store_explicit(&(value), new, memory_order_release)

static inline pc_tally *pc_tally_bucket(const pc_sampled_thread *thread, uint32_t hash) {
    return thread->buckets[hash % PC_TALLY_BUCKETS];
}

static inline void pc_tally_open(pc_sampled_thread *thread, pc_tally *tally) {
    PC_POKE(tally->calls, PC_PEEK(tally->calls) + 1);
    PC_POKE(tally->balance, PC_PEEK(tally->balance) - pc_tsc_clock_read(&thread->stopwatch));
}

static inline void pc_tally_close(pc_sampled_thread *thread, pc_tally *tally) {
    PC_POKE(tally->balance, PC_PEEK(tally->balance) + pc_tsc_clock_read(&thread->stopwatch));
}

static inline void pc_tally_count(pc_tally *tally, double amount) {
    PC_POKE(tally->amount, PC_PEEK(tally->amount) + amount);
}

/* Each does nothing if there is none. */

static inline void pc_thread_end_call(pc_sampled_thread *thread) {
    pc_tally *call = PC_PEEK(thread->call);
    if (call)
        pc_tally_close(thread, call);
    PC_POKE(thread->call, NULL);
}

static inline bool pc_thread_end_region(pc_sampled_thread *thread) {
    pc_tally *region = PC_PEEK(thread->region);
    if (!region->region)
        return false;
    pc_tally_close(thread, region);
    PC_POKE(thread->region, region->region);
    return true;
}
