/* Keeps the call tree of all threads within a budget of nodes, with each path's calls and time.
 *
 * When the tree is full, its lighter half is dropped, and the time of those paths goes to their
 * nearest ancestor that is kept. The cells of thread_stats.h stay exact all the same. A thread with
 * the GIL adds to the tree, and path_times.h takes from it, under the locks of snapshot_lock.h. */
#pragma once

#include "base/hash_index.h"
#include "writer/common/intervals.h"

/* A function's name, as function_keys.h gives it. Equal names are the same pointer. */
typedef const char *pc_function_key;

enum {
    PC_PATHS_MAX = 1 << 15,
    PC_PATHS_DEPTH_MAX = 1 << 11,
    PC_PATHS_BUCKETS = 2 * PC_PATHS_MAX,
    PC_PATHS_NAME_SIZE = 64,
};

/* What every call touches of a node. A parent's id is lower than its children's. Node 0 is the
 * root, its children are the threads, and none of these has a function. */
typedef struct {
    pc_function_key function;
    uint32_t parent;
    uint32_t edge; /* a hint for thread_stats.c: the cell that the last call here had */
    int64_t calls;
    int64_t recent; /* nanoseconds of self time that no tick has taken yet */
} pc_path_node;

typedef struct pc_path_thread pc_path_thread;

/* The rest of a node. */
typedef struct {
    pc_path_thread *thread;
    int64_t off_core; /* of `recent` */
    int64_t slept;    /* of `off_core`: in waits during which the thread went to sleep */
    pc_times times;   /* what the ticks have taken */
} pc_path_values;

/* How much of a thread's recent time is known to have been of each kind. */
typedef struct {
    int64_t time, off_core, slept;
} pc_recent_time;

/* How one tick's time of a thread is shared among its paths: each amount, and then the sum of the
 * weights by which it is shared. */
typedef struct {
    int64_t unnoticed, running; /* off a core, in waits that were too short to be noted */
    int64_t blocked, slept;     /* in waits that are known to have been sleep */
    int64_t briefly_blocked, all_unnoticed;
} pc_time_shares;

/* Its instants are of the monotonic clock. */
struct pc_path_thread {
    struct pc_call_paths *paths;
    uint32_t node, depth;
    uint32_t unkept; /* how many open calls beneath `node` have no node of their own */
    int64_t booked_until, last_event;
    int64_t read_at, read_cpu; /* the last reading of its CPU clock */
    int64_t sleep_count;       /* voluntary context switches, at its last long wait */

    uint32_t root;  /* its node, and its unit in the intervals */
    unsigned users; /* the recordings that point to it */
    bool is_hidden, has_ended;
    char name[PC_PATHS_NAME_SIZE];
    /* The rest is path_times.c's. `clock.thread` is 0 for the sum of threads that have ended. */
    pc_thread_clock clock;
    int64_t clock_at, clock_cpu; /* the CPU clock at the last tick */
    bool is_blocked;
    pc_times passed; /* by `clock`, and not yet given to any path */
    pc_recent_time recent;
    pc_time_shares shares;
};

typedef struct pc_call_paths {
    uint32_t len;
    uint32_t misses;  /* how many nodes were asked for since the last pruning */
    bool has_dropped; /* some calls have no node */
    PC_VECTOR(pc_path_thread *) threads;
    size_t threads_at_pruning;
    pc_intervals intervals;
    pc_path_node nodes[PC_PATHS_MAX];
    pc_path_values values[PC_PATHS_MAX];
    uint16_t buckets[PC_PATHS_BUCKETS]; /* ids of nodes, or 0 */
} pc_call_paths;

/* NULL if memory ran out. */
pc_call_paths *pc_call_paths_create(void);
/* `paths` may be NULL. The caller holds the layout. */
void pc_call_paths_destroy(pc_call_paths *paths);

/* These three need the GIL, and take the locks that they need. */

/* The calling thread, with one more user. NULL if there is no room. */
pc_path_thread *pc_call_paths_join(pc_call_paths *paths);
/* A new child of the thread's node, or PC_NONE if there is no room. Other nodes may get new ids. */
uint32_t pc_call_paths_add(pc_path_thread *thread, pc_function_key function);
/* Notes on the thread's node how long it was off a core since the last reading. `cpu` is its CPU
 * clock, read just before `now`. */
void pc_call_paths_note_clock(pc_path_thread *thread, int64_t cpu, int64_t now);

static inline uint16_t *pc_call_paths_bucket(pc_call_paths *paths, uint32_t parent,
                                             pc_function_key function) {
    for (size_t at = ((uintptr_t)function + ((uint64_t)parent << 24)) * 0x9E3779B97F4A7C15U >> 48;;
         at++) {
        uint16_t *bucket = &paths->buckets[at % PC_PATHS_BUCKETS];
        const pc_path_node *node = &paths->nodes[*bucket];
        if (!*bucket || (node->function == function && node->parent == parent))
            return bucket;
    }
}

/* The node for a call that the thread is about to make, or PC_NONE. */
static inline uint32_t pc_call_paths_child(pc_path_thread *thread, pc_function_key function) {
    if (thread->unkept)
        return PC_NONE;
    uint32_t node = *pc_call_paths_bucket(thread->paths, thread->node, function);
    return node ? node : pc_call_paths_add(thread, function);
}

/* Ask before each call and return. Reading the CPU clock at all of them would be too dear, but
 * a thread that has lost its core for long has had no event for as long. */
static inline bool pc_call_paths_clock_is_due(const pc_path_thread *thread, int64_t now) {
    enum { LONG_GAP = 100000, LONGEST_UNREAD = 1000000 };
    return now - thread->last_event > LONG_GAP || now - thread->read_at > LONGEST_UNREAD;
}

/* For the rest the caller holds the counts. */

static inline void pc_call_paths_book(pc_path_thread *thread, int64_t now) {
    thread->paths->nodes[thread->node].recent += now - thread->booked_until;
    thread->booked_until = now;
}

/* `node` is what pc_call_paths_child gave. */
static inline void pc_call_paths_enter(pc_path_thread *thread, uint32_t node, int64_t calls,
                                       int64_t now) {
    pc_call_paths_book(thread, now);
    thread->last_event = now;
    if (node == PC_NONE) {
        thread->unkept++;
        return;
    }
    thread->paths->nodes[node].calls += calls;
    thread->node = node;
    thread->depth++;
}

static inline void pc_call_paths_leave(pc_path_thread *thread, int64_t now) {
    pc_call_paths_book(thread, now);
    thread->last_event = now;
    if (thread->unkept) {
        thread->unkept--;
        return;
    }
    thread->node = thread->paths->nodes[thread->node].parent;
    thread->depth--;
}
