/* Along merge/transform/call_dag.h, callers first, each call gets a node under each node of its
 * caller. Paths too small to see join their neighbours, which bounds the tree. Each function's
 * exact values are divided among its nodes, and then fitted to the measured cumulative times. */
#include "merge/transform/estimate_tree.h"

#include "base/cancel.h"
#include "base/lower_bound.h"
#include "merge/annotations.h"
#include "merge/transform/call_dag.h"
#include "merge/transform/fit_tree.h"

/* A path is kept if it holds this much of the total, or more if that leaves too many. */
static const double smallest_path = 2e-5;
enum { USUAL_PLACES = 80000, MOST_PLACES = 320000 };
/* The tree is fitted to the functions whose cumulative time is at least this share of the total. */
static const double smallest_target = 0.005;

/* One of the paths to a vertex. */
typedef struct {
    uint32_t parent; /* a place, or PC_NONE */
    uint32_t call;
    double share;         /* of the call */
    double beneath_share; /* of the vertex */
    double preceding;     /* the sum of `beneath_share` over the vertex's earlier places */
    double self_share;    /* of the function */
    uint32_t node;
    uint32_t same_as; /* the place whose node it shares; usually itself */
} place;

/* What a search among a place's callers reads. It is kept apart so that it stays in the cache. */
typedef struct {
    uint32_t parent, frame;
    bool is_outermost; /* its function is not above it */
} caller_link;

/* What is left of a function, and the node that gets what rounding leaves. */
typedef struct {
    pc_stat left;
    uint32_t main_node;
    double main_share;
} leftover;

typedef struct {
    pc_profile *to;
    pc_remap remap;
    pc_call_dag dag;
    double total; /* of the stats' time */
    uint32_t frame_count;
    bool has_calls, is_over_budget;
    bool is_near_miss;       /* the last fit missed a few targets; many mean that they contradict */
    PC_VECTOR(place) places; /* by call, so that neighbours have the same nearest callers */
    pc_ids first_place;      /* by vertex, and one more */
} estimator;

/* The end of the shortest run of places from `first` that holds `share`, or else `end`. */
static uint32_t end_of_run(const estimator *e, uint32_t first, uint32_t end, double share) {
    double wanted = e->places.items[first].preceding + share;
    const place *later = e->places.items + first + 1;
    return first + 1 + (uint32_t)PC_LOWER_BOUND(end - first - 1, at, later[at].preceding < wanted);
}

/* Each run of the caller's places that is large enough to see gives the call one place. Its parent
 * is drawn by lot, the same every time, since always taking the first would skew the tree. */
static bool place_call(estimator *e, uint32_t id, double least) {
    const pc_call_dag_call *call = &e->dag.calls.items[id];
    if (call->caller == PC_NONE)
        return PC_PUSH(e->places, (place){PC_NONE, id, 1, call->beneath_share});
    double visible = least / PC_MAX(pc_call_dag_time(&e->dag, call), 1);
    uint32_t end = e->first_place.items[call->caller + 1];
    for (uint32_t first = e->first_place.items[call->caller], next; first < end; first = next) {
        next = end_of_run(e, first, end, visible);
        if (next > first + 1 && e->places.items[next - 1].beneath_share >= visible)
            next--; /* that one is large enough alone */
        double reached = next < end ? e->places.items[next].preceding : 1;
        double share = PC_MAX(reached - e->places.items[first].preceding, 0);
        double lot = pc_call_dag_lot(call->edge);
        uint32_t parent = end_of_run(e, first, next, lot * share) - 1;
        if (!PC_PUSH(e->places, (place){parent, id, share, share * call->beneath_share}))
            return false;
    }
    return true;
}

/* Stops early if there are `budget` more places than calls. */
static bool place_all(estimator *e, double least, size_t budget) {
    e->places.len = 0;
    for (size_t id = 0; id < e->dag.vertices.len; id++) {
        const pc_call_dag_vertex *vertex = &e->dag.vertices.items[id];
        for (uint32_t call = vertex->first_call; call < vertex->end_call; call++) {
            if (pc_is_cancelled(call) || !place_call(e, call, least))
                return false;
            e->is_over_budget = e->places.len - (call + 1) > budget;
            if (e->is_over_budget)
                return true;
        }
        uint32_t first = e->first_place.items[id];
        e->first_place.items[id + 1] = (uint32_t)e->places.len;
        for (size_t i = first + 1; i < e->places.len; i++)
            e->places.items[i].preceding =
                e->places.items[i - 1].preceding + e->places.items[i - 1].beneath_share;
    }
    return true;
}

/* Looks for the function among the callers. If it is there with no new function in between, the
 * path has only gone round a cycle once more, and the place is joined with that caller. */
static void find_repeat(estimator *e, caller_link *links, uint32_t id) {
    place *p = &e->places.items[id];
    const pc_call_dag_vertex *vertex = &e->dag.vertices.items[e->dag.calls.items[p->call].callee];
    p->same_as = id;
    if (p->parent != PC_NONE)
        p->parent = e->places.items[p->parent].same_as;
    links[id] = (caller_link){p->parent, vertex->frame, true};
    if (!vertex->is_copy || !vertex->cycle)
        return;
    enum { LONGEST_SEARCH = 250 }; /* so that a very long cycle takes no quadratic time */
    bool is_repeat = true;
    for (uint32_t at = p->parent, steps = 0; at != PC_NONE; at = links[at].parent) {
        bool is_found = links[at].frame == vertex->frame;
        if (is_found || steps++ == LONGEST_SEARCH) {
            links[id].is_outermost = false;
            p->same_as = is_found && is_repeat ? at : id;
            return;
        }
        is_repeat &= !links[at].is_outermost;
    }
}

/* Gives the place's function a target if it is large. `targets` has each frame's, plus one.
 * The groups are the frames, and after them the edges that have a measured self time. */
static bool add_fit_node(const estimator *e, const place *p, caller_link own, uint32_t *targets,
                         pc_fit_problem *problem) {
    const pc_call_dag_call *call = &e->dag.calls.items[p->call];
    double cumulative = (double)e->dag.vertices.items[call->callee].stat.cumulative / e->total;
    if (cumulative >= smallest_target && !targets[own.frame]) {
        if (!PC_PUSH(problem->targets, PC_MIN(cumulative, 1)))
            return false;
        targets[own.frame] = (uint32_t)problem->targets.len;
    }
    double self = pc_call_dag_self(&e->dag, call);
    bool is_measured = (double)call->stat.self >= 0.99 * self;
    pc_fit_node node = {.parent = p->parent,
                        .group = is_measured ? e->frame_count + call->edge : own.frame,
                        .target = own.is_outermost ? targets[own.frame] - 1 : PC_NONE,
                        .self = p->share * self / e->total};
    return PC_PUSH(problem->nodes, node);
}

/* Each edge keeps its self time if the targets allow that, and otherwise each function. */
static bool solve_fit(const estimator *e, const caller_link *links, pc_fit_problem *problem) {
    enum { PASSES_BY_EDGE = 40, PASSES_BY_FUNCTION = 160 };
    problem->most_passes = PASSES_BY_EDGE;
    problem->groups = e->frame_count + e->dag.calls.len;
    if (!pc_fit_tree(problem))
        return false;
    if (!problem->missed)
        return true;
    problem->most_passes = PASSES_BY_FUNCTION;
    problem->groups = e->frame_count;
    for (size_t i = 0; i < e->places.len; i++)
        problem->nodes.items[i].group = links[i].frame;
    return pc_fit_tree(problem);
}

/* Sets each place's `self_share`. */
static bool fit_places(estimator *e) {
    pc_fit_problem problem = {0};
    uint32_t *targets = PC_NEW_ARRAY(uint32_t, e->frame_count);
    caller_link *links = PC_NEW_ARRAY(caller_link, e->places.len);
    bool ok = targets && links && PC_RESERVE(problem.nodes, e->places.len);
    for (uint32_t i = 0; ok && i < e->places.len; i++) {
        find_repeat(e, links, i);
        ok = !pc_is_cancelled(i) &&
             add_fit_node(e, &e->places.items[i], links[i], targets, &problem);
    }
    ok = ok && solve_fit(e, links, &problem);
    for (size_t i = 0; ok && i < problem.nodes.len; i++) {
        place *p = &e->places.items[i];
        const pc_call_dag_call *call = &e->dag.calls.items[p->call];
        double self = (double)e->dag.vertices.items[call->callee].stat.self;
        p->self_share =
            self > 0 ? problem.nodes.items[i].self * e->total / self : p->share * call->self_share;
    }
    e->is_near_miss = problem.missed && problem.missed <= 3 + problem.targets.len / 10;
    free(targets);
    free(links);
    free(problem.nodes.items);
    free(problem.targets.items);
    return ok;
}

static bool add_self(estimator *e, uint32_t node, pc_value time, pc_value calls) {
    return pc_values_add_self(&e->to->values, PC_TIME, node, time) &&
           (!e->has_calls || pc_values_add_self(&e->to->values, PC_CALLS, node, calls * PC_ONE));
}

static bool add_node(estimator *e, place *p, pc_sparse_array *remainders) {
    const pc_call_dag_call *call = &e->dag.calls.items[p->call];
    const pc_call_dag_vertex *vertex = &e->dag.vertices.items[call->callee];
    pc_dictionary *dictionary = &e->to->dictionary;
    uint32_t parent = p->parent == PC_NONE ? PC_ROOT : e->places.items[p->parent].node;
    const place *same = &e->places.items[p->same_as];
    p->node = same != p ? same->node
                        : pc_dictionary_node(dictionary, parent, e->remap.frames[vertex->frame]);
    leftover *rest = PC_TOUCH(remainders, leftover, vertex->frame);
    if (!rest || p->node == PC_NONE)
        return false;
    if (rest->main_node == PC_ROOT)
        *rest = (leftover){vertex->stat, .main_share = -1};
    if (p->self_share > rest->main_share) {
        rest->main_share = p->self_share;
        rest->main_node = p->node;
    }
    pc_value time = pc_call_dag_part(vertex->stat.self, p->self_share);
    pc_value calls = (pc_value)((double)vertex->stat.calls * p->share * call->count_share + 1e-6);
    if (pc_value_abs(time) > pc_value_abs(rest->left.self))
        time = rest->left.self;
    calls = PC_MIN(calls, rest->left.calls);
    rest->left.self -= time;
    rest->left.calls -= calls;
    return add_self(e, p->node, time, calls);
}

/* Nodes from `first_new` on are all estimated and have no notes yet, so theirs need no look-up. */
static bool mark_nodes(estimator *e, uint32_t first_new) {
    pc_dictionary *dictionary = &e->to->dictionary;
    pc_values *values = &e->to->values;
    pc_note mark = {.name = pc_dictionary_string(dictionary, pc_bytes_of(PC_NOTE_ESTIMATED)),
                    .rule = PC_GREATEST};
    bool ok = mark.name != PC_NONE;
    for (size_t i = 0; ok && i < e->places.len; i++) {
        mark.node = e->places.items[i].node;
        if (mark.node < first_new)
            ok = pc_values_add_note(values, dictionary, pc_dictionary_note(dictionary, mark),
                                    PC_ONE);
    }
    size_t count = dictionary->notes.len + dictionary->nodes.len - first_new;
    ok = ok && PC_RESERVE(dictionary->notes, count) &&
         pc_sparse_array_reserve(&values->notes, count, count, sizeof(pc_value));
    for (mark.node = first_new; ok && mark.node < dictionary->nodes.len; mark.node++)
        ok = pc_column_add(&values->notes, (uint32_t)dictionary->notes.len, PC_ONE) &&
             PC_PUSH(dictionary->notes, mark);
    return ok;
}

/* Growing step by step would touch twice the memory. */
static bool reserve_nodes(estimator *e) {
    pc_dictionary *dictionary = &e->to->dictionary;
    size_t count = dictionary->nodes.len + e->places.len;
    return PC_RESERVE(dictionary->nodes, count) &&
           pc_hash_index_reserve(&dictionary->nodes.index, count) &&
           pc_values_reserve_tree(&e->to->values, PC_TIME, count, count) &&
           pc_values_reserve_tree(&e->to->values, PC_CALLS, e->has_calls ? count : 0, count);
}

static bool add_nodes(estimator *e) {
    uint32_t first_new = (uint32_t)e->to->dictionary.nodes.len;
    pc_sparse_array remainders = {0};
    bool ok = reserve_nodes(e);
    for (size_t i = 0; ok && i < e->places.len; i++)
        ok = !pc_is_cancelled(i) && add_node(e, &e->places.items[i], &remainders);
    for (size_t slot = 0; ok && slot < remainders.len; slot++) {
        const leftover *rest = &PC_CELLS(&remainders, leftover)[slot];
        ok = add_self(e, rest->main_node, rest->left.self, rest->left.calls);
    }
    pc_sparse_array_free(&remainders);
    return ok && mark_nodes(e, first_new);
}

/* The time of the smallest path with which the tree gets about `count` places, besides one for each
 * call. A call has at most two places for each such time, and usually one. */
static double least_for(const estimator *e, double count) {
    double time = 0;
    for (size_t id = 0; id < e->dag.calls.len; id++)
        time += pc_call_dag_time(&e->dag, &e->dag.calls.items[id]);
    return PC_MAX(time / count, smallest_path * e->total);
}

/* Tries trees of up to three sizes. Most graphs have few paths, and keep all that can be seen. One
 * with many gets a small tree, and a larger one only if the small one just fails to fit. */
static bool place_and_fit(estimator *e) {
    if (!place_all(e, smallest_path * e->total, USUAL_PLACES))
        return false;
    if (!e->is_over_budget)
        return fit_places(e);
    if (!place_all(e, least_for(e, USUAL_PLACES), SIZE_MAX) || !fit_places(e))
        return false;
    if (!e->is_near_miss)
        return true;
    return place_all(e, least_for(e, MOST_PLACES), SIZE_MAX) && fit_places(e);
}

static bool add_estimate(estimator *e, const pc_profile *profile) {
    const pc_values stats = {.functions = profile->values.functions};
    e->total = (double)PC_MAX(pc_values_total(&stats, PC_TIME), 1);
    e->frame_count = (uint32_t)profile->dictionary.frames.len;
    if (!pc_call_dag_init(&e->dag, &profile->dictionary, &profile->values))
        return false;
    if (!PC_EXTEND(e->first_place, e->dag.vertices.len + 1))
        return false;
    return place_and_fit(e) && add_nodes(e);
}

/* Sampled nodes that estimated ones fell on no longer have the values that their spread is of. */
static void drop_node_spreads(pc_spreads *spreads) {
    for (size_t metric = 0; metric < PC_MIN(spreads->metrics.len, PC_FIXED_METRICS); metric++)
        pc_sparse_array_free(&spreads->metrics.items[metric].of[PC_BY_NODE]);
}

/* Takes a function's negative self time from its nodes, each by its share. `holdings` has, by
 * frame, the self time of its nodes. */
static void take_from_nodes(estimator *e, const pc_profile *profile, pc_sparse_array *stats,
                            pc_sparse_array *holdings) {
    const pc_sparse_array *tree = pc_values_tree(&profile->values, PC_TIME);
    for (size_t slot = 0; slot < tree->len; slot++) {
        uint32_t node = tree->ids[slot];
        uint32_t frame = profile->dictionary.nodes.items[node].frame;
        pc_stat *stat = node == PC_ROOT ? NULL : PC_FIND(stats, pc_stat, frame);
        pc_value *left = stat ? PC_FIND(holdings, pc_value, frame) : NULL;
        pc_value self = PC_CELLS(tree, pc_value)[slot];
        pc_value *copy =
            PC_FIND(&e->to->values.trees.items[PC_TIME], pc_value, e->remap.nodes[node]);
        if (!left || !copy || stat->self >= 0 || self <= 0 || *left < self)
            continue;
        pc_value share = self == *left
                             ? -stat->self
                             : pc_call_dag_part(-stat->self, (double)self / (double)*left);
        share = PC_MIN(share, self);
        *copy -= share;
        stat->self += share;
        *left -= self;
    }
}

/* Among other stats, those that correct the tree are estimated too. Their negative part is settled
 * with the tree first, so that no node is negative. */
static bool add_estimate_of_corrected(estimator *e, const pc_profile *profile) {
    const pc_values stats = {.functions = profile->values.functions};
    const pc_sparse_array *tree = pc_values_tree(&profile->values, PC_TIME);
    pc_values settled = {0};
    pc_sparse_array holdings = {0};
    bool ok = pc_values_add(&settled, &profile->dictionary, &stats, NULL);
    for (size_t slot = 0; ok && slot < tree->len; slot++)
        if (tree->ids[slot] != PC_ROOT)
            ok = pc_column_add(&holdings, profile->dictionary.nodes.items[tree->ids[slot]].frame,
                               PC_CELLS(tree, pc_value)[slot]);
    if (ok)
        take_from_nodes(e, profile, &settled.functions, &holdings);
    pc_profile view = *profile; /* it owns nothing */
    view.values.functions = settled.functions;
    ok = ok && add_estimate(e, &view);
    pc_sparse_array_free(&holdings);
    pc_values_free(&settled);
    return ok;
}

static bool copy_without_stats(estimator *e, const pc_profile *profile, pc_error *err) {
    pc_profile without_stats = *profile; /* a view; it owns nothing */
    without_stats.values.functions = without_stats.values.edges = (pc_sparse_array){0};
    if (!pc_remap_import(&e->remap, &e->to->dictionary, &profile->dictionary, NULL))
        return pc_fail_nomem(err);
    return pc_profile_add_mapped(e->to, &without_stats, &e->remap, err);
}

/* False if memory ran out. */
static bool add_stats_as_tree(estimator *e, const pc_profile *profile) {
    if (!pc_values_lack_paths(&profile->values)) { /* the stats only correct the tree */
        const pc_values stats = {.functions = profile->values.functions};
        return pc_values_add_self(&e->to->values, PC_CALLS, PC_ROOT,
                                  pc_values_total(&stats, PC_CALLS));
    }
    e->to->values.traits |= PC_ESTIMATED;
    drop_node_spreads(&e->to->spreads);
    if (profile->values.traits & PC_CORRECTING_STATS)
        return add_estimate_of_corrected(e, profile);
    return add_estimate(e, profile);
}

static bool estimate_tree(pc_profile *estimated, const pc_profile *profile, pc_error *err) {
    if (!pc_profile_init(estimated, err))
        return false;
    estimator e = {.to = estimated, .has_calls = pc_values_have_stats(&profile->values, PC_CALLS)};
    bool ok = copy_without_stats(&e, profile, err) &&
              (add_stats_as_tree(&e, profile) || pc_fail_nomem(err));
    pc_remap_free(&e.remap);
    pc_call_dag_free(&e.dag);
    free(e.first_place.items);
    free(e.places.items);
    return ok && pc_profile_canonicalize(estimated, err);
}

const pc_profile *pc_profile_as_tree(const pc_profile *profile, pc_profile *storage,
                                     pc_error *err) {
    *storage = (pc_profile){0};
    if (!profile->values.functions.len)
        return profile;
    return estimate_tree(storage, profile, err) ? storage : NULL;
}
