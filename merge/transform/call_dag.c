#include "merge/transform/call_dag_toposort.h"

void pc_call_dag_free(pc_call_dag *flow) {
    free(flow->vertices.items);
    free(flow->calls.items);
    free(flow->recursive.items);
    *flow = (pc_call_dag){0};
}

static int compare_calls(const void *left, const void *right) {
    const pc_call_dag_call *a = left;
    const pc_call_dag_call *b = right;
    return a->callee != b->callee ? PC_ORDER(a->callee, b->callee) : PC_ORDER(a->caller, b->caller);
}

static void group_calls(pc_call_dag *flow) {
    PC_SORT(flow->calls, compare_calls);
    for (uint32_t id = 0, at = 0; id < flow->vertices.len; id++) {
        flow->vertices.items[id].first_call = at;
        while (at < flow->calls.len && flow->calls.items[at].callee == id)
            at++;
        flow->vertices.items[id].end_call = at;
    }
}

static double count_of(const pc_call_dag_call *call) {
    return (double)PC_MAX(call->stat.calls, 1);
}

/* The count breaks ties, and is all that some edges have. */
static double weight_beneath(const pc_call_dag_call *call) {
    return (double)PC_MAX(call->stat.cumulative - call->stat.self, 0) + count_of(call);
}

/* `vertices` are the one or two of a function. What its recursive calls measured lies beneath its
 * other calls, and is shared out like the rest of the time there. */
static void share_function(pc_call_dag *flow, pc_call_dag_vertex *const *vertices, size_t count) {
    double self = 0;
    double calls = 0;
    double beneath[2] = {0};
    for (size_t i = 0; i < count; i++)
        for (uint32_t at = vertices[i]->first_call; at < vertices[i]->end_call; at++) {
            self += (double)PC_MAX(flow->calls.items[at].stat.self, 0);
            calls += count_of(&flow->calls.items[at]);
            beneath[i] += weight_beneath(&flow->calls.items[at]);
        }
    double all_self = PC_MAX(PC_MAX((double)vertices[0]->stat.self, self), 1);
    double all_calls = PC_MAX((double)vertices[0]->stat.calls, calls);
    for (size_t i = 0; i < count; i++)
        for (uint32_t at = vertices[i]->first_call; at < vertices[i]->end_call; at++) {
            pc_call_dag_call *call = &flow->calls.items[at];
            double nested = weight_beneath(call) / (beneath[0] + beneath[1]);
            call->beneath_share = weight_beneath(call) / beneath[i];
            call->self_share =
                ((double)PC_MAX(call->stat.self, 0) + (all_self - self) * nested) / all_self;
            call->count_share = (count_of(call) + (all_calls - calls) * nested) / all_calls;
        }
}

static void sum_beneath(pc_call_dag *flow) {
    for (size_t id = 0; id < flow->vertices.len; id++)
        flow->vertices.items[id].beneath = 0;
    for (size_t i = flow->calls.len; i-- > 0;) {
        const pc_call_dag_call *call = &flow->calls.items[i];
        if (call->caller != PC_NONE)
            flow->vertices.items[call->caller].beneath += pc_call_dag_time(flow, call);
    }
}

bool pc_call_dag_init(pc_call_dag *flow, const pc_dictionary *dictionary, const pc_values *values) {
    *flow = (pc_call_dag){0};
    if (!pc_call_dag_toposort(flow, dictionary, values))
        return false;
    group_calls(flow);
    for (size_t id = 0; id < flow->vertices.len; id++) {
        pc_call_dag_vertex *both[2] = {&flow->vertices.items[id]};
        if (both[0]->inner)
            both[1] = &flow->vertices.items[both[0]->inner];
        if (!both[0]->is_inner)
            share_function(flow, both, both[1] ? 2 : 1);
    }
    sum_beneath(flow);
    PC_SORT(flow->recursive, compare_calls);
    if (!pc_call_dag_unroll(flow))
        return false;
    group_calls(flow);
    sum_beneath(flow);
    return true;
}
