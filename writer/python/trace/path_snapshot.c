#include "writer/python/trace/path_snapshot.h"

#include "writer/common/ticker.h"
#include "writer/python/trace/running_line.h"

/* Of a deeper stack, half of these are its outermost frames and half its innermost. */
enum { FRAMES_MAX = 512 };

static void add_untimed(pc_copied_path *path, int64_t time) {
    if (!path->function)
        return;
    path->untimed += time;
    path->times.time += time;
    path->times.cpu += time;
}

static bool copy_paths(pc_path_snapshot *snapshot, const pc_call_paths *paths) {
    uint32_t len = paths->len;
    if (!PC_RESERVE(snapshot->paths, len))
        return false;
    snapshot->paths.len = len;
    snapshot->paths.items[0] = (pc_copied_path){0};
    for (uint32_t id = 1; id < len; id++) {
        const pc_path_node *node = &paths->nodes[id];
        const pc_path_values *values = &paths->values[id];
        pc_copied_path *copy = &snapshot->paths.items[id];
        *copy = (pc_copied_path){node->function, node->parent, values->thread->root, node->calls,
                                 values->times};
        add_untimed(copy, node->recent);
    }
    return true;
}

static bool copy_stack(pc_path_snapshot *snapshot, const pc_thread_stats *stats) {
    size_t depth = stats->stack.len;
    for (size_t at = 0; at < depth; at++) {
        if (at == FRAMES_MAX / 2 && depth > FRAMES_MAX)
            at = depth - FRAMES_MAX / 2;
        const pc_traced_call *call = &stats->stack.items[at];
        pc_running_frame frame = {stats->cells.items[call->row].callee};
        if (call->site.code)
            frame.line = pc_running_line(call->site.frame, call->site.code);
        if (!PC_PUSH(snapshot->frames, frame))
            return false;
    }
    return true;
}

static bool copy_thread(pc_path_snapshot *snapshot, const pc_tracer *tracer,
                        const pc_path_thread *thread, bool with_stack) {
    pc_copied_thread copy = {.root = thread->root,
                             .id = thread->clock.thread,
                             .is_blocked = thread->is_blocked,
                             .since = pc_ticker_time_of(thread->last_event),
                             .first_frame = snapshot->frames.len};
    memcpy(copy.name, thread->name, sizeof copy.name - 1);
    const pc_thread_stats *stats = with_stack && !thread->has_ended
                                       ? pc_tracer_open_calls(tracer, thread, &copy.message)
                                       : NULL;
    if (stats && !copy_stack(snapshot, stats))
        return false;
    copy.frame_count = snapshot->frames.len - copy.first_frame;
    return PC_PUSH(snapshot->threads, copy);
}

static uint32_t parent_of(void *context, uint32_t unit, uint32_t node) {
    const pc_path_snapshot *snapshot = context;
    (void)unit;
    return snapshot->paths.items[node].parent;
}

bool pc_path_snapshot_take(pc_path_snapshot *snapshot, const pc_tracer *tracer, int64_t now,
                           bool with_stacks) {
    const pc_call_paths *paths = tracer->paths;
    snapshot->taken_at = pc_ticker_time_of(now);
    snapshot->has_dropped = paths->has_dropped;
    snapshot->threads.len = snapshot->frames.len = 0;
    if (!copy_paths(snapshot, paths) || !pc_intervals_copy(&snapshot->intervals, &paths->intervals))
        return false;
    snapshot->intervals.rules.parent_of = parent_of;
    snapshot->intervals.rules.context = snapshot;
    /* The newest first, since a thread that has ended may have had the same id. */
    for (size_t i = paths->threads.len; i-- > 0;) {
        const pc_path_thread *thread = paths->threads.items[i];
        uint32_t node = thread->node;
        if (node < snapshot->paths.len) /* an urgent read may have raced with a new one */
            add_untimed(&snapshot->paths.items[node], now - thread->booked_until);
        if (!thread->is_hidden && !copy_thread(snapshot, tracer, thread, with_stacks))
            return false;
    }
    return true;
}

/* Imports alone make tens of thousands of such paths, which every report would have to read. */
static bool drop_tiny_paths(pc_path_snapshot *snapshot) {
    enum { LARGE_TREE = 4096, SHALLOW = 8, TINY_PART = 50000 };
    pc_copied_path *paths = snapshot->paths.items;
    size_t len = snapshot->paths.len;
    if (len <= LARGE_TREE)
        return true;
    struct weight {
        int64_t inclusive;
        uint32_t depth;
    } *weights = PC_NEW_ARRAY(struct weight, len);
    if (!weights)
        return false;
    int64_t longest = 0; /* of the threads */
    for (size_t id = len; id-- > 1;) {
        weights[id].inclusive += paths[id].times.time;
        weights[paths[id].parent].inclusive += weights[id].inclusive;
        longest = PC_MAX(longest, weights[id].inclusive);
    }
    for (size_t id = 1; id < len; id++) {
        weights[id].depth = paths[id].function ? weights[paths[id].parent].depth + 1 : 0;
        bool is_tiny = weights[id].depth > SHALLOW && weights[id].inclusive < longest / TINY_PART;
        paths[id].is_dropped = is_tiny || paths[paths[id].parent].is_dropped;
    }
    for (size_t id = len; id-- > 1;) {
        if (!paths[id].is_dropped)
            continue;
        pc_times_add(&paths[paths[id].parent].times, paths[id].times);
        paths[id].times = (pc_times){0};
        snapshot->has_dropped = true;
    }
    free(weights);
    return true;
}

bool pc_path_snapshot_finish(pc_path_snapshot *snapshot, int64_t last_tick) {
    for (uint32_t id = 1; id < snapshot->paths.len; id++) {
        pc_copied_path *path = &snapshot->paths.items[id];
        pc_interval_cell cell = {path->thread, id, {.time = path->untimed, .cpu = path->untimed}};
        path->untimed = 0;
        if (path->times.cpu < 0) { /* by a moment, as a call ended during a tick */
            int64_t *longer =
                path->times.blocked > path->times.ready ? &path->times.blocked : &path->times.ready;
            *longer += path->times.cpu;
            path->times.cpu = 0;
        }
        if (!pc_intervals_add(&snapshot->intervals, cell, last_tick, snapshot->taken_at))
            return false;
    }
    return pc_intervals_prune(&snapshot->intervals) && drop_tiny_paths(snapshot);
}
