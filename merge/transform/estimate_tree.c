/* Along merge/transform/call_dag.h, callers first, each call gets a node under each node of its
 * caller. Paths too small to see join their neighbours, which bounds the tree. Each function's
 * exact values are then divided among its nodes. */
#include "merge/transform/estimate_tree.h"

#include "base/lower_bound.h"
#include "merge/annotations.h"
#include "merge/transform/call_dag.h"

/* A path is kept if it holds this much of the total, or more if that leaves too many. */
static const double smallest_path = 2e-5;
enum { PATH_BUDGET = 200000 };

/* One of the paths to a vertex. */
typedef struct {
    uint32_t parent; /* a place, or PC_NONE */
    uint32_t call;
    double share;         /* of the call */
    double beneath_share; /* of the vertex */
    double preceding;     /* the sum of that over the vertex's larger places */
    uint32_t node;
} place;

/* What is left of a function, and the node that gets what rounding leaves. */
typedef struct {
    pc_stat left;
    uint32_t main_node;
    double main_share;
} leftover;

typedef struct {
    pc_profile *to;
    const pc_remap *remap;
    pc_call_dag flow;
    PC_VECTOR(place) places; /* by vertex, the largest first */
    pc_ids first_place;      /* by vertex, and one more */
} estimator;

static int compare_places(const void *left, const void *right) {
    const place *a = left;
    const place *b = right;
    int order = PC_ORDER(b->beneath_share, a->beneath_share);
    return order ? order : PC_ORDER(a->parent, b->parent);
}

/* The end of the shortest run of places from `first` that holds `share`, or else `end`. */
static uint32_t end_of_run(const estimator *e, uint32_t first, uint32_t end, double share) {
    double wanted = e->places.items[first].preceding + share;
    const place *later = e->places.items + first + 1;
    return first + 1 + (uint32_t)PC_LOWER_BOUND(end - first - 1, at, later[at].preceding < wanted);
}

/* Each run of the caller's places that is large enough to see gives the call one place. Its parent
 * is drawn by lot, the same every time, since always taking the first would skew the tree. */
static bool place_call(estimator *e, uint32_t id, double least) {
    const pc_call_dag_call *call = &e->flow.calls.items[id];
    if (call->caller == PC_NONE)
        return PC_PUSH(e->places, (place){PC_NONE, id, 1, call->beneath_share});
    double visible = least / PC_MAX(pc_call_dag_time(&e->flow, call), 1);
    uint32_t end = e->first_place.items[call->caller + 1];
    for (uint32_t first = e->first_place.items[call->caller], next; first < end; first = next) {
        next = end_of_run(e, first, end, visible);
        double reached = next < end ? e->places.items[next].preceding : 1;
        double share = PC_MAX(reached - e->places.items[first].preceding, 0);
        double lot = pc_hash_key((uint32_t[]){first, id}, 8) / (double)UINT32_MAX;
        uint32_t parent = end_of_run(e, first, next, lot * share) - 1;
        if (!PC_PUSH(e->places, (place){parent, id, share, share * call->beneath_share}))
            return false;
    }
    return true;
}

static bool is_over_budget(const estimator *e) {
    return e->places.len > e->flow.calls.len + PATH_BUDGET;
}

/* Stops early if the budget is spent. */
static bool place_all(estimator *e, double least) {
    e->places.len = 0;
    for (size_t id = 0; id < e->flow.vertices.len; id++) {
        const pc_call_dag_vertex *vertex = &e->flow.vertices.items[id];
        for (uint32_t call = vertex->first_call; call < vertex->end_call; call++) {
            if (!place_call(e, call, least))
                return false;
            if (is_over_budget(e))
                return true;
        }
        uint32_t first = e->first_place.items[id];
        e->first_place.items[id + 1] = (uint32_t)e->places.len;
        if (e->places.len > first + 1)
            qsort(e->places.items + first, e->places.len - first, sizeof(place), compare_places);
        for (size_t i = first + 1; i < e->places.len; i++)
            e->places.items[i].preceding =
                e->places.items[i - 1].preceding + e->places.items[i - 1].beneath_share;
    }
    return true;
}

static bool add_self(estimator *e, uint32_t node, pc_value time, pc_value calls) {
    return pc_values_add_self(&e->to->values, PC_TIME, node, time) &&
           pc_values_add_self(&e->to->values, PC_CALLS, node, calls * PC_ONE);
}

static bool add_node(estimator *e, place *p, pc_note mark, pc_sparse_array *remainders) {
    const pc_call_dag_call *call = &e->flow.calls.items[p->call];
    const pc_call_dag_vertex *vertex = &e->flow.vertices.items[call->callee];
    pc_dictionary *dictionary = &e->to->dictionary;
    uint32_t parent = p->parent == PC_NONE ? PC_ROOT : e->places.items[p->parent].node;
    p->node = mark.node = pc_dictionary_node(dictionary, parent, e->remap->frames[vertex->frame]);
    leftover *rest = PC_TOUCH(remainders, leftover, vertex->frame);
    if (!rest || p->node == PC_NONE)
        return false;
    if (rest->main_node == PC_ROOT)
        *rest = (leftover){vertex->stat, .main_share = -1};
    if (p->share * call->self_share > rest->main_share) {
        rest->main_share = p->share * call->self_share;
        rest->main_node = p->node;
    }
    pc_value time = pc_call_dag_part(vertex->stat.self, p->share * call->self_share);
    pc_value calls = (pc_value)((double)vertex->stat.calls * p->share * call->count_share + 1e-6);
    if (pc_value_abs(time) > pc_value_abs(rest->left.self))
        time = rest->left.self;
    calls = PC_MIN(calls, rest->left.calls);
    rest->left.self -= time;
    rest->left.calls -= calls;
    return add_self(e, p->node, time, calls) &&
           pc_values_add_note(&e->to->values, dictionary, pc_dictionary_note(dictionary, mark),
                              PC_ONE);
}

static bool add_nodes(estimator *e) {
    pc_note mark = {.name =
                        pc_dictionary_string(&e->to->dictionary, pc_bytes_of(PC_NOTE_ESTIMATED)),
                    .rule = PC_GREATEST};
    pc_sparse_array remainders = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < e->places.len; i++)
        ok = add_node(e, &e->places.items[i], mark, &remainders);
    for (size_t slot = 0; ok && slot < remainders.len; slot++) {
        const leftover *rest = &PC_CELLS(&remainders, leftover)[slot];
        ok = add_self(e, rest->main_node, rest->left.self, rest->left.calls);
    }
    pc_sparse_array_free(&remainders);
    return ok;
}

static bool add_estimate(estimator *e, const pc_profile *profile) {
    if (!pc_call_dag_init(&e->flow, &profile->dictionary, &profile->values) ||
        !PC_EXTEND(e->first_place, e->flow.vertices.len + 1))
        return false;
    double least = smallest_path * (double)PC_MAX(pc_values_total(&profile->values, PC_TIME), 1);
    while (place_all(e, least)) {
        if (!is_over_budget(e))
            return add_nodes(e);
        least *= 4;
    }
    return false;
}

/* Sampled nodes that estimated ones fell on no longer have the values that their spread is of. */
static void drop_node_spreads(pc_spreads *spreads) {
    for (size_t metric = 0; metric < PC_MIN(spreads->metrics.len, PC_FIXED_METRICS); metric++)
        pc_sparse_array_free(&spreads->metrics.items[metric].of[PC_BY_NODE]);
}

static bool estimate_tree(pc_profile *estimated, const pc_profile *profile, pc_error *err) {
    pc_profile without_stats = *profile; /* a view; it owns nothing */
    without_stats.values.functions = without_stats.values.edges = (pc_sparse_array){0};
    pc_remap remap = {0};
    estimator e = {.to = estimated, .remap = &remap};
    bool ok = pc_profile_init(estimated, err) &&
              pc_remap_import(&remap, &estimated->dictionary, &profile->dictionary, NULL) &&
              pc_profile_add_mapped(estimated, &without_stats, &remap) &&
              (!profile->values.functions.len || add_estimate(&e, profile));
    if (ok && profile->values.functions.len) {
        estimated->values.traits |= PC_ESTIMATED;
        drop_node_spreads(&estimated->spreads);
    }
    pc_remap_free(&remap);
    pc_call_dag_free(&e.flow);
    free(e.first_place.items);
    free(e.places.items);
    return (ok || pc_fail_nomem(err)) && pc_profile_canonicalize(estimated, err);
}

const pc_profile *pc_profile_as_tree(const pc_profile *profile, pc_profile *storage,
                                     pc_error *err) {
    *storage = (pc_profile){0};
    if (!profile->values.functions.len)
        return profile;
    return estimate_tree(storage, profile, err) ? storage : NULL;
}
