#include "writer/python/trace/path_times.h"

#include "writer/common/ticker.h"
#include "writer/common/tsc_clock.h"
#include "writer/python/trace/snapshot_lock.h"

/* In the intervals, a path with less than this part of a tick's time counts as its caller. */
enum { SMALLEST_PART = 1024 };
/* Nanoseconds. A thread that has run for less since it was blocked may only have got a signal. */
enum { SHORTEST_RUN = 500000 };

typedef struct {
    uint32_t node;
    pc_recent_time recent;
} gain;

/* Static, so that a tick cannot fail. Ticks never run at once. */
static gain gains[PC_PATHS_MAX];
static pc_times carried[PC_PATHS_MAX]; /* by node; all zero between ticks */

static void advance_clock(pc_path_thread *thread, bool notes_state) {
    pc_times passed;
    thread->clock_at = pc_tsc_clock_exact();
    thread->has_ended =
        !pc_thread_clock_advance(&thread->clock, pc_ticker_time_of(thread->clock_at), &passed);
    thread->clock_cpu += passed.cpu;
    pc_times_add(&thread->passed, passed);
    bool is_still_blocked = thread->is_blocked && passed.cpu < SHORTEST_RUN;
    if (notes_state)
        thread->is_blocked = thread->clock.is_blocked || is_still_blocked;
}

/* Does for a thread in a long call what the thread would do at the call's end. */
static void book_open_call(pc_path_thread *thread, int64_t now) {
    pc_call_paths_book(thread, now);
    if (thread->has_ended || thread->clock_at <= thread->read_at)
        return;
    int64_t ran = thread->clock_cpu - thread->read_cpu;
    int64_t off_core = PC_MAX(thread->clock_at - thread->read_at - ran, 0);
    pc_path_values *values = &thread->paths->values[thread->node];
    values->off_core += off_core;
    bool has_woken = !thread->clock.is_blocked && thread->clock.sleep_count > thread->sleep_count;
    values->slept += thread->clock.is_blocked || has_woken ? off_core : 0;
    thread->read_at = thread->clock_at;
    thread->read_cpu = thread->clock_cpu;
}

/* Moves the recent times to `gains`, and returns how many there are. The caller has the counts. */
static size_t collect(pc_call_paths *paths) {
    int64_t now = pc_tsc_clock_exact();
    for (size_t i = 0; i < paths->threads.len; i++)
        book_open_call(paths->threads.items[i], now);
    size_t count = 0;
    for (uint32_t id = 1; id < paths->len; id++) {
        pc_path_node *node = &paths->nodes[id];
        if (node->recent <= 0) /* a call can end a moment before the last tick's time */
            continue;
        pc_path_values *values = &paths->values[id];
        int64_t off_core = PC_MIN(values->off_core, node->recent);
        if (node->function)
            gains[count++] = (gain){id, {node->recent, off_core, PC_MIN(values->slept, off_core)}};
        node->recent = values->off_core = values->slept = 0;
    }
    return count;
}

/* Also lowers `*whole`, so that the shares add up exactly. */
static int64_t take_next_share(int64_t *rest, int64_t part, int64_t *whole) {
    int64_t share = pc_take_share(rest, part, *whole);
    *whole -= part;
    return share;
}

/* Sets what the thread's paths share. Without the kernel's counts, its own notes are all there is.
 */
static void plan_shares(pc_path_thread *thread) {
    pc_recent_time sum = thread->recent;
    pc_times counted = thread->passed;
    if (thread->has_ended)
        counted = (pc_times){.cpu = sum.time, .blocked = sum.slept};
    pc_time_shares *shares = &thread->shares;
    shares->running = sum.time - sum.off_core;
    shares->unnoticed = PC_MAX(shares->running - counted.cpu, 0);
    shares->slept = sum.slept;
    shares->blocked = PC_MIN(counted.blocked, sum.slept);
    shares->all_unnoticed = shares->unnoticed;
    shares->briefly_blocked = PC_MIN(counted.blocked - shares->blocked, shares->unnoticed);
    thread->recent = (pc_recent_time){0};
    thread->passed = (pc_times){0};
}

static pc_times split(pc_time_shares *shares, pc_recent_time recent) {
    int64_t running = recent.time - recent.off_core;
    int64_t unnoticed = take_next_share(&shares->unnoticed, running, &shares->running);
    int64_t off_core = recent.off_core + unnoticed;
    int64_t blocked = take_next_share(&shares->blocked, recent.slept, &shares->slept);
    blocked += take_next_share(&shares->briefly_blocked, unnoticed, &shares->all_unnoticed);
    return (pc_times){recent.time, recent.time - off_core, blocked, off_core - blocked};
}

static void add_to_totals(pc_call_paths *paths, size_t count) {
    for (const gain *each = gains; each < gains + count; each++) {
        pc_recent_time *sum = &paths->values[each->node].thread->recent;
        sum->time += each->recent.time;
        sum->off_core += each->recent.off_core;
        sum->slept += each->recent.slept;
    }
    for (size_t i = 0; i < paths->threads.len; i++)
        plan_shares(paths->threads.items[i]);
    for (const gain *each = gains; each < gains + count; each++) {
        pc_path_values *values = &paths->values[each->node];
        carried[each->node] = split(&values->thread->shares, each->recent);
        pc_times_add(&values->times, carried[each->node]);
    }
}

/* The intervals would drop the light paths too, but at a higher cost for thousands of them. */
static void add_to_intervals(pc_call_paths *paths, size_t count, int64_t from, int64_t to) {
    int64_t least = count > PC_INTERVALS_PATHS ? (to - from) / SMALLEST_PART : 0;
    for (uint32_t id = count ? gains[count - 1].node : 0; id > 0; id--) {
        pc_times times = carried[id];
        if (!times.time)
            continue;
        carried[id] = (pc_times){0};
        uint32_t parent = paths->nodes[id].parent;
        pc_interval_cell cell = {paths->values[id].thread->root, id, times};
        if (times.time < least && paths->nodes[parent].function)
            pc_times_add(&carried[parent], times);
        else
            pc_intervals_add(&paths->intervals, cell, from, to); /* the totals do without */
    }
}

bool pc_path_times_take(pc_call_paths *paths, int64_t from, int64_t to, bool notes_states) {
    for (size_t i = 0; i < paths->threads.len; i++)
        if (!paths->threads.items[i]->has_ended)
            advance_clock(paths->threads.items[i], notes_states);
    if (!pc_try_counts())
        return false;
    size_t count = collect(paths);
    pc_unlock_counts();
    add_to_totals(paths, count);
    add_to_intervals(paths, count, from, to);
    return true;
}
