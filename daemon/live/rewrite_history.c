#include "daemon/live/rewrite_history.h"

#include "merge/annotations.h"
#include "merge/store/load.h"

enum { STEPS_MAX = 64, DEPTH_MAX = 64 };

/* Recording */

/* Fills `step->largest` from `added`, which has a pc_value by frame. */
static bool keep_largest(pc_rewrite_step *step, const pc_sparse_array *added) {
    pc_cells largest = {0};
    bool ok = pc_largest_values(added, PC_STEP_FUNCTIONS, &largest);
    pc_value left = step->total;
    for (size_t i = 0; i < PC_STEP_FUNCTIONS; i++) {
        pc_cell cell = i < largest.len ? largest.items[i] : (pc_cell){0};
        cell.value = PC_MAX(PC_MIN(cell.value, left), 0);
        left -= cell.value;
        step->largest[i] = cell;
    }
    free(largest.items);
    return ok;
}

/* Joins the two neighbours that are shortest together. The first step stays apart, because its
 * start is only an estimate. */
static bool join_shortest(pc_rewrite_history *history) {
    pc_rewrite_step *steps = history->items;
    size_t at = 1;
    for (size_t i = 2; i + 1 < history->len; i++)
        if (steps[i + 1].to - steps[i].from < steps[at + 1].to - steps[at].from)
            at = i;
    pc_rewrite_step joined = {steps[at].from, steps[at + 1].to,
                              steps[at].total + steps[at + 1].total};
    pc_sparse_array added = {0};
    bool ok = true;
    for (size_t step = at; step <= at + 1; step++)
        for (size_t i = 0; ok && i < PC_STEP_FUNCTIONS; i++)
            ok = pc_column_add(&added, steps[step].largest[i].id, steps[step].largest[i].value);
    ok = ok && keep_largest(&joined, &added);
    pc_sparse_array_free(&added);
    if (!ok)
        return false;
    steps[at] = joined;
    history->len--;
    memmove(steps + at + 1, steps + at + 2, (history->len - at - 1) * sizeof *steps);
    return true;
}

static pc_value sum_of(const pc_sparse_array *column, bool only_negative) {
    pc_value sum = 0;
    for (size_t slot = 0; slot < column->len; slot++)
        if (!only_negative || PC_CELLS(column, pc_value)[slot] < 0)
            sum += PC_CELLS(column, pc_value)[slot];
    return sum;
}

/* Sets `added` to the self times that `now` adds, and empties the history if that is all of them.
 * A little time may vanish in one run too, since functions of one name overwrite each other. */
static bool compare(pc_rewrite_history *history, const pc_cached_dump *before,
                    const pc_cached_dump *now, pc_sparse_array *added, pc_error *err) {
    if (!pc_cached_dump_add_self_times(now, 1, added, err))
        return false;
    if (!history->len)
        return true;
    pc_value total = sum_of(added, false);
    if (!pc_cached_dump_add_self_times(before, -1, added, err))
        return false;
    if (sum_of(added, false) >= 0 && -sum_of(added, true) <= total / 100)
        return true;
    history->len = 0;
    return pc_cached_dump_add_self_times(before, 1, added, err);
}

static bool add_step(pc_rewrite_history *history, const pc_sparse_array *added, int64_t time) {
    pc_rewrite_step step = {.to = time, .total = sum_of(added, false)};
    if (history->len) {
        step.from = history->items[history->len - 1].to;
        step.to = PC_MAX(step.to, step.from);
    } else { /* cProfile measures wall time, so the total tells when it began */
        step.from = time - (int64_t)PC_MIN(PC_MAX(step.total / PC_NANOSECOND, 0), time);
    }
    if (history->len == STEPS_MAX && !join_shortest(history))
        return false;
    return keep_largest(&step, added) && PC_PUSH(*history, step);
}

bool pc_rewrite_history_add(pc_rewrite_history *history, const pc_cached_dump *before,
                            const pc_cached_dump *now, int64_t time, pc_error *err) {
    if (!now->has_only_stats) {
        history->len = 0;
        return true;
    }
    pc_sparse_array added = {0};
    bool ok = compare(history, before, now, &added, err);
    if (ok && !add_step(history, &added, time))
        ok = pc_fail_nomem(err);
    if (!ok)
        history->len = 0;
    pc_sparse_array_free(&added);
    return ok;
}

/* Intervals */

/* Fills `callers` with a pc_cell by frame: the caller on whose behalf it takes most time. */
static bool find_callers(pc_builder *dump, pc_sparse_array *callers) {
    if (!pc_values_settle(&dump->values))
        return false;
    const pc_sparse_array *edges = &dump->values.edges;
    for (size_t slot = 0; slot < edges->len; slot++) {
        pc_edge edge = dump->dictionary->edges.items[edges->ids[slot]];
        pc_value time = PC_CELLS(edges, pc_stat)[slot].cumulative;
        const pc_cell *known = PC_FIND(callers, pc_cell, edge.callee);
        if (edge.caller == edge.callee || (known && known->value >= time))
            continue;
        pc_cell *heaviest = PC_TOUCH(callers, pc_cell, edge.callee);
        if (!heaviest)
            return false;
        *heaviest = (pc_cell){time, PC_TIME, edge.caller};
    }
    return true;
}

static bool is_among(uint32_t frame, const uint32_t *frames, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (frames[i] == frame)
            return true;
    return false;
}

static uint32_t node_of(pc_dictionary *dictionary, const pc_sparse_array *callers, uint32_t frame) {
    uint32_t path[DEPTH_MAX] = {frame};
    size_t depth = 1;
    while (depth < DEPTH_MAX) {
        const pc_cell *caller = PC_FIND(callers, pc_cell, path[depth - 1]);
        if (!caller || is_among(caller->id, path, depth))
            break;
        path[depth++] = caller->id;
    }
    uint32_t node = PC_ROOT;
    while (depth)
        node = pc_dictionary_node(dictionary, node, path[--depth]);
    return node;
}

/* The widest intervals that are no longer than the mean time between two versions. */
static unsigned level_of(const pc_rewrite_history *history) {
    if (history->len < 2)
        return 0;
    int64_t span = history->items[history->len - 1].to - history->items[0].to;
    unsigned level = 0;
    while (level < PC_INTERVAL_LEVEL_MAX &&
           pc_interval_width(level + 1) <= span / (int64_t)(history->len - 1))
        level++;
    return level;
}

static bool apply_step(const pc_rewrite_step *step, const pc_sparse_array *callers,
                       pc_builder *dump, pc_error *err) {
    pc_value remainder = step->total;
    for (size_t i = 0; i < PC_STEP_FUNCTIONS && step->largest[i].value; i++) {
        pc_cell cell = step->largest[i];
        uint32_t node = node_of(dump->dictionary, callers, cell.id);
        if (!pc_builder_add_timed(dump, PC_TIME, node, cell.value, step->from, step->to, err))
            return false;
        remainder -= cell.value;
    }
    return pc_builder_add_timed(dump, PC_TIME, PC_ROOT, remainder, step->from, step->to, err);
}

bool pc_rewrite_history_apply(const pc_rewrite_history *history, pc_builder *dump, pc_error *err) {
    if (!history->len)
        return true;
    pc_value start = (pc_value)history->items[0].from * PC_NANOSECOND;
    if (!pc_builder_fact(dump, PC_NOTE_START, PC_LEAST, start, err))
        return false;
    pc_sparse_array callers = {0};
    bool ok = find_callers(dump, &callers) || pc_fail_nomem(err);
    ok = ok && pc_builder_set_interval_level(dump, level_of(history), err);
    for (size_t i = 0; ok && i < history->len; i++)
        ok = apply_step(&history->items[i], &callers, dump, err);
    pc_sparse_array_free(&callers);
    return ok;
}
