/* Applies --hide to a call graph. A hidden function's ancestors, the nearest visible functions
 * above it, inherit its calls in proportion to the time that they spend in it. */
#include "base/cancel.h"
#include "merge/transform/call_dag.h"
#include "merge/transform/filter_graph.h"

/* The smallest ancestors beyond this many leave their shares to the others, which bounds the edges.
 */
enum { ANCESTORS_MAX = 64 };

typedef struct {
    uint32_t vertex; /* PC_NONE for what no visible function is above */
    double share;
} ancestor;

typedef PC_VECTOR(ancestor) ancestor_list;

typedef struct {
    pc_dictionary *dictionary;
    const uint8_t *matches;
    pc_call_dag dag;
    ancestor_list ancestors, gathered;
    uint32_t *first_ancestor; /* by vertex, and one more. A visible vertex is its own ancestor. */
    pc_value *inherited;      /* by vertex: self time */
    pc_sparse_array given; /* pc_value by hidden frame: how much of its self time has been given */
    pc_values *passed;
} hide_filter;

static uint32_t frame_of(const hide_filter *h, uint32_t vertex) {
    return h->dag.vertices.items[vertex].frame;
}

static bool is_hidden(const hide_filter *h, uint32_t vertex) {
    return h->matches[frame_of(h, vertex)] & PC_HIDDEN;
}

static const ancestor *ancestors_of(const hide_filter *h, uint32_t vertex, size_t *count) {
    static const ancestor outside = {PC_NONE, 1};
    *count = vertex == PC_NONE ? 1 : h->first_ancestor[vertex + 1] - h->first_ancestor[vertex];
    return vertex == PC_NONE ? &outside : h->ancestors.items + h->first_ancestor[vertex];
}

static int compare_vertices(const void *left, const void *right) {
    const ancestor *a = left;
    const ancestor *b = right;
    return a->vertex != b->vertex ? PC_ORDER(a->vertex, b->vertex) : PC_ORDER(a->share, b->share);
}

static int compare_shares(const void *left, const void *right) {
    const ancestor *a = left;
    const ancestor *b = right;
    return a->share != b->share ? PC_ORDER(b->share, a->share) : PC_ORDER(a->vertex, b->vertex);
}

static bool keep_gathered(hide_filter *h) {
    ancestor_list *gathered = &h->gathered;
    PC_SORT(*gathered, compare_vertices);
    size_t len = 0;
    for (size_t i = 0; i < gathered->len; i++)
        if (len && gathered->items[len - 1].vertex == gathered->items[i].vertex)
            gathered->items[len - 1].share += gathered->items[i].share;
        else
            gathered->items[len++] = gathered->items[i];
    gathered->len = len;
    PC_SORT(*gathered, compare_shares);
    len = PC_MIN(len, ANCESTORS_MAX);
    double sum = 0;
    for (size_t i = 0; i < len; i++)
        sum += gathered->items[i].share;
    for (size_t i = 0; i < len; i++)
        if (!PC_PUSH(h->ancestors, (ancestor){gathered->items[i].vertex,
                                              sum > 0 ? gathered->items[i].share / sum : i == 0}))
            return false;
    return true;
}

static bool give_to_ancestors(hide_filter *h, const pc_call_dag_vertex *vertex) {
    pc_value *given = PC_TOUCH(&h->given, pc_value, vertex->frame);
    if (!given)
        return false;
    uint32_t last = PC_NONE;
    h->gathered.len = 0;
    for (uint32_t at = vertex->first_call; at < vertex->end_call; at++) {
        const pc_call_dag_call *call = &h->dag.calls.items[at];
        size_t count;
        const ancestor *ancestors = ancestors_of(h, call->caller, &count);
        if (count > 1 || vertex->is_copy ||
            (!(h->passed->traits & PC_TIMED_EDGES) && at > vertex->first_call))
            h->passed->traits |= PC_ESTIMATED;
        for (size_t i = 0; i < count; i++) {
            pc_value time =
                pc_call_dag_part(vertex->stat.self, call->self_share * ancestors[i].share);
            *given += time;
            if (ancestors[i].vertex != PC_NONE) {
                h->inherited[ancestors[i].vertex] += time;
                last = last == PC_NONE || h->inherited[last] < time ? ancestors[i].vertex : last;
            }
            if (!PC_PUSH(h->gathered,
                         (ancestor){ancestors[i].vertex, ancestors[i].share * call->beneath_share}))
                return false;
        }
    }
    /* Once all but the rounding has been given, that goes too, so that the total stays exact. */
    pc_value rest = vertex->stat.self - *given;
    if (last != PC_NONE && pc_value_abs(rest) <= pc_value_abs(vertex->stat.self) / PC_ONE + 1000) {
        h->inherited[last] += rest;
        *given += rest;
    }
    return keep_gathered(h);
}

static bool find_ancestors(hide_filter *h) {
    for (uint32_t id = 0; id < h->dag.vertices.len; id++) {
        if (pc_is_cancelled(id) ||
            !(is_hidden(h, id) ? give_to_ancestors(h, &h->dag.vertices.items[id])
                               : PC_PUSH(h->ancestors, (ancestor){id, 1})))
            return false;
        h->first_ancestor[id + 1] = (uint32_t)h->ancestors.len;
    }
    return true;
}

static bool add_edges(hide_filter *h, const pc_call_dag_call *call) {
    if (is_hidden(h, call->callee))
        return true;
    pc_stat whole = call->stat;
    if (h->passed->traits & PC_TIMED_EDGES)
        whole.self =
            PC_MIN(whole.self + pc_call_dag_part(h->inherited[call->callee], call->beneath_share),
                   PC_MAX(whole.cumulative, whole.self));
    size_t count;
    const ancestor *ancestors = ancestors_of(h, call->caller, &count);
    h->passed->traits |= count > 1 ? PC_ESTIMATED : 0;
    for (size_t i = 0; i < count; i++) {
        if (ancestors[i].vertex == PC_NONE)
            continue;
        double share = ancestors[i].share;
        pc_stat stat = {
            pc_call_dag_count(whole.calls, share), pc_call_dag_count(whole.primitive_calls, share),
            pc_call_dag_part(whole.self, share), pc_call_dag_part(whole.cumulative, share)};
        uint32_t edge = pc_dictionary_edge(h->dictionary, frame_of(h, ancestors[i].vertex),
                                           frame_of(h, call->callee));
        if (edge == PC_NONE || !pc_stats_add(&h->passed->edges, edge, &stat))
            return false;
    }
    return true;
}

static bool add_visible(hide_filter *h, const pc_sparse_array *functions) {
    bool ok = true;
    for (uint32_t id = 0; ok && id < h->dag.vertices.len; id++) {
        const pc_call_dag_vertex *vertex = &h->dag.vertices.items[id];
        pc_stat stat = vertex->is_copy ? (pc_stat){0} : vertex->stat;
        stat.self += h->inherited[id];
        if (!is_hidden(h, id) && (stat.self || PC_FIND(functions, pc_stat, vertex->frame)))
            ok = pc_stats_add(&h->passed->functions, vertex->frame, &stat);
    }
    for (size_t i = 0; ok && i < h->dag.calls.len; i++)
        ok = !pc_is_cancelled(i) && add_edges(h, &h->dag.calls.items[i]);
    for (size_t i = 0; ok && i < h->dag.recursive.len; i++)
        ok = add_edges(h, &h->dag.recursive.items[i]);
    return ok;
}

static bool hide(hide_filter *h, const pc_sparse_array *functions) {
    h->first_ancestor = PC_NEW_ARRAY(uint32_t, h->dag.vertices.len + 1);
    h->inherited = PC_NEW_ARRAY(pc_value, h->dag.vertices.len);
    if (!h->first_ancestor || !h->inherited)
        return false;
    return find_ancestors(h) && add_visible(h, functions);
}

bool pc_stats_hide(pc_dictionary *dictionary, const uint8_t *matches, const pc_values *values,
                   pc_values *passed) {
    hide_filter h = {dictionary, matches, .passed = passed};
    passed->traits |= values->traits;
    bool ok = pc_call_dag_init(&h.dag, dictionary, values) && hide(&h, &values->functions);
    pc_call_dag_free(&h.dag);
    pc_sparse_array_free(&h.given);
    free(h.ancestors.items);
    free(h.gathered.items);
    free(h.first_ancestor);
    free(h.inherited);
    return ok;
}
