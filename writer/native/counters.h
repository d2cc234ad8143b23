/* Counts what is measured exactly: regions, MPI calls and the program's own counts.
 *
 * A counter belongs to one thread and only that thread writes it, so counting needs no lock and
 * shares no cache line, and a dump may read it at any time. A thread that ends leaves its counters
 * to the next thread of its unit. */
#pragma once

#include "writer/common/tsc_clock.h"
#include "writer/native/cct.h"

/* The other models may allocate on first use, which a signal handler must not. */
#define PC_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

typedef enum { PC_COUNTER_REGION, PC_COUNTER_USER, PC_COUNTER_MPI } pc_counter_kind;

typedef struct pc_counter pc_counter;

/* What the ticks know of a counter. */
typedef struct {
    bool is_in_use;
    pc_counter *next_in_use;
    uint64_t calls;
    int64_t nanoseconds;
    int64_t inner;  /* how much of that lay in other counters */
    int64_t booked; /* of the rest */
} pc_counter_reading;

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
    _Atomic double amount; /* a counter's, or the bytes of an MPI call */
    /* A tick reads only the counters in use. The thread lists one when it opens it, unless it
     * `is_listed`, and the ticks drop it once it has stood still. */
    atomic_bool is_listed;
    pc_counter *next_opened;
    pc_counter_reading reading;
    _Alignas(uintptr_t) char key[]; /* a name, or what tells one call site from another */
};

enum { PC_COUNTER_BUCKETS = 2048, PC_COUNTERS_MAX = 32768 };

typedef struct pc_thread_counters pc_thread_counters;
struct pc_thread_counters {
    pc_thread_counters *older;
    atomic_bool is_taken;
    uint32_t unit;
    bool is_timed_by_other; /* another writer in this process has its time */
    _Atomic(pc_counter *) newest;
    uint32_t counter_count;
    uint32_t refused_regions; /* how many are open that there was no room for */
    _Atomic(pc_counter *)
        region;                 /* the innermost open one, or a root with no `region` of its own */
    _Atomic(pc_counter *) call; /* the MPI call under way, or NULL */
    _Atomic int32_t peer, tag;  /* of that call, or -1 */
    _Atomic int64_t crossed_at; /* when the thread last entered or left a call */
    /* Its wall time less its CPU time, as last read, and how much of that it spent in calls. */
    _Atomic int64_t off_core, off_core_in_calls;
    pc_tsc_clock clock;
    _Atomic(pc_counter *) opened; /* those that were listed since the last tick */
    pc_counter *in_use;           /* the ticks' own list */
    struct pc_peer_cache *peers;  /* for preload/mpi_peer.c; or NULL */
    pc_counter *buckets[PC_COUNTER_BUCKETS];
};

/* NULL until pc_thread_register. */
extern PC_THREAD_LOCAL pc_thread_counters *pc_this_thread;
/* Set while the thread works for the profiler, and is not to be sampled. */
extern PC_THREAD_LOCAL atomic_bool pc_is_unsampled;

/* Sets and returns pc_this_thread. NULL if memory ran out. */
pc_thread_counters *pc_thread_register(uint32_t unit);
/* Closes what the calling thread has open, as it ends. */
void pc_thread_close_all(pc_thread_counters *thread);
/* Then leaves its counters to the next thread. */
void pc_thread_release(pc_thread_counters *thread);
/* The head of the list of all. */
pc_thread_counters *pc_threads_newest(void);
/* Whether any region was opened, any call made or anything counted. Safe in a signal handler. */
bool pc_threads_have_counted(void);
/* For a forked child. The regions that this thread has open start again. */
void pc_threads_forget(void);

/* Adds a counter to the open region. NULL, with one warning, if there is no room. */
pc_counter *pc_counter_create(pc_thread_counters *thread, pc_counter_kind kind, uint32_t hash,
                              pc_bytes key);
void pc_counter_list(pc_thread_counters *thread, pc_counter *counter);
/* For a tick: brings `in_use` and its counters' readings up to `now` on the monotonic clock. */
void pc_counters_read(pc_thread_counters *thread, int64_t now);
/* After a stretch of `length` inside or outside a call: notes how long the thread had no core. */
void pc_thread_read_core(pc_thread_counters *thread, int64_t length, bool was_in_call);

#define PC_LOAD_RELAXED(value) atomic_load_explicit(&(value), memory_order_relaxed)
#define PC_STORE_RELEASE(value, new) atomic_store_explicit(&(value), new, memory_order_release)

/* As of the last tick. It can be a little below 0, since counters are read one by one. */
static inline int64_t pc_counter_own_time(const pc_counter *counter) {
    return counter->reading.nanoseconds - counter->reading.inner;
}

static inline pc_counter *pc_counter_bucket(const pc_thread_counters *thread, uint32_t hash) {
    return thread->buckets[hash % PC_COUNTER_BUCKETS];
}

static inline void pc_counter_open(pc_thread_counters *thread, pc_counter *counter) {
    PC_STORE_RELEASE(counter->calls, PC_LOAD_RELAXED(counter->calls) + 1);
    PC_STORE_RELEASE(counter->elapsed_ns,
                     PC_LOAD_RELAXED(counter->elapsed_ns) - pc_tsc_clock_read(&thread->clock));
    atomic_signal_fence(memory_order_seq_cst); /* a tick that clears the flag later sees it open */
    if (!PC_LOAD_RELAXED(counter->is_listed))
        pc_counter_list(thread, counter);
}

static inline void pc_counter_close(pc_thread_counters *thread, pc_counter *counter) {
    PC_STORE_RELEASE(counter->elapsed_ns,
                     PC_LOAD_RELAXED(counter->elapsed_ns) + pc_tsc_clock_read(&thread->clock));
}

static inline void pc_counter_add_amount(pc_counter *counter, double amount) {
    PC_STORE_RELEASE(counter->amount, PC_LOAD_RELAXED(counter->amount) + amount);
}

/* Reading the CPU clock is a system call, so a short stretch is taken to have had a core. */
static inline void pc_thread_cross(pc_thread_counters *thread, bool was_in_call) {
    enum { SHORT_STRETCH_NS = 400000 };
    int64_t length = thread->clock.latest - PC_LOAD_RELAXED(thread->crossed_at);
    if (length >= SHORT_STRETCH_NS)
        pc_thread_read_core(thread, length, was_in_call);
    PC_STORE_RELEASE(thread->crossed_at, thread->clock.latest);
}

static inline void pc_thread_begin_call(pc_thread_counters *thread, pc_counter *call) {
    pc_counter_open(thread, call);
    pc_thread_cross(thread, false);
    PC_STORE_RELEASE(thread->call, call);
}

/* Each does nothing if there is none. */

static inline void pc_thread_end_call(pc_thread_counters *thread) {
    pc_counter *call = PC_LOAD_RELAXED(thread->call);
    if (!call)
        return;
    pc_counter_close(thread, call);
    pc_thread_cross(thread, true);
    PC_STORE_RELEASE(thread->call, NULL);
}

static inline bool pc_thread_end_region(pc_thread_counters *thread) {
    pc_counter *region = PC_LOAD_RELAXED(thread->region);
    if (!region->region)
        return false;
    pc_counter_close(thread, region);
    PC_STORE_RELEASE(thread->region, region->region);
    return true;
}
