/* A recursive call carries no time in the graph, which leaves its caller, and all who call that,
 * short of their measured time. So cycles are unrolled once: such a call leads to a copy of what
 * lies beneath its callee, and takes what the caller lacks from the original. */
#include "merge/transform/call_dag_toposort.h"

/* The original keeps some of its time, since the outermost calls are there. */
static const double most_taken = 0.9;

typedef struct {
    double self, count, beneath;
} parts;

typedef struct {
    uint32_t copy; /* a vertex, or 0 */
    double moved;  /* the share of its time beneath that is now the copy's */
    double held;   /* the share of its measured time that its callers have room for */
} original;

typedef struct {
    double lacking, offered; /* of a function: time, and that of its recursive calls */
} shortfall;

typedef struct {
    pc_call_dag *flow;
    original *originals;
    pc_sparse_array shortfalls; /* by frame */
    pc_call_dag_calls staying;  /* the recursive calls that are not unrolled */
} unrolling;

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static bool is_direct(const pc_call_dag *flow, const pc_call_dag_call *call) {
    return flow->vertices.items[call->caller].frame == flow->vertices.items[call->callee].frame;
}

static bool find_shortfalls(unrolling *u) {
    const pc_call_dag *flow = u->flow;
    for (size_t i = 0; i < flow->recursive.len; i++) {
        const pc_call_dag_call *call = &flow->recursive.items[i];
        shortfall *s =
            PC_TOUCH(&u->shortfalls, shortfall, flow->vertices.items[call->caller].frame);
        if (!s)
            return false;
        s->offered += is_direct(flow, call) ? 0 : (double)PC_MAX(call->stat.cumulative, 0);
    }
    for (size_t id = 0; id < flow->vertices.len; id++) {
        const pc_call_dag_vertex *vertex = &flow->vertices.items[id];
        double held = 0;
        for (uint32_t at = vertex->first_call; at < vertex->end_call; at++) {
            const pc_call_dag_call *call = &flow->calls.items[at];
            held += (double)PC_MAX(call->stat.cumulative, 0) *
                    (call->caller == PC_NONE ? 1 : u->originals[call->caller].held);
        }
        u->originals[id].held = PC_MIN(ratio(held, (double)vertex->stat.cumulative), 1);
        shortfall *s = PC_FIND(&u->shortfalls, shortfall, vertex->frame);
        if (s)
            s->lacking +=
                u->originals[id].held * (double)(vertex->stat.cumulative - vertex->stat.self) -
                vertex->beneath;
    }
    return true;
}

/* What a recursive call should carry, in time and calls. */
static parts demand_of(const unrolling *u, const pc_call_dag_call *call) {
    const shortfall *s =
        PC_FIND(&u->shortfalls, shortfall, u->flow->vertices.items[call->caller].frame);
    if (!s || s->lacking <= 0 || call->stat.cumulative <= 0 || is_direct(u->flow, call))
        return (parts){0};
    double time = (double)call->stat.cumulative * PC_MIN(s->lacking / s->offered, 1);
    double self = PC_MIN((double)PC_MAX(call->stat.self, 0), time);
    return (parts){self, (double)PC_MAX(call->stat.calls, 1), time - self};
}

static double moved_above(const unrolling *u, const pc_call_dag_call *call) {
    return call->caller == PC_NONE ? 0 : u->originals[call->caller].moved;
}

static double share_taken(double demand, double available) {
    return available > 0 ? PC_MIN(demand / available, most_taken) : 0;
}

/* Divides one of the original's calls between it and its copy. */
static bool divide_call(unrolling *u, uint32_t at, parts taken, double left_beneath) {
    pc_call_dag_call *call = &u->flow->calls.items[at];
    double moved = moved_above(u, call);
    pc_call_dag_call copy = {moved > 0 ? u->originals[call->caller].copy : PC_NONE,
                             u->originals[call->callee].copy,
                             {pc_call_dag_part(call->stat.calls, moved),
                              pc_call_dag_part(call->stat.primitive_calls, moved),
                              pc_call_dag_part(call->stat.self, moved),
                              pc_call_dag_part(call->stat.cumulative, moved)},
                             call->self_share * moved,
                             call->count_share * moved,
                             ratio(call->beneath_share * moved, u->originals[call->callee].moved)};
    pc_stat_add(&call->stat, &(pc_stat){-copy.stat.calls, -copy.stat.primitive_calls,
                                        -copy.stat.self, -copy.stat.cumulative});
    call->self_share *= (1 - moved) * (1 - taken.self);
    call->count_share *= (1 - moved) * (1 - taken.count);
    call->beneath_share = ratio(call->beneath_share * (1 - moved), left_beneath);
    return moved <= 0 || PC_PUSH(u->flow->calls, copy);
}

/* `entries` are the recursive calls to the vertex. */
static bool unroll_vertex(unrolling *u, uint32_t id, const pc_call_dag_call *entries,
                          size_t count) {
    pc_call_dag *flow = u->flow;
    pc_call_dag_vertex vertex = flow->vertices.items[id];
    parts left = {0}; /* shares, once the callers' copies have had theirs */
    parts demand = {0};
    double moved = 0;
    for (uint32_t at = vertex.first_call; at < vertex.end_call; at++) {
        const pc_call_dag_call *call = &flow->calls.items[at];
        double stays = 1 - moved_above(u, call);
        left = (parts){left.self + call->self_share * stays, left.count + call->count_share * stays,
                       left.beneath + call->beneath_share * stays};
        moved += call->beneath_share * moved_above(u, call);
    }
    for (size_t i = 0; i < count; i++) {
        parts more = demand_of(u, &entries[i]);
        demand = (parts){demand.self + more.self, demand.count + more.count,
                         demand.beneath + more.beneath};
        if (more.count == 0 && !PC_PUSH(u->staying, entries[i]))
            return false;
    }
    if (moved <= 0 && demand.count == 0)
        return true;
    parts taken = {share_taken(demand.self, left.self * (double)vertex.stat.self),
                   share_taken(demand.count, left.count * (double)vertex.stat.calls),
                   share_taken(demand.beneath, left.beneath * vertex.beneath)};
    original *here = &u->originals[id];
    here->copy = (uint32_t)flow->vertices.len;
    here->moved = moved + left.beneath * taken.beneath;
    vertex.is_inner = true;
    bool ok = PC_PUSH(flow->vertices, vertex);
    for (uint32_t at = vertex.first_call; ok && at < vertex.end_call; at++)
        ok = divide_call(u, at, taken, left.beneath);
    for (size_t i = 0; ok && i < count; i++) {
        parts own = demand_of(u, &entries[i]);
        double beneath = left.beneath * taken.beneath * ratio(own.beneath, demand.beneath);
        ok = own.count == 0 ||
             PC_PUSH(flow->calls,
                     (pc_call_dag_call){entries[i].caller, here->copy, entries[i].stat,
                                        left.self * taken.self * ratio(own.self, demand.self),
                                        left.count * taken.count * ratio(own.count, demand.count),
                                        here->moved > 0 ? beneath / here->moved
                                                        : own.count / demand.count});
    }
    return ok;
}

bool pc_call_dag_unroll(pc_call_dag *flow) {
    size_t len = flow->vertices.len;
    unrolling u = {flow, PC_NEW_ARRAY(original, len)};
    bool ok = u.originals && find_shortfalls(&u) && PC_RESERVE(flow->recursive, 1);
    for (uint32_t id = 0, end = 0; ok && id < len; id++) {
        uint32_t first = end;
        while (end < flow->recursive.len && flow->recursive.items[end].callee == id)
            end++;
        ok = unroll_vertex(&u, id, flow->recursive.items + first, end - first);
    }
    free(flow->recursive.items);
    flow->recursive = u.staying;
    free(u.originals);
    pc_sparse_array_free(&u.shortfalls);
    return ok;
}
