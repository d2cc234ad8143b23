#include "analysis/functions/callers_callees.h"

#include "base/cancel.h"
#include "base/lower_bound.h"
#include "base/sort.h"

typedef struct {
    pc_stat stat;
    uint32_t counted_until; /* nodes below this id lie beneath one that was counted */
} descendant;

static bool index_edges(pc_callers_callees *r) {
    const pc_call_graph *graph = &r->functions->graph;
    r->subject = PC_NEW_ARRAY(uint32_t, graph->edges->len);
    if (!r->subject || !PC_EXTEND(r->slots, graph->edges->len))
        return false;
    for (uint32_t slot = 0; slot < graph->edges->len; slot++) {
        pc_edge edge = graph->keys[graph->edges->ids[slot]];
        r->subject[slot] = r->relation == PC_CALLERS ? edge.callee : edge.caller;
        r->slots.items[slot] = slot;
    }
    return pc_sort_by_key(&r->slots, r->subject, r->functions->profile->dictionary.frames.len);
}

static bool index_nodes(pc_callers_callees *r) {
    const pc_dictionary *dictionary = &r->functions->profile->dictionary;
    r->subject = PC_NEW_ARRAY(uint32_t, dictionary->nodes.len);
    bool ok = r->subject;
    for (uint32_t node = PC_ROOT + 1; ok && node < dictionary->nodes.len; node++) {
        r->subject[node] = dictionary->nodes.items[node].frame;
        ok = PC_PUSH(r->slots, node);
    }
    return ok && pc_sort_by_key(&r->slots, r->subject, dictionary->frames.len);
}

bool pc_callers_callees_init(pc_callers_callees *search, const pc_function_table *functions,
                             pc_relation relation, pc_error *err) {
    *search = (pc_callers_callees){.functions = functions, .relation = relation};
    if (relation != PC_BENEATH)
        return index_edges(search) || pc_fail_nomem(err);
    search->self = pc_tree_self(functions->profile, functions->metric);
    search->inclusive = pc_tree_inclusive(functions->profile, functions->metric);
    return search->self && search->inclusive && index_nodes(search)
               ? pc_tree_init(&search->tree, functions->profile, err)
               : pc_fail_nomem(err);
}

void pc_callers_callees_free(pc_callers_callees *search) {
    free(search->found.items);
    free(search->slots.items);
    free(search->subject);
    pc_tree_free(&search->tree);
    free(search->self);
    free(search->inclusive);
    pc_sparse_array_free(&search->sums);
    *search = (pc_callers_callees){0};
}

static size_t first_slot(const pc_callers_callees *r, uint32_t frame) {
    return PC_LOWER_BOUND(r->slots.len, i, r->subject[r->slots.items[i]] < frame);
}

static bool find_edges(pc_callers_callees *r, uint32_t frame) {
    const pc_call_graph *graph = &r->functions->graph;
    for (size_t at = first_slot(r, frame), end = first_slot(r, frame + 1); at < end; at++) {
        uint32_t slot = r->slots.items[at];
        pc_edge edge = graph->keys[graph->edges->ids[slot]];
        if (!PC_PUSH(r->found, (pc_function){r->relation == PC_CALLERS ? edge.caller : edge.callee,
                                             &PC_CELLS(graph->edges, pc_stat)[slot]}))
            return false;
    }
    return true;
}

static bool add_descendant(pc_callers_callees *r, uint32_t node) {
    if (!r->inclusive[node] && !r->self[node])
        return true;
    descendant *sum = PC_TOUCH(&r->sums, descendant, r->tree.nodes[node].frame);
    if (!sum)
        return false;
    sum->stat.self += r->self[node];
    if (node >= sum->counted_until) {
        sum->stat.cumulative += r->inclusive[node];
        sum->counted_until = r->tree.end[node];
    }
    return true;
}

static bool find_beneath(pc_callers_callees *r, uint32_t frame) {
    pc_sparse_array_clear(&r->sums);
    bool ok = true;
    uint32_t inside_until = 0;
    for (size_t at = first_slot(r, frame), end = first_slot(r, frame + 1); ok && at < end; at++) {
        uint32_t top = r->slots.items[at];
        if (top < inside_until)
            continue;
        inside_until = r->tree.end[top];
        for (uint32_t node = top + 1; ok && node < inside_until; node++)
            ok = add_descendant(r, node);
    }
    ok = ok && pc_sparse_array_sort(&r->sums, sizeof(descendant));
    for (size_t slot = 0; ok && slot < r->sums.len; slot++)
        ok = PC_PUSH(r->found,
                     (pc_function){r->sums.ids[slot], &PC_CELLS(&r->sums, descendant)[slot].stat});
    return ok;
}

bool pc_callers_callees_find(pc_callers_callees *search, uint32_t frame, pc_error *err) {
    search->found.len = 0;
    if (!pc_may_continue(err)) /* a report may ask this of every function */
        return false;
    return (search->relation == PC_BENEATH ? find_beneath : find_edges)(search, frame) ||
           pc_fail_nomem(err);
}

static int heaviest_first(const void *left, const void *right) {
    const pc_function *a = left;
    const pc_function *b = right;
    int order = PC_ORDER(b->stat->cumulative, a->stat->cumulative);
    if (!order)
        order = PC_ORDER(b->stat->calls, a->stat->calls);
    return order ? order : PC_ORDER(a->frame, b->frame);
}

void pc_callers_callees_sort(pc_callers_callees *search) {
    PC_SORT(search->found, heaviest_first);
}
