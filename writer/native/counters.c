#include "writer/native/counters.h"

#include "writer/common/warn.h"

#include <pthread.h>
#include <stdlib.h>

PC_THREAD_LOCAL pc_sampled_thread *pc_this_thread;
PC_THREAD_LOCAL atomic_bool pc_is_unsampled;

static _Atomic(pc_sampled_thread *) newest_thread;
static pc_tally no_region = {.step = PC_STEP_ROOT};
static pthread_key_t departure;
static bool sees_departures;

static void dismiss(void *context) {
    pc_sampled_thread *thread = context;
    pc_thread_end_call(thread);
    while (pc_thread_end_region(thread))
        continue;
    thread->refused_regions = 0;
    pc_this_thread = NULL;
    thread->is_taken = false;
}

static void watch_departures(void) {
    sees_departures = pthread_key_create(&departure, dismiss) == 0;
}

static pc_sampled_thread *take_thread(void) {
    for (pc_sampled_thread *thread = newest_thread; thread; thread = thread->older)
        if (!atomic_exchange(&thread->is_taken, true))
            return thread;
    pc_sampled_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    thread->is_taken = true;
    thread->region = &no_region;
    while (!atomic_compare_exchange_weak(&newest_thread, &thread->older, thread))
        continue;
    return thread;
}

pc_sampled_thread *pc_thread_enlist(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_departures);
    pc_this_thread = take_thread();
    if (sees_departures)
        pthread_setspecific(departure, pc_this_thread);
    return pc_this_thread;
}

pc_sampled_thread *pc_threads_newest(void) {
    return newest_thread;
}

bool pc_threads_have_counted(void) {
    for (pc_sampled_thread *thread = newest_thread; thread; thread = thread->older)
        for (pc_tally *tally = thread->newest; tally; tally = tally->older)
            if (tally->calls || tally->amount != 0)
                return true;
    return false;
}

void pc_threads_forget(void) {
    int64_t now = pc_this_thread ? pc_tsc_clock_read(&pc_this_thread->stopwatch) : 0;
    for (pc_sampled_thread *thread = newest_thread; thread; thread = thread->older) {
        bool is_alive = thread == pc_this_thread;
        for (pc_tally *tally = thread->newest; tally; tally = tally->older) {
            tally->calls = 0;
            tally->amount = 0;
            tally->balance = is_alive && tally->balance < 0 ? -now : 0;
        }
        thread->is_taken = true; /* the others may be half changed */
    }
}

pc_tally *pc_tally_add(pc_sampled_thread *thread, pc_tally_kind kind, uint32_t hash, pc_bytes key) {
    static atomic_bool is_told;
    pc_tally *tally =
        thread->tally_count < PC_TALLIES_MAX ? calloc(1, sizeof *tally + key.len + 1) : NULL;
    if (!tally) {
        pc_warn_once(&is_told,
                     "a thread has room for %d different regions, counters and MPI call paths; "
                     "further ones are left out",
                     PC_TALLIES_MAX);
        return NULL;
    }
    pc_tally *region = thread->region;
    memcpy(tally->key, key.data, key.len);
    tally->region = region;
    tally->kind = kind;
    tally->hash = hash;
    tally->step = region->step;
    tally->next_in_bucket = pc_tally_bucket(thread, hash);
    tally->older = thread->newest;
    thread->buckets[hash % PC_TALLY_BUCKETS] = tally;
    thread->tally_count++;
    thread->newest = tally;
    return tally;
}

int64_t pc_tally_nanoseconds(const pc_tally *tally) {
    int64_t balance = tally->balance;
    int64_t time = balance < 0 ? balance + pc_tsc_clock_exact() : balance;
    return PC_MAX(time, 0); /* the thread's stopwatch may be a little ahead */
}
