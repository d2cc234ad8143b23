#include "writer/native/live_threads.h"

#include "writer/common/resident.h"
#include "writer/common/threads.h"
#include "writer/common/warn.h"

#include <errno.h>
#include <sys/prctl.h>

enum {
    UNITS_BEFORE_REUSE = 64,
    /* Far more than a dump keeps, since a function has a node for each address that was sampled. */
    UNNAMED_PATHS = 256,
};

PC_THREAD_LOCAL _Atomic(pc_timed_thread *) pc_this_timed_thread;

static uint32_t parent_of(void *context, uint32_t unit, uint32_t node) {
    (void)context;
    (void)unit;
    return pc_cct[node].key.parent;
}

#define NO_TIMES                                                                                   \
    {                                                                                              \
        .intervals.rules = {.parent_of = parent_of, .path_limit = UNNAMED_PATHS }                  \
    }

/* Under the ticker's lock. */
static struct state {
    const pc_sampling *sampling;
    PC_VECTOR(pc_timed_thread *) threads;
    pc_thread_units units;
    pc_time_table times;
    pc_resident resident;
} state = {.times = NO_TIMES};

static pthread_key_t exit_key;
static bool has_exit_key;

/* Units */

/* A program that starts threads for ever must not have ever more units. PC_NONE if memory ran out.
 */
static uint32_t take_unit(const pc_timed_thread *thread) {
    size_t id = state.units.len < UNITS_BEFORE_REUSE ? state.units.len : 0;
    for (; id < state.units.len; id++) {
        const pc_thread_unit *unit = &state.units.items[id];
        if (!unit->is_alive && !unit->is_main && unit->routine == thread->routine)
            break;
    }
    if (!PC_EXTEND(state.units, id + 1))
        return PC_NONE;
    pc_thread_unit *unit = &state.units.items[id];
    unit->thread = thread->clock.thread;
    unit->routine = thread->routine;
    unit->is_main = thread->is_main;
    unit->is_alive = true;
    return (uint32_t)id;
}

static void add_to_unit(pc_thread_unit *unit, pc_timed_thread *thread) {
    pc_timed_thread_flush(thread, &state.times);
    pc_times_add(&unit->total, thread->total);
    unit->awaited_work += thread->awaited_work;
    unit->has_counters |= thread->counters != NULL;
    thread->total = (pc_times){0};
    thread->awaited_work = 0;
}

/* A helper of MPI's, a pool that has no work, or a script that waits for the program. */
bool pc_thread_unit_is_idle(const pc_thread_unit *unit) {
    int64_t wall = pc_times_wall(unit->total);
    if (unit->has_counters)
        return false;
    if (unit->awaited_work > unit->total.blocked / 4 * 3)
        return unit->total.cpu < wall / 10;
    return !unit->is_main && unit->is_alive && unit->total.cpu < wall / 100;
}

/* Threads */

/* It is not freed, since a thread whose clock has failed may still be alive and use it. */
static void unlist_thread(size_t index) {
    pc_timed_thread *thread = state.threads.items[index];
    pc_thread_unit *unit = &state.units.items[thread->unit];
    add_to_unit(unit, thread);
    unit->is_alive = false;
    unit->place.node = PC_NONE;
    state.threads.items[index] = state.threads.items[--state.threads.len];
}

static void on_thread_exit(void *unused) {
    (void)unused;
    pc_timed_thread *thread = pc_this_timed_thread;
    if (!thread)
        return;
    pc_thread_counters *counters = thread->counters;
    if (counters)
        pc_thread_close_all(counters);
    pc_signal_pause pause = pc_signals_pause();
    pc_this_timed_thread = NULL;
    pc_ticker_lock();
    for (size_t index = 0; index < state.threads.len; index++) {
        if (state.threads.items[index] != thread)
            continue;
        int64_t now = pc_ticker_now();
        pc_timed_thread_tick(thread, &(pc_tick){.now = now, .to = now}, state.sampling,
                             &state.times);
        prctl(PR_GET_NAME, state.units.items[thread->unit].name);
        unlist_thread(index);
        break;
    }
    free(thread);
    if (counters)
        pc_thread_release(counters);
    pc_ticker_unlock();
    pc_signals_resume(&pause);
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

static bool list_thread(pc_timed_thread *thread) {
    if (!PC_RESERVE(state.threads, state.threads.len + 1)) // NOLINT(bugprone-sizeof-expression)
        return false;
    thread->unit = take_unit(thread);
    if (thread->unit == PC_NONE)
        return false;
    state.threads.items[state.threads.len++] = thread;
    return true;
}

pc_timed_thread *pc_live_threads_add(uintptr_t routine) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pc_this_timed_thread)
        return pc_this_timed_thread;
    pthread_once(&once, create_exit_key);
    pc_timed_thread *thread = pc_timed_thread_create(routine);
    if (!thread)
        return NULL;
    pc_signal_pause pause = pc_signals_pause(); /* a handler may wait for a dump */
    pc_ticker_lock();
    if (list_thread(thread))
        pc_this_timed_thread = thread;
    else
        free(thread);
    pc_ticker_unlock();
    pc_signals_resume(&pause);
    if (has_exit_key)
        pthread_setspecific(exit_key, pc_this_timed_thread);
    return pc_this_timed_thread;
}

pc_thread_counters *pc_live_threads_add_counters(void) {
    int saved = errno;
    pc_timed_thread *thread = pc_live_threads_add(0);
    pc_thread_counters *counters = thread ? pc_thread_register(thread->unit) : NULL;
    if (counters) {
        thread->is_timed_by_other = counters->is_timed_by_other;
        thread->counters = counters;
    }
    errno = saved;
    return counters;
}

void pc_live_threads_mark_writer(bool is_in_writer, uint32_t node) {
    pc_timed_thread *thread = pc_this_timed_thread;
    if (!thread)
        return;
    thread->writer_node = node;
    thread->is_in_writer = is_in_writer;
}

/* Ticks */

static bool on_tick(const pc_tick *tick) {
    bool needs_more = false;
    for (size_t index = state.threads.len; index-- > 0;) {
        pc_timed_thread *thread = state.threads.items[index];
        if (pc_timed_thread_tick(thread, tick, state.sampling, &state.times))
            needs_more |= pc_timed_thread_needs_more_ticks(thread);
        else
            unlist_thread(index); /* most likely it ended without its destructors */
    }
    pc_resident_sample(&state.resident, tick);
    return needs_more;
}

/* Nothing is freed: at the fork, another thread may have been changing it. */
static void forget_parent(void) {
    const pc_timed_thread *in_parent = pc_this_timed_thread;
    state = (struct state){.times = NO_TIMES};
    pc_this_timed_thread = NULL;
    pc_timed_thread *thread = in_parent ? pc_timed_thread_create(in_parent->routine) : NULL;
    if (!thread)
        return;
    thread->counters = in_parent->counters;
    thread->is_sampled = in_parent->is_sampled;
    thread->is_timed_by_other = in_parent->is_timed_by_other;
    if (list_thread(thread))
        pc_this_timed_thread = thread;
    else
        free(thread);
}

void pc_live_threads_start(const pc_sampling *sampling, int64_t start) {
    static atomic_bool has_warned;
    if (state.resident.start)
        forget_parent();
    state.sampling = sampling;
    state.resident = pc_resident_start(start);
    pc_error err;
    if (!pc_ticker_start(on_tick, &err))
        pc_warn_once(&has_warned, "times will be only roughly placed: %s", err.text);
}

bool pc_live_threads_take(pc_time_table *times, pc_thread_units *units, pc_series *resident) {
    for (size_t i = 0; i < state.threads.len; i++) {
        pc_timed_thread *thread = state.threads.items[i];
        pc_thread_unit *unit = &state.units.items[thread->unit];
        add_to_unit(unit, thread);
        pc_thread_name(thread->clock.thread, unit->name);
        unit->place = pc_timed_thread_place(thread);
        if (thread->is_timed_by_other)
            unit->place.node = PC_NONE;
    }
    if (!PC_EXTEND(*units, state.units.len) || !pc_resident_copy(resident, &state.resident))
        return false;
    for (size_t i = 0; i < state.units.len; i++)
        units->items[i] = state.units.items[i];
    *times = state.times;
    state.times = (pc_time_table)NO_TIMES;
    return true;
}
