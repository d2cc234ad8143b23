#include "writer/native/timed_thread.h"

#include <unistd.h>

enum { NEGLIGIBLE_NS = 1000000 };

/* One tick of one thread. */
typedef struct {
    pc_timed_thread *thread;
    pc_time_table *table;
    int64_t from, to;
} booking;

pc_timed_thread *pc_timed_thread_create(uintptr_t routine) {
    pc_timed_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    int64_t now = pc_ticker_now();
    thread->handle = pthread_self();
    thread->routine = routine;
    thread->clock = pc_thread_clock_start(pc_thread_id(), now);
    thread->is_main = thread->clock.thread == getpid();
    thread->booked_until = now;
    thread->writer_node = thread->last_sample = thread->last_sleep.node = PC_NONE;
    thread->place = (pc_thread_place){.node = PC_NONE, .since = now, .peer = -1, .tag = -1};
    return thread;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return PC_MAX(PC_MIN(value, most), least);
}

/* Another writer that times the thread gives all four metrics, or only `time` beside a sampler. */
static void book(const booking *b, uint32_t node, pc_times times, bool is_timed_by_other) {
    if (is_timed_by_other && !b->thread->is_sampled)
        return;
    pc_time_total more = {.times = times};
    if (is_timed_by_other)
        more.times.time = 0;
    pc_time_table_add(b->table, (pc_time_key){b->thread->unit, node}, more, b->from, b->to);
}

static uint32_t region_node(const pc_timed_thread *thread) {
    const pc_thread_counters *counters = thread->counters;
    return counters ? counters->region->node : PC_CCT_ROOT;
}

/* MPI calls and regions */

static int64_t off_core_in_calls(const pc_timed_thread *thread, int64_t now) {
    const pc_thread_counters *counters = thread->counters;
    int64_t in_earlier_calls = counters->off_core_in_calls; /* first, so that none counts twice */
    if (!counters->call)
        return in_earlier_calls;
    int64_t gain = now - thread->clock.cpu - counters->off_core;
    return in_earlier_calls + clamp(gain, 0, now - counters->crossed_at);
}

/* Takes out of `passed` what belongs to `wall` nanoseconds of calls. The clocks are not read at one
 * instant, so what does not fit is left for the next tick. */
static pc_times take_time_in_calls(pc_timed_thread *thread, pc_times *passed, int64_t wall,
                                   int64_t now) {
    int64_t off_core = off_core_in_calls(thread, now) - thread->off_core_in_calls;
    off_core = clamp(off_core, 0, PC_MIN(wall, passed->blocked + passed->ready));
    thread->off_core_in_calls += off_core;
    thread->cpu_owed_to_calls += wall - off_core;
    pc_times inside = {.cpu = PC_MIN(thread->cpu_owed_to_calls, passed->cpu)};
    thread->cpu_owed_to_calls -= inside.cpu;
    inside.blocked = thread->last_slept_in_call ? PC_MIN(off_core, passed->blocked)
                                                : PC_MAX(off_core - passed->ready, 0);
    inside.ready = off_core - inside.blocked;
    pc_times_add(passed, (pc_times){0, -inside.cpu, -inside.blocked, -inside.ready});
    return inside;
}

static int64_t unbooked(const pc_counter *counter) {
    return pc_counter_own_time(counter) - counter->reading.booked;
}

/* Says whether the thread was in a call. Without a sampler, `time` is the regions' wall time. */
static bool book_counters(const booking *b, pc_times *passed, bool has_sampler) {
    pc_thread_counters *counters = b->thread->counters;
    if (!counters)
        return false;
    int64_t now = b->thread->clock.at - pc_ticker_time_of(0);
    pc_counters_read(counters, now);
    int64_t wall = 0;
    for (pc_counter *counter = counters->in_use; counter; counter = counter->reading.next_in_use)
        wall += counter->kind == PC_COUNTER_MPI ? unbooked(counter) : 0;
    bool was_in_call = wall > 0;
    pc_times inside = wall ? take_time_in_calls(b->thread, passed, wall, now) : (pc_times){0};
    for (pc_counter *counter = counters->in_use; counter; counter = counter->reading.next_in_use) {
        int64_t own = unbooked(counter);
        if (own <= 0 || (has_sampler && counter->kind != PC_COUNTER_MPI))
            continue;
        pc_times times = {0};
        if (counter->kind == PC_COUNTER_MPI) {
            times = pc_times_take_share(&inside, own, wall);
            wall -= own;
        }
        times.time = own;
        counter->reading.booked += own;
        book(b, counter->node, times, counters->is_timed_by_other);
    }
    return was_in_call;
}

/* Backlogs */

static void defer(pc_backlog *backlog, const booking *b, pc_times times) {
    if (!pc_times_wall(times))
        return;
    if (pc_times_wall(backlog->times) < NEGLIGIBLE_NS) /* or it would spread over many intervals */
        backlog->from = b->from;
    backlog->to = b->to;
    pc_times_add(&backlog->times, times);
}

static booking booking_of(const pc_backlog *backlog, const booking *b) {
    return (booking){b->thread, b->table, backlog->from, backlog->to};
}

/* Blocked time */

static bool find_sleep(const pc_timed_thread *thread, const pc_sampling *sampling,
                       pc_blocked_place *place) {
    *place = (pc_blocked_place){.node = region_node(thread)};
    return !sampling ||
           sampling->find_blocked(thread->clock.thread, thread->handle, place->node, place);
}

static void book_sleep(const booking *b, pc_blocked_place place, int64_t blocked) {
    pc_timed_thread *thread = b->thread;
    if (place.awaits_child || (place.is_in_libraries && !thread->is_main))
        thread->awaited_work += blocked;
    book(b, place.node, (pc_times){.blocked = blocked}, thread->is_timed_by_other);
}

static void book_blocked_backlog(const booking *b, pc_blocked_place place) {
    pc_backlog *backlog = &b->thread->blocked;
    booking earlier = booking_of(backlog, b);
    book_sleep(&earlier, place, backlog->times.blocked);
    *backlog = (pc_backlog){0};
}

/* Blocked time goes to where this tick and the last one saw the thread asleep. If neither did, it
 * is kept until a tick does. */
static void book_blocked(const booking *b, int64_t blocked, bool may_look,
                         const pc_sampling *sampling) {
    pc_timed_thread *thread = b->thread;
    pc_blocked_place before = thread->last_sleep;
    bool was_seen = thread->is_still_asleep;
    thread->is_still_asleep &= thread->clock.ran_at != thread->clock.at;
    pc_blocked_place found;
    if (may_look && !thread->is_still_asleep && find_sleep(thread, sampling, &found)) {
        thread->last_sleep = found;
        thread->is_still_asleep = true;
        book_blocked_backlog(b, found);
    }
    if (was_seen) {
        int64_t part = thread->is_still_asleep ? blocked / 2 : blocked;
        book_sleep(b, before, part);
        blocked -= part;
    }
    if (thread->is_still_asleep)
        book_sleep(b, thread->last_sleep, blocked);
    else if (!thread->is_in_writer)
        defer(&thread->blocked, b, (pc_times){.blocked = blocked});
}

/* Running and ready time */

typedef struct {
    pc_stack_sample items[PC_SAMPLE_QUEUE];
    size_t len;
    int64_t count;
} sample_list;

/* Counts all of them, and lists those outside MPI calls. */
static void take_samples(const booking *b, sample_list *outside) {
    pc_timed_thread *thread = b->thread;
    uint32_t added = thread->samples_added;
    outside->len = 0;
    outside->count = 0;
    for (uint32_t i = thread->samples_taken; i != added; i++) {
        pc_stack_sample sample = thread->samples[i % PC_SAMPLE_QUEUE];
        if (sample.node != PC_NONE)
            pc_time_table_add(b->table, (pc_time_key){thread->unit, sample.node},
                              (pc_time_total){.samples = sample.count}, b->from, b->to);
        if (sample.node == PC_NONE || pc_cct[sample.node].kind != PC_CCT_MPI) {
            outside->items[outside->len++] = sample;
            outside->count += sample.count;
        }
    }
    thread->samples_taken = added;
    if (!thread->is_sampled && !thread->clock.is_blocked) { /* the tick is its sample */
        outside->items[0] = (pc_stack_sample){region_node(thread), 1, thread->is_timed_by_other};
        outside->len = 1;
        outside->count = 1;
    }
}

static void share_among(const booking *b, const sample_list *samples, pc_times times) {
    int64_t left = samples->count;
    for (size_t i = 0; i < samples->len; i++) {
        pc_stack_sample sample = samples->items[i];
        pc_times share = pc_times_take_share(&times, sample.count, left);
        left -= sample.count;
        share.time = b->thread->is_sampled ? share.cpu : 0;
        b->table->sampled_cpu += (double)share.time;
        b->table->squared_cpu += (double)share.time * (double)share.time;
        if (sample.node != PC_NONE)
            book(b, sample.node, share, sample.is_timed_by_other);
    }
}

static void book_running_backlog(const booking *b, const sample_list *samples) {
    pc_backlog *backlog = &b->thread->running;
    booking earlier = booking_of(backlog, b);
    share_among(&earlier, samples, backlog->times);
    *backlog = (pc_backlog){0};
}

static bool is_same_function(uint32_t a, uint32_t b) {
    if (a == PC_NONE || pc_cct_is_label(a) || pc_cct[a].kind != pc_cct[b].kind)
        return a == b;
    const pc_cct_key *first = &pc_cct[a].key;
    const pc_cct_key *second = &pc_cct[b].key;
    return first->parent == second->parent &&
           first->address - first->into_function == second->address - second->into_function;
}

/* Says whether the thread has been in another function. */
static bool book_running(const booking *b, pc_times times) {
    pc_timed_thread *thread = b->thread;
    sample_list samples;
    take_samples(b, &samples);
    if (!samples.len) {
        defer(&thread->running, b, times);
        return false;
    }
    book_running_backlog(b, &samples);
    share_among(b, &samples, times);
    bool has_moved = false;
    for (size_t i = 0; i < samples.len; i++) {
        if (samples.items[i].node == PC_NONE)
            continue;
        has_moved |= !is_same_function(thread->last_sample, samples.items[i].node);
        thread->last_sample = samples.items[i].node;
    }
    return has_moved;
}

/* The tick */

static void note_place(pc_timed_thread *thread, bool has_moved) {
    pc_thread_place *place = &thread->place;
    place->node = thread->is_still_asleep ? thread->last_sleep.node : thread->last_sample;
    if (thread->clock.is_blocked)
        place->since = thread->clock.ran_at;
    else if (has_moved || place->is_blocked)
        place->since = thread->clock.at;
    place->is_blocked = thread->clock.is_blocked;
}

bool pc_timed_thread_tick(pc_timed_thread *thread, const pc_tick *tick, const pc_sampling *sampling,
                          pc_time_table *table) {
    pc_times passed;
    if (!pc_thread_clock_advance(&thread->clock, tick->now, &passed))
        return false;
    booking b = {thread, table, thread->booked_until, PC_MAX(tick->to, thread->booked_until + 1)};
    thread->booked_until = b.to;
    pc_times_add(&thread->total, passed);
    const pc_thread_counters *counters = thread->counters;
    bool is_in_call = counters && counters->call;
    bool is_in_writer = thread->is_in_writer;
    bool is_asleep = thread->clock.is_blocked && !is_in_writer;
    if (is_asleep)
        thread->last_slept_in_call = is_in_call;
    bool has_moved = book_counters(&b, &passed, sampling != NULL);
    has_moved |= passed.blocked >= NEGLIGIBLE_NS;
    thread->is_intermittent = passed.blocked && passed.cpu;
    book_blocked(&b, passed.blocked, is_asleep && !is_in_call, sampling);
    has_moved |= book_running(&b, (pc_times){.cpu = passed.cpu, .ready = passed.ready});
    if (!is_in_writer)
        note_place(thread, has_moved);
    return true;
}

bool pc_timed_thread_needs_more_ticks(const pc_timed_thread *thread) {
    enum { RECENT_NS = 1000000000 };
    const pc_backlog *unseen = &thread->blocked;
    bool has_slept_unseen =
        unseen->times.blocked >= NEGLIGIBLE_NS && thread->booked_until - unseen->to < RECENT_NS;
    return !thread->is_sampled || thread->is_intermittent || has_slept_unseen;
}

/* For a thread that has not been seen anywhere. */
static uint32_t start_node(const pc_timed_thread *thread) {
    uint32_t node = thread->routine
                        ? pc_cct_find(PC_CCT_CODE, (pc_cct_key){.address = thread->routine})
                        : PC_NONE;
    return node == PC_NONE ? region_node(thread) : node;
}

void pc_timed_thread_flush(pc_timed_thread *thread, pc_time_table *table) {
    booking b = {.thread = thread, .table = table};
    sample_list last = {.len = 1, .count = 1};
    uint32_t node = thread->last_sample == PC_NONE ? start_node(thread) : thread->last_sample;
    last.items[0] = (pc_stack_sample){node, 1, thread->is_timed_by_other};
    book_running_backlog(&b, &last);
    pc_blocked_place place = thread->last_sleep;
    if (place.node == PC_NONE)
        place.node = start_node(thread);
    book_blocked_backlog(&b, place);
}

pc_thread_place pc_timed_thread_place(const pc_timed_thread *thread) {
    pc_thread_place place = thread->place;
    const pc_thread_counters *counters = thread->counters;
    const pc_counter *call = counters ? counters->call : NULL;
    uint32_t writer_node = thread->writer_node;
    if (call) {
        place.node = call->node;
        place.since = pc_ticker_time_of(counters->crossed_at);
        place.peer = counters->peer;
        place.tag = counters->tag;
    } else if (writer_node != PC_NONE) {
        place.node = writer_node;
        place.since = thread->clock.at;
        place.is_blocked = false;
    } else if (place.node == PC_NONE) {
        place.node = start_node(thread);
    }
    return place;
}
