#include "writer/native/counters.h"

#include "writer/common/peer.h"
#include "writer/common/warn.h"

#include <pthread.h>
#include <stdlib.h>

PC_THREAD_LOCAL pc_sampled_thread *pc_this_thread;
PC_THREAD_LOCAL atomic_bool pc_is_unsampled;

static _Atomic(pc_sampled_thread *) newest_thread;
static pc_counter no_region = {.node = PC_CCT_ROOT};
static pthread_key_t thread_exit_key;
static bool has_exit_key;

static void release_thread(void *context) {
    pc_sampled_thread *thread = context;
    pc_thread_end_call(thread);
    while (pc_thread_end_region(thread))
        continue;
    thread->refused_regions = 0;
    pc_this_thread = NULL;
    thread->is_taken = false;
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&thread_exit_key, release_thread) == 0;
}

static pc_sampled_thread *take_thread(void) {
    bool is_peer_timed = pc_peer_times_this_thread();
    for (pc_sampled_thread *thread = newest_thread; thread; thread = thread->older)
        if (thread->is_peer_timed == is_peer_timed && !atomic_exchange(&thread->is_taken, true))
            return thread;
    pc_sampled_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    thread->is_taken = true;
    thread->is_peer_timed = is_peer_timed;
    thread->region = &no_region;
    while (!atomic_compare_exchange_weak(&newest_thread, &thread->older, thread))
        continue;
    return thread;
}

pc_sampled_thread *pc_thread_register(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    pc_this_thread = take_thread();
    if (has_exit_key)
        pthread_setspecific(thread_exit_key, pc_this_thread);
    return pc_this_thread;
}

pc_sampled_thread *pc_threads_newest(void) {
    return newest_thread;
}

bool pc_threads_have_counted(void) {
    for (pc_sampled_thread *thread = newest_thread; thread; thread = thread->older)
        for (pc_counter *counter = thread->newest; counter; counter = counter->older)
            if (counter->calls || counter->amount != 0)
                return true;
    return false;
}

void pc_threads_forget(void) {
    int64_t now = pc_this_thread ? pc_tsc_clock_read(&pc_this_thread->clock) : 0;
    for (pc_sampled_thread *thread = newest_thread; thread; thread = thread->older) {
        bool is_alive = thread == pc_this_thread;
        for (pc_counter *counter = thread->newest; counter; counter = counter->older) {
            counter->calls = 0;
            counter->amount = 0;
            counter->elapsed_ns = is_alive && counter->elapsed_ns < 0 ? -now : 0;
        }
        thread->is_taken = true; /* the others may be half changed */
    }
}

pc_counter *pc_counter_create(pc_sampled_thread *thread, pc_counter_kind kind, uint32_t hash,
                              pc_bytes key) {
    static atomic_bool has_warned;
    pc_counter *counter =
        thread->counter_count < PC_COUNTERS_MAX ? calloc(1, sizeof *counter + key.len + 1) : NULL;
    if (!counter) {
        pc_warn_once(&has_warned,
                     "a thread has room for %d different regions, counters and MPI call paths; "
                     "further ones are left out",
                     PC_COUNTERS_MAX);
        return NULL;
    }
    pc_counter *region = thread->region;
    memcpy(counter->key, key.data, key.len);
    counter->region = region;
    counter->kind = kind;
    counter->hash = hash;
    counter->node = region->node;
    counter->next_in_bucket = pc_counter_bucket(thread, hash);
    counter->older = thread->newest;
    thread->buckets[hash % PC_COUNTER_BUCKETS] = counter;
    thread->counter_count++;
    thread->newest = counter;
    return counter;
}

int64_t pc_counter_nanoseconds(const pc_counter *counter) {
    int64_t elapsed_ns = counter->elapsed_ns;
    int64_t time = elapsed_ns < 0 ? elapsed_ns + pc_tsc_clock_exact() : elapsed_ns;
    return PC_MAX(time, 0); /* the thread's clock may be a little ahead */
}
