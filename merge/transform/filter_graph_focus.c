/* Applies --focus and --ignore to a call graph. A stack passes if it is free of ignored frames, and
 * not free of focused ones too. So two shares are carried down the graph and two up, and what
 * passes is the difference of their products. */
#include "base/cancel.h"
#include "merge/transform/call_dag.h"
#include "merge/transform/filter_graph.h"

typedef struct {
    double unignored; /* the share of stacks with no ignored frame */
    double unmatched; /* with no focused frame either */
} shares;

typedef struct {
    shares above;   /* of the stacks that lead through the vertex, as far as its own frame */
    shares beneath; /* of the rest of them */
} vertex_shares;

/* Shares of a function's stats. */
typedef struct {
    double count, self, cumulative;
} portion;

/* What passes of a function, summed over its vertices. */
typedef struct {
    double count, self;     /* shares */
    double time, kept_time; /* of the vertices that do not lie beneath one another */
} function_sum;

typedef struct {
    pc_dictionary *dictionary;
    const uint8_t *matches;
    shares outside;
    pc_call_dag dag;
    vertex_shares *of;
    pc_values *passed;
} focus_filter;

static shares through(const focus_filter *s, uint32_t vertex, shares before) {
    uint8_t match = s->matches[s->dag.vertices.items[vertex].frame];
    return (shares){match & PC_IGNORED ? 0 : before.unignored,
                    match & (PC_IGNORED | PC_FOCUSED) ? 0 : before.unmatched};
}

static shares entering(const focus_filter *s, const pc_call_dag_call *call) {
    return through(s, call->callee,
                   call->caller == PC_NONE ? s->outside : s->of[call->caller].above);
}

static void add_shares(shares *sum, shares more, double weight) {
    sum->unignored += more.unignored * weight;
    sum->unmatched += more.unmatched * weight;
}

static void propagate(focus_filter *s) {
    const pc_call_dag *dag = &s->dag;
    for (size_t i = 0; i < dag->calls.len; i++) {
        const pc_call_dag_call *call = &dag->calls.items[i];
        add_shares(&s->of[call->callee].above, entering(s, call), call->beneath_share);
    }
    for (size_t id = 0; id < dag->vertices.len; id++)
        if (dag->vertices.items[id].beneath <= 0)
            s->of[id].beneath = (shares){1, 1};
    for (size_t i = dag->calls.len; i-- > 0;) {
        const pc_call_dag_call *call = &dag->calls.items[i];
        if (call->caller == PC_NONE || dag->vertices.items[call->caller].beneath <= 0)
            continue;
        double all = dag->vertices.items[call->caller].beneath;
        double deeper = call->beneath_share * dag->vertices.items[call->callee].beneath;
        shares *sum = &s->of[call->caller].beneath;
        add_shares(sum, through(s, call->callee, (shares){1, 1}),
                   (pc_call_dag_time(dag, call) - deeper) / all);
        add_shares(sum, through(s, call->callee, s->of[call->callee].beneath), deeper / all);
    }
}

static double without_noise(double share) {
    return share < 1e-13 ? 0 : share;
}

static bool is_partial(double share) {
    return share > 1e-9 && share < 1 - 1e-9;
}

/* `cumulative` is of the time beneath the callee. A function on the way to a focused one keeps its
 * calls, since there is no telling which of them went there. */
static portion passing(const focus_filter *s, const pc_call_dag_call *call) {
    shares above = entering(s, call);
    shares beneath = s->of[call->callee].beneath;
    double self = without_noise(above.unignored - above.unmatched);
    bool leads_to_focus = without_noise(beneath.unignored - beneath.unmatched) > 0;
    return (portion){
        leads_to_focus ? above.unignored : self, self,
        without_noise(above.unignored * beneath.unignored - above.unmatched * beneath.unmatched)};
}

static pc_stat part_of(pc_stat stat, portion kept) {
    return (pc_stat){pc_call_dag_count(stat.calls, kept.count),
                     pc_call_dag_count(stat.primitive_calls, kept.count),
                     pc_call_dag_part(stat.self, kept.self),
                     pc_call_dag_part(stat.cumulative, kept.cumulative)};
}

static bool add_edge(focus_filter *s, const pc_call_dag_call *call, portion kept) {
    if (call->caller == PC_NONE || kept.count <= 0)
        return true;
    pc_stat stat = part_of(call->stat, kept);
    stat.cumulative =
        stat.self + pc_call_dag_part(call->stat.cumulative - call->stat.self, kept.cumulative);
    const pc_call_dag_vertex *vertices = s->dag.vertices.items;
    uint32_t edge = pc_dictionary_edge(s->dictionary, vertices[call->caller].frame,
                                       vertices[call->callee].frame);
    return edge != PC_NONE && pc_stats_add(&s->passed->edges, edge, &stat);
}

/* Adds the edges that lead to a vertex, and its part of `sum`. */
static bool select_vertex(focus_filter *s, const pc_call_dag_vertex *vertex, function_sum *sum) {
    double time = 0;
    double kept_time = 0;
    bool several = vertex->end_call - vertex->first_call > 1;
    bool timed = s->passed->traits & PC_TIMED_EDGES;
    for (uint32_t at = vertex->first_call; at < vertex->end_call; at++) {
        const pc_call_dag_call *call = &s->dag.calls.items[at];
        portion kept = passing(s, call);
        double deeper = call->beneath_share * vertex->beneath;
        time += pc_call_dag_time(&s->dag, call);
        kept_time +=
            (pc_call_dag_time(&s->dag, call) - deeper) * kept.self + deeper * kept.cumulative;
        sum->count += call->count_share * kept.count;
        sum->self += call->self_share * kept.self;
        if (is_partial(kept.self) || (several && is_partial(kept.cumulative)))
            s->passed->traits |= PC_ESTIMATED;
        if (!add_edge(s, call, kept))
            return false;
    }
    if ((!timed || vertex->is_copy) && is_partial(sum->self))
        s->passed->traits |= PC_ESTIMATED;
    if (!vertex->is_copy || !pc_call_dag_is_reentered(vertex)) {
        sum->time += time;
        sum->kept_time += kept_time;
    }
    return true;
}

static bool select_recursive(focus_filter *s, const pc_call_dag_call *call) {
    portion kept = passing(s, call);
    shares usual = s->of[call->callee].above;
    if (is_partial(kept.self) || is_partial(kept.cumulative) ||
        (kept.self > 0.5) != (usual.unignored - usual.unmatched > 0.5))
        s->passed->traits |= PC_ESTIMATED;
    /* An edge needs its callee, which the call that enters the cycle may not have kept. */
    return !PC_FIND(&s->passed->functions, pc_stat, s->dag.vertices.items[call->callee].frame) ||
           add_edge(s, call, kept);
}

static bool select_all(focus_filter *s, const pc_sparse_array *functions, pc_sparse_array *sums) {
    s->of = PC_NEW_ARRAY(vertex_shares, s->dag.vertices.len);
    if (!s->of)
        return false;
    propagate(s);
    for (size_t id = 0; id < s->dag.vertices.len; id++) {
        function_sum *sum = PC_TOUCH(sums, function_sum, s->dag.vertices.items[id].frame);
        if (!sum || pc_is_cancelled(id) || !select_vertex(s, &s->dag.vertices.items[id], sum))
            return false;
    }
    for (size_t slot = 0; slot < functions->len; slot++) {
        const function_sum *kept = PC_FIND(sums, function_sum, functions->ids[slot]);
        if (!kept || kept->count <= 0)
            continue;
        pc_stat whole = PC_CELLS(functions, pc_stat)[slot];
        double cumulative = kept->time > 0 ? kept->kept_time / kept->time : kept->self;
        pc_stat stat = part_of(whole, (portion){kept->count, kept->self, cumulative});
        stat.cumulative = PC_MAX(stat.cumulative, PC_MIN(stat.self, whole.cumulative));
        if (!pc_stats_add(&s->passed->functions, functions->ids[slot], &stat))
            return false;
    }
    for (size_t i = 0; i < s->dag.recursive.len; i++)
        if (!select_recursive(s, &s->dag.recursive.items[i]))
            return false;
    return true;
}

bool pc_stats_select(pc_dictionary *dictionary, const uint8_t *matches, bool has_focus,
                     const pc_values *values, pc_values *passed) {
    focus_filter s = {dictionary, matches, {1, has_focus}, .passed = passed};
    pc_sparse_array sums = {0};
    passed->traits |= values->traits;
    bool ok =
        pc_call_dag_init(&s.dag, dictionary, values) && select_all(&s, &values->functions, &sums);
    pc_sparse_array_free(&sums);
    pc_call_dag_free(&s.dag);
    free(s.of);
    return ok;
}
