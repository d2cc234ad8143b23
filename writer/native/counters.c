#include "writer/native/counters.h"

#include "writer/common/other_writer.h"
#include "writer/common/warn.h"

#include <stdlib.h>

PC_THREAD_LOCAL pc_thread_counters *pc_this_thread;
PC_THREAD_LOCAL atomic_bool pc_is_unsampled;

static _Atomic(pc_thread_counters *) newest_thread;
static pc_counter no_region = {.node = PC_CCT_ROOT};

void pc_thread_close_all(pc_thread_counters *thread) {
    pc_thread_end_call(thread);
    while (pc_thread_end_region(thread))
        continue;
    thread->refused_regions = 0;
}

void pc_thread_release(pc_thread_counters *thread) {
    pc_this_thread = NULL;
    thread->crossed_at = 0; /* so that the next thread reads its own CPU clock */
    thread->off_core_in_calls = 0;
    thread->is_taken = false;
}

static pc_thread_counters *take_thread(uint32_t unit) {
    bool is_timed_by_other = pc_other_writer_times_this_thread();
    for (pc_thread_counters *thread = newest_thread; thread; thread = thread->older)
        if (thread->unit == unit && thread->is_timed_by_other == is_timed_by_other &&
            !atomic_exchange(&thread->is_taken, true))
            return thread;
    pc_thread_counters *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    thread->is_taken = true;
    thread->unit = unit;
    thread->is_timed_by_other = is_timed_by_other;
    thread->region = &no_region;
    while (!atomic_compare_exchange_weak(&newest_thread, &thread->older, thread))
        continue;
    return thread;
}

pc_thread_counters *pc_thread_register(uint32_t unit) {
    pc_this_thread = take_thread(unit);
    return pc_this_thread;
}

pc_thread_counters *pc_threads_newest(void) {
    return newest_thread;
}

bool pc_threads_have_counted(void) {
    for (pc_thread_counters *thread = newest_thread; thread; thread = thread->older)
        for (pc_counter *counter = thread->newest; counter; counter = counter->older)
            if (counter->calls || counter->amount != 0)
                return true;
    return false;
}

void pc_threads_forget(void) {
    int64_t now = pc_this_thread ? pc_tsc_clock_read(&pc_this_thread->clock) : 0;
    for (pc_thread_counters *thread = newest_thread; thread; thread = thread->older) {
        bool is_alive = thread == pc_this_thread;
        for (pc_counter *counter = thread->newest; counter; counter = counter->older) {
            counter->calls = 0;
            counter->amount = 0;
            counter->elapsed_ns = is_alive && counter->elapsed_ns < 0 ? -now : 0;
            counter->is_listed = false;
            counter->reading = (pc_counter_reading){0};
        }
        thread->unit = 0; /* the only one */
        thread->opened = thread->in_use = NULL;
        thread->crossed_at = thread->off_core_in_calls = 0;
        for (pc_counter *counter = thread->newest; counter; counter = counter->older)
            if (counter->elapsed_ns < 0)
                pc_counter_list(thread, counter);
        thread->is_taken = true; /* the others may be half changed */
    }
}

pc_counter *pc_counter_create(pc_thread_counters *thread, pc_counter_kind kind, uint32_t hash,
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

void pc_counter_list(pc_thread_counters *thread, pc_counter *counter) {
    counter->is_listed = true;
    counter->next_opened = thread->opened;
    while (!atomic_compare_exchange_weak(&thread->opened, &counter->next_opened, counter))
        continue;
}

/* Says whether it is open or has been since the last reading. */
static bool read_counter(pc_counter *counter, int64_t now) {
    pc_counter_reading *reading = &counter->reading;
    uint64_t calls = counter->calls;
    int64_t elapsed_ns = counter->elapsed_ns;
    int64_t gain = (elapsed_ns < 0 ? elapsed_ns + now : elapsed_ns) - reading->nanoseconds;
    gain = PC_MAX(gain, 0); /* it may have been opened after `now` */
    bool has_changed = gain || elapsed_ns < 0 || calls != reading->calls;
    reading->calls = calls;
    reading->nanoseconds += gain;
    if (counter->region->region)
        counter->region->reading.inner += gain;
    return has_changed;
}

void pc_counters_read(pc_thread_counters *thread, int64_t now) {
    for (pc_counter *counter = atomic_exchange(&thread->opened, NULL); counter;
         counter = counter->next_opened) {
        if (counter->reading.is_in_use)
            continue;
        counter->reading.is_in_use = true;
        counter->reading.next_in_use = thread->in_use;
        thread->in_use = counter;
    }
    /* A counter is dropped one tick after its flag was cleared, since the thread may just then
     * have found the flag still set. */
    for (pc_counter **link = &thread->in_use; *link;) {
        pc_counter *counter = *link;
        bool was_listed = counter->is_listed;
        bool has_changed = read_counter(counter, now);
        if (!has_changed && was_listed)
            counter->is_listed = false;
        counter->reading.is_in_use = has_changed || was_listed;
        if (counter->reading.is_in_use)
            link = &counter->reading.next_in_use;
        else
            *link = counter->reading.next_in_use;
    }
}

void pc_thread_read_core(pc_thread_counters *thread, int64_t length, bool was_in_call) {
    int64_t off_core = thread->clock.latest - pc_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    int64_t gain = PC_MIN(off_core - thread->off_core, length);
    thread->off_core = off_core;
    if (was_in_call)
        thread->off_core_in_calls += gain;
}
