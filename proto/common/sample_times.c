#include "proto/common/sample_times.h"

#include <math.h>

/* Finer than a rank's intervals, whose bounds are not known yet. */
enum { SLOTS_MAX = 4 * PC_INTERVALS_MAX };

void pc_sample_times_free(pc_sample_times *times) {
    PC_KEYS_FREE(times->keys);
    free(times->lengths.items);
    *times = (pc_sample_times){0};
}

static bool add_to_slot(pc_sample_times *times, pc_sample_slot key, pc_value length) {
    uint32_t at = PC_INTERN(times->keys, &key);
    if (at == PC_NONE || !PC_EXTEND(times->lengths, (size_t)at + 1))
        return false;
    times->lengths.items[at] += length;
    return true;
}

static bool widen(pc_sample_times *times) {
    pc_sample_times wide = {times->end, times->shift};
    while (wide.end >> wide.shift >= SLOTS_MAX)
        wide.shift++;
    bool ok = true;
    for (size_t at = 0; ok && at < times->lengths.len; at++) {
        pc_sample_slot key = times->keys.items[at];
        key.slot = (uint32_t)((pc_value)key.slot >> (wide.shift - times->shift));
        ok = add_to_slot(&wide, key, times->lengths.items[at]);
    }
    pc_sample_times_free(times);
    *times = wide;
    return ok;
}

bool pc_sample_times_add(pc_sample_times *times, uint32_t stack, pc_value from, pc_value length) {
    static const pc_value furthest = (pc_value)1 << 120;
    if (from < 0 || length <= 0 || from > furthest || length > furthest)
        return true;
    pc_value to = from + length;
    times->end = PC_MAX(times->end, to);
    if (times->end >> times->shift >= SLOTS_MAX && !widen(times))
        return false;
    for (pc_value slot = from >> times->shift; from < to; slot++) {
        pc_value next = PC_MIN((slot + 1) << times->shift, to);
        if (!add_to_slot(times, (pc_sample_slot){(uint32_t)slot, stack}, next - from))
            return false;
        from = next;
    }
    return true;
}

static int64_t unix_time(const pc_sample_placing *placing, pc_value time) {
    static const double latest = 0x1p62;
    const int64_t nanosecond = PC_NANOSECOND;
    double passed = (double)time * (double)placing->scale / (double)PC_SECOND / (double)nanosecond;
    pc_value start = PC_MIN(PC_MAX(placing->start / PC_NANOSECOND, 0), (pc_value)latest);
    return (int64_t)start + (int64_t)fmin(round(passed * placing->stretch), latest / 2);
}

bool pc_sample_times_place(const pc_sample_times *times, const pc_sample_placing *placing,
                           pc_builder *dump, pc_error *err) {
    if (!times->lengths.len)
        return true;
    /* The dump's intervals would get there by doubling, at the cost of adding everything again. */
    unsigned level = 0;
    int64_t span = unix_time(placing, times->end) - unix_time(placing, 0);
    while (span / pc_interval_width(level) >= PC_INTERVALS_MAX)
        level++;
    bool ok = pc_builder_set_interval_level(dump, level, err);
    for (size_t at = 0; ok && at < times->lengths.len; at++) {
        pc_sample_slot key = times->keys.items[at];
        pc_value from = (pc_value)key.slot << times->shift;
        pc_value to = PC_MIN((pc_value)(key.slot + 1) << times->shift, times->end);
        ok = pc_builder_add_timed(dump, placing->metric,
                                  placing->nodes ? placing->nodes[key.stack] : key.stack,
                                  times->lengths.items[at] / (PC_SECOND / placing->scale),
                                  unix_time(placing, from), unix_time(placing, to), err);
    }
    return ok;
}
