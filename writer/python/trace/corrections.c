#include "writer/python/trace/corrections.h"

#include "analysis/functions/call_graph.h"

/* Adds the stats with `sign`. Counts may be negative for a while, and are then no flags. */
static bool add_stat(pc_sparse_array *column, uint32_t id, const pc_stat *stat, int sign) {
    pc_stat *sum = id == PC_NONE ? NULL : PC_TOUCH(column, pc_stat, id);
    if (!sum)
        return false;
    sum->calls += sign * stat->calls;
    sum->primitive_calls += sign * stat->primitive_calls;
    sum->self += sign * stat->self;
    sum->cumulative += sign * stat->cumulative;
    return true;
}

static bool add_graph(pc_values *sums, pc_dictionary *dictionary, const pc_profile *profile,
                      int sign, pc_error *err) {
    pc_call_graph graph;
    pc_remap remap = {0};
    bool ok = pc_call_graph_init(&graph, profile, PC_TIME, err) &&
              pc_remap_import(&remap, dictionary, &profile->dictionary, NULL);
    for (size_t slot = 0; ok && slot < graph.functions->len; slot++)
        ok = add_stat(&sums->functions, remap.frames[graph.functions->ids[slot]],
                      &PC_CELLS(graph.functions, pc_stat)[slot], sign);
    for (size_t slot = 0; ok && slot < graph.edges->len; slot++) {
        pc_edge edge = graph.keys[graph.edges->ids[slot]];
        uint32_t id =
            pc_dictionary_edge(dictionary, remap.frames[edge.caller], remap.frames[edge.callee]);
        ok = add_stat(&sums->edges, id, &PC_CELLS(graph.edges, pc_stat)[slot], sign);
    }
    pc_remap_free(&remap);
    pc_call_graph_free(&graph);
    return ok || pc_fail_nomem(err);
}

static bool subtract_tree(pc_values *sums, pc_builder *dump, pc_error *err) {
    pc_profile view = {.dictionary = *dump->dictionary}; /* it owns nothing */
    view.values.traits = dump->values.traits;
    view.values.trees = dump->values.trees;
    view.values.trees.len = PC_MIN(view.values.trees.len, PC_FIXED_METRICS);
    pc_profile sorted = {0};
    bool ok = pc_profile_canonical_copy(&sorted, &view, err) &&
              add_graph(sums, dump->dictionary, &sorted, -1, err);
    pc_profile_free(&sorted);
    return ok;
}

/* A dump for a signal can be one call off. That must not pass for time that the tree lacks. */
static void cancel_small_total(pc_values *sums) {
    pc_value total = pc_values_total(sums, PC_TIME);
    pc_stat *stats = PC_CELLS(&sums->functions, pc_stat);
    size_t largest = 0;
    for (size_t slot = 0; slot < sums->functions.len; slot++)
        if (stats[slot].self > stats[largest].self)
            largest = slot;
    if (total && pc_value_abs(total) < PC_SECOND / 1000)
        stats[largest].self -= total;
}

static bool keep_changes(pc_sparse_array *column, const pc_sparse_array *changes) {
    for (size_t slot = 0; slot < changes->len; slot++) {
        pc_stat stat = PC_CELLS(changes, pc_stat)[slot];
        stat.calls = PC_MAX(stat.calls, 0);
        stat.primitive_calls = PC_MAX(stat.primitive_calls, 0);
        bool is_change = stat.calls || stat.primitive_calls || stat.self || stat.cumulative;
        if (is_change && !pc_stats_add(column, changes->ids[slot], &stat))
            return false;
    }
    return true;
}

bool pc_corrections_add(pc_builder *dump, const pc_profile *exact, pc_error *err) {
    pc_values sums = {0};
    bool ok = subtract_tree(&sums, dump, err) && add_graph(&sums, dump->dictionary, exact, 1, err);
    if (ok)
        cancel_small_total(&sums);
    if (ok && !(keep_changes(&dump->values.functions, &sums.functions) &&
                keep_changes(&dump->values.edges, &sums.edges)))
        ok = pc_fail_nomem(err);
    dump->values.traits |= PC_CORRECTING_STATS;
    pc_values_free(&sums);
    return ok;
}
