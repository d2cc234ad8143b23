#include "merge/breakdown.h"

static void free_cells(pc_breakdown *breakdown) {
    PC_KEYS_FREE(breakdown->keys);
    free(breakdown->values.items);
}

void pc_breakdown_free(pc_breakdown *breakdown) {
    free(breakdown->units.items);
    PC_KEYS_FREE(breakdown->unit_keys);
    free_cells(breakdown);
    *breakdown = (pc_breakdown){0};
}

uint32_t pc_breakdown_unit(pc_breakdown *breakdown, const pc_unit *unit) {
    pc_unit_key key = {unit->process, unit->thread};
    if (unit->name == PC_NONE || !PC_RESERVE(breakdown->units, breakdown->units.len + 1))
        return PC_NONE;
    uint32_t index = PC_INTERN(breakdown->unit_keys, &key);
    if (index == breakdown->units.len)
        breakdown->units.items[breakdown->units.len++] = *unit;
    return index;
}

static bool add_value(pc_breakdown *breakdown, const pc_breakdown_key *key, pc_value value) {
    if (!PC_RESERVE(breakdown->values, breakdown->values.len + 1))
        return false;
    uint32_t at = PC_INTERN(breakdown->keys, key);
    if (at == PC_NONE)
        return false;
    if (at == breakdown->values.len)
        breakdown->values.items[breakdown->values.len++] = 0;
    breakdown->values.items[at] += value;
    return true;
}

bool pc_breakdown_coarsen(pc_breakdown *breakdown, unsigned level) {
    pc_time_axis *axis = &breakdown->axis;
    if (level <= axis->level)
        return true;
    unsigned shift = level - axis->level;
    axis->level = level;
    if (!axis->count)
        return true;
    int64_t last = (axis->first + axis->count - 1) >> shift;
    axis->first >>= shift;
    axis->count = (uint32_t)(last - axis->first + 1);
    pc_breakdown coarse = {0};
    bool ok = true;
    for (size_t at = 0; ok && at < breakdown->values.len; at++) {
        pc_breakdown_key key = breakdown->keys.items[at];
        if (key.interval != PC_WHOLE_RUN)
            key.interval >>= shift;
        ok = add_value(&coarse, &key, breakdown->values.items[at]);
    }
    free_cells(breakdown);
    breakdown->keys = coarse.keys;
    breakdown->values = coarse.values;
    return ok;
}

/* Widens the axis to hold the intervals from `first` to `last`, which are of its level. */
static bool cover(pc_breakdown *breakdown, int64_t first, int64_t last) {
    pc_time_axis *axis = &breakdown->axis;
    if (axis->count) {
        first = PC_MIN(first, axis->first);
        last = PC_MAX(last, axis->first + axis->count - 1);
    }
    unsigned shift = 0;
    while ((last >> shift) - (first >> shift) >= PC_INTERVALS_MAX)
        shift++;
    if (!pc_breakdown_coarsen(breakdown, axis->level + shift))
        return false;
    axis->first = first >> shift;
    axis->count = (uint32_t)((last >> shift) - axis->first + 1);
    return true;
}

bool pc_breakdown_add_cell(pc_breakdown *breakdown, pc_breakdown_key key, unsigned level,
                           pc_value value) {
    if (key.interval == PC_WHOLE_RUN)
        return add_value(breakdown, &key, value);
    if (!pc_breakdown_coarsen(breakdown, level))
        return false;
    int64_t interval = key.interval >> (breakdown->axis.level - level);
    if (!cover(breakdown, interval, interval))
        return false;
    key.interval >>= breakdown->axis.level - level;
    return add_value(breakdown, &key, value);
}

/* In whole nanoseconds or units, which are the cheapest to store. */
static pc_value part_of(pc_value value, int64_t elapsed, int64_t span) {
    pc_value units = value / PC_ONE;
    return (units / span * elapsed + units % span * elapsed / span) * PC_ONE;
}

bool pc_breakdown_add_span(pc_breakdown *breakdown, pc_breakdown_key key, pc_value value,
                           int64_t from, int64_t to) {
    from = PC_MIN(PC_MAX(from, 0), PC_LATEST_TIME);
    to = PC_MIN(PC_MAX(to, from + 1), PC_LATEST_TIME + 1);
    const pc_time_axis *axis = &breakdown->axis;
    if (!cover(breakdown, pc_interval_at(from, axis->level), pc_interval_at(to - 1, axis->level)))
        return false;
    int64_t width = pc_interval_width(axis->level);
    pc_value given = 0;
    for (key.interval = from / width; (key.interval + 1) * width < to; key.interval++) {
        pc_value due = part_of(value, (key.interval + 1) * width - from, to - from);
        if (due != given && !add_value(breakdown, &key, due - given))
            return false;
        given = due;
    }
    return value == given || add_value(breakdown, &key, value - given);
}

bool pc_breakdown_add(pc_breakdown *breakdown, const pc_breakdown *more,
                      uint32_t (*move_node)(const void *context, uint32_t node),
                      const void *context) {
    for (size_t i = 0; i < more->units.len; i++)
        if (pc_breakdown_unit(breakdown, &more->units.items[i]) == PC_NONE)
            return false;
    for (size_t at = 0; at < more->values.len; at++) {
        pc_breakdown_key key = more->keys.items[at];
        if (move_node && (key.node = move_node(context, (uint32_t)key.node)) == PC_NONE)
            continue;
        if (key.unit != PC_NONE &&
            (key.unit = pc_breakdown_unit(breakdown, &more->units.items[key.unit])) == PC_NONE)
            return false;
        if (!pc_breakdown_add_cell(breakdown, key, more->axis.level, more->values.items[at]))
            return false;
    }
    return true;
}
