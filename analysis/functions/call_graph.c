#include "analysis/functions/call_graph.h"

#include "base/sort.h"
#include "merge/lookup.h"
#include "merge/tree_index.h"

typedef struct pc_call_graph_storage {
    pc_sparse_array functions, edges;
    PC_KEYS(pc_edge) keys;
    bool has_edges, is_for_viewers;
    const uint32_t *around; /* if set, only the edges of this frame are wanted */
    const uint32_t *joined; /* if set, the id under which each frame counts */
} storage;

/* A depth-first walk that knows which functions and edges are on the current stack. */
typedef struct {
    const pc_profile *profile;
    storage *graph;
    pc_tree tree;
    pc_value *self, *inclusive; /* by node */
    pc_value *counts;           /* by node, scaled; NULL to count paths */
    bool counts_are_calls;
    pc_value least_count;           /* so recursive ones add up too */
    bool *measured;                 /* by node: the metric has a value at or below it */
    uint32_t *edge_of;              /* by node: the edge that leads to it, or PC_NONE */
    pc_ids open_frames, open_edges; /* how often each is on the stack */
} walk;

void pc_call_graph_free(pc_call_graph *graph) {
    if (graph->storage) {
        pc_sparse_array_free(&graph->storage->functions);
        pc_sparse_array_free(&graph->storage->edges);
        PC_KEYS_FREE(graph->storage->keys);
        free(graph->storage);
    }
    *graph = (pc_call_graph){0};
}

static uint32_t edge_id(storage *graph, pc_edge edge) {
    return PC_INTERN(graph->keys, &edge);
}

static uint32_t function_id(const storage *graph, uint32_t frame) {
    return graph->joined ? graph->joined[frame] : frame;
}

static bool wants_edge(const storage *graph, pc_edge edge) {
    return graph->has_edges &&
           (!graph->around || edge.caller == *graph->around || edge.callee == *graph->around);
}

static bool add_stat(pc_sparse_array *column, uint32_t id, pc_stat stat, uint32_t metric) {
    if (metric == PC_CALLS)
        stat.self = stat.cumulative = stat.calls * PC_ONE;
    if (metric == PC_CALLS && !pc_stat_has_times(&stat))
        stat.primitive_calls = pc_stat_has_calls(&stat) ? stat.calls : -PC_UNKNOWN_CALLS;
    pc_stat *sum = PC_TOUCH(column, pc_stat, id);
    if (sum)
        pc_stat_add(sum, &stat);
    return sum;
}

static bool add_stats(storage *graph, const pc_profile *profile, uint32_t metric) {
    const pc_sparse_array *functions = &profile->values.functions;
    const pc_sparse_array *edges = &profile->values.edges;
    bool ok = true;
    for (size_t slot = 0; ok && slot < functions->len; slot++)
        ok = add_stat(&graph->functions, function_id(graph, functions->ids[slot]),
                      PC_CELLS(functions, pc_stat)[slot], metric);
    for (size_t slot = 0; ok && graph->has_edges && slot < edges->len; slot++)
        ok = add_stat(&graph->edges,
                      edge_id(graph, profile->dictionary.edges.items[edges->ids[slot]]),
                      PC_CELLS(edges, pc_stat)[slot], metric);
    return ok;
}

static bool visit(const walk *w, uint32_t node, pc_sparse_array *column, uint32_t id,
                  pc_ids *open) {
    if (id == PC_NONE || !PC_EXTEND(*open, (size_t)id + 1))
        return false;
    bool outermost = open->items[id]++ == 0;
    pc_value count =
        w->counts ? PC_MAX(pc_value_divide(w->counts[node], PC_ONE), w->least_count) : 1;
    pc_stat stat = {.calls = outermost || w->counts_are_calls ? count : 0,
                    .primitive_calls = outermost ? count : 0,
                    .self = w->self[node],
                    .cumulative = outermost ? w->inclusive[node] : 0};
    return add_stat(column, id, stat, PC_TIME);
}

static bool enter(walk *w, uint32_t node) {
    pc_node here = w->tree.nodes[node];
    w->edge_of[node] = PC_NONE;
    if (!w->graph->around &&
        !visit(w, node, &w->graph->functions, function_id(w->graph, here.frame), &w->open_frames))
        return false;
    if (here.parent == PC_ROOT)
        return true;
    pc_edge edge = {w->tree.nodes[here.parent].frame, here.frame};
    if (!wants_edge(w->graph, edge))
        return true;
    w->edge_of[node] = edge_id(w->graph, edge);
    return visit(w, node, &w->graph->edges, w->edge_of[node], &w->open_edges);
}

static bool walk_tree(walk *w) {
    uint32_t current = PC_ROOT;
    for (uint32_t node = PC_ROOT + 1; node < w->tree.len; node++) {
        if (!w->measured[node])
            continue;
        for (; current != w->tree.nodes[node].parent; current = w->tree.nodes[current].parent) {
            if (!w->graph->around)
                w->open_frames.items[function_id(w->graph, w->tree.nodes[current].frame)]--;
            if (w->edge_of[current] != PC_NONE)
                w->open_edges.items[w->edge_of[current]]--;
        }
        if (!enter(w, node))
            return false;
        current = node;
    }
    return true;
}

static bool find_counts(walk *w) {
    uint32_t samples = pc_profile_find_metric(w->profile, "samples:count");
    w->counts_are_calls = pc_values_tree(&w->profile->values, PC_CALLS)->len > 0;
    /* A tracer in a forked child is in calls that only its parent has counted. */
    bool is_traced = w->profile->values.traits & PC_TRACED_STATS && samples == PC_NONE;
    w->least_count = w->counts_are_calls && (is_traced || !w->graph->is_for_viewers) ? 0 : 1;
    if (w->counts_are_calls)
        w->counts = pc_tree_self(w->profile, PC_CALLS);
    else if (samples != PC_NONE)
        w->counts = pc_tree_inclusive(w->profile, samples);
    return w->counts || (!w->counts_are_calls && samples == PC_NONE);
}

static bool add_tree(storage *graph, const pc_profile *profile, uint32_t metric, pc_error *err) {
    size_t len = profile->dictionary.nodes.len;
    walk w = {.profile = profile,
              .graph = graph,
              .self = pc_tree_self(profile, metric),
              .inclusive = pc_tree_inclusive(profile, metric),
              .measured = PC_NEW_ARRAY(bool, len),
              .edge_of = PC_NEW_ARRAY(uint32_t, len)};
    bool ok = w.self && w.inclusive && w.measured && w.edge_of && find_counts(&w) &&
              pc_tree_init(&w.tree, profile, err) && PC_EXTEND(w.open_frames, 1) &&
              PC_EXTEND(w.open_edges, 1);
    const pc_sparse_array *values = pc_values_tree(&profile->values, metric);
    for (size_t slot = 0; ok && slot < values->len; slot++)
        for (uint32_t node = values->ids[slot]; node != PC_NONE && !w.measured[node];
             node = w.tree.nodes[node].parent)
            w.measured[node] = true;
    ok = ok && walk_tree(&w);
    pc_tree_free(&w.tree);
    free(w.self);
    free(w.inclusive);
    free(w.counts);
    free(w.measured);
    free(w.edge_of);
    free(w.open_frames.items);
    free(w.open_edges.items);
    return ok;
}

/* By callee, and then by caller. */
static bool order_edges(const storage *graph, pc_ids *ids, size_t frames) {
    uint32_t *key_of = PC_NEW_ARRAY(uint32_t, graph->keys.len);
    bool ok = key_of && PC_EXTEND(*ids, graph->edges.len);
    for (size_t slot = 0; ok && slot < ids->len; slot++)
        ids->items[slot] = graph->edges.ids[slot];
    for (int by_callee = 0; ok && by_callee < 2; by_callee++) {
        for (size_t id = 0; id < graph->keys.len; id++)
            key_of[id] = by_callee ? graph->keys.items[id].callee : graph->keys.items[id].caller;
        ok = pc_sort_by_key(ids, key_of, frames);
    }
    free(key_of);
    return ok;
}

static bool sort_edges(storage *graph, size_t frames) {
    pc_sparse_array *old = &graph->edges;
    pc_sparse_array sorted = {0};
    pc_ids ids = {0};
    bool ok = !old->len || order_edges(graph, &ids, frames);
    for (size_t i = 0; ok && i < ids.len; i++) {
        const pc_stat *stat = PC_FIND(old, pc_stat, ids.items[i]);
        ok = stat && add_stat(&sorted, ids.items[i], *stat, PC_TIME);
    }
    free(ids.items);
    pc_sparse_array_free(old);
    graph->edges = sorted;
    return ok;
}

/* Beside stats, a tree of zeros only gives intervals their call paths, and counts no calls. */
static bool has_time_in_tree(const pc_values *values) {
    const pc_sparse_array *tree = pc_values_tree(values, PC_TIME);
    if (!pc_values_lack_paths(values))
        return tree->len;
    for (size_t slot = 0; slot < tree->len; slot++)
        if (PC_CELLS(tree, pc_value)[slot])
            return true;
    return pc_values_tree(values, PC_CALLS)->len;
}

static bool init(pc_call_graph *graph, const pc_profile *profile, uint32_t metric, storage wanted,
                 pc_error *err) {
    *graph = (pc_call_graph){&profile->values.functions, &profile->values.edges,
                             profile->dictionary.edges.items, NULL};
    if (metric == PC_TIME && !has_time_in_tree(&profile->values) && !wanted.joined)
        return true;
    storage *own = graph->storage = calloc(1, sizeof *own);
    if (own)
        *own = wanted;
    if (!own || (metric < PC_FIXED_METRICS && !add_stats(own, profile, metric)) ||
        !add_tree(own, profile, metric, err) ||
        !pc_sparse_array_sort(&own->functions, sizeof(pc_stat)) ||
        !sort_edges(own, profile->dictionary.frames.len))
        return pc_fail_nomem(err);
    *graph = (pc_call_graph){&own->functions, &own->edges, own->keys.items, own};
    return true;
}

bool pc_call_graph_init(pc_call_graph *graph, const pc_profile *profile, uint32_t metric,
                        pc_error *err) {
    return init(graph, profile, metric, (storage){.has_edges = true}, err);
}

bool pc_call_graph_init_around(pc_call_graph *graph, const pc_profile *profile, uint32_t metric,
                               uint32_t frame, pc_error *err) {
    return init(graph, profile, metric, (storage){.has_edges = true, .around = &frame}, err);
}

bool pc_call_graph_init_joined(pc_call_graph *graph, const pc_profile *profile, uint32_t metric,
                               const uint32_t *joined, pc_error *err) {
    return init(graph, profile, metric, (storage){.joined = joined}, err);
}

bool pc_call_graph_init_for_viewers(pc_call_graph *graph, const pc_profile *profile,
                                    uint32_t metric, pc_error *err) {
    return init(graph, profile, metric, (storage){.has_edges = true, .is_for_viewers = true}, err);
}

bool pc_call_graph_init_functions(pc_call_graph *graph, const pc_profile *profile, uint32_t metric,
                                  pc_error *err) {
    return init(graph, profile, metric, (storage){0}, err);
}
