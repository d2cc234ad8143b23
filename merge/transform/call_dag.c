#include "merge/transform/call_dag.h"

void pc_call_dag_free(pc_call_dag *dag) {
    free(dag->vertices.items);
    free(dag->calls.items);
    free(dag->recursive.items);
    *dag = (pc_call_dag){0};
}

static double weight_beneath(const pc_call_dag_call *call) {
    return PC_MAX(call->edge_time - (double)call->stat.self, 0) + pc_call_dag_count_weight(call);
}

/* Gives each call its share of the callee's self time and calls. What a function's calls to itself
 * measured lies beneath its other calls, and is shared out like the rest of the time there. */
static bool share_functions(pc_call_dag *graph) {
    typedef struct {
        double self, calls, beneath;
    } sums;
    sums *of = PC_NEW_ARRAY(sums, graph->vertices.len);
    if (!of)
        return false;
    for (size_t i = 0; i < graph->calls.len; i++) {
        const pc_call_dag_call *call = &graph->calls.items[i];
        of[call->callee].self += (double)PC_MAX(call->stat.self, 0);
        of[call->callee].calls += pc_call_dag_count_weight(call);
        of[call->callee].beneath += weight_beneath(call);
    }
    for (size_t i = 0; i < graph->calls.len; i++) {
        pc_call_dag_call *call = &graph->calls.items[i];
        const pc_stat *stat = &graph->vertices.items[call->callee].stat;
        sums sum = of[call->callee];
        double all_self = PC_MAX(PC_MAX((double)stat->self, sum.self), 1);
        double all_calls = PC_MAX((double)stat->calls, sum.calls);
        double nested = weight_beneath(call) / sum.beneath;
        call->self_share =
            ((double)PC_MAX(call->stat.self, 0) + (all_self - sum.self) * nested) / all_self;
        call->count_share =
            (pc_call_dag_count_weight(call) + (all_calls - sum.calls) * nested) / all_calls;
    }
    free(of);
    return true;
}

static int compare_calls(const void *left, const void *right) {
    const pc_call_dag_call *a = left;
    const pc_call_dag_call *b = right;
    return a->callee != b->callee ? PC_ORDER(a->callee, b->callee) : PC_ORDER(a->caller, b->caller);
}

/* Sorts the calls by callee, and makes the `beneath_share` of each vertex's calls add up to 1. */
static void group_calls(pc_call_dag *dag) {
    PC_SORT(dag->calls, compare_calls);
    for (uint32_t id = 0, end = 0; id < dag->vertices.len; id++) {
        pc_call_dag_vertex *vertex = &dag->vertices.items[id];
        double sum = 0;
        for (vertex->first_call = end; end < dag->calls.len && dag->calls.items[end].callee == id;
             end++)
            sum += dag->calls.items[end].beneath_share;
        vertex->end_call = end;
        for (uint32_t at = vertex->first_call; at < end; at++)
            dag->calls.items[at].beneath_share /= sum;
    }
}

static void sum_beneath(pc_call_dag *dag) {
    for (size_t i = dag->calls.len; i-- > 0;) {
        const pc_call_dag_call *call = &dag->calls.items[i];
        if (call->caller != PC_NONE)
            dag->vertices.items[call->caller].beneath += pc_call_dag_time(dag, call);
    }
}

bool pc_call_dag_init(pc_call_dag *dag, const pc_dictionary *dictionary, const pc_values *values) {
    *dag = (pc_call_dag){0};
    pc_call_dag graph = {0};
    bool ok = pc_call_dag_toposort(&graph, dictionary, values) && share_functions(&graph) &&
              pc_call_dag_unroll(dag, &graph);
    pc_call_dag_free(&graph);
    if (!ok)
        return false;
    group_calls(dag);
    sum_beneath(dag);
    return true;
}
