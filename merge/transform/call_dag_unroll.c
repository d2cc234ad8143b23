/* Unrolls the cycles of a call graph by letting the measured time flow through it.
 *
 * The graph is swept, callers first. A function at which time has arrived gets a new vertex, which
 * passes that time on to its callees. Time that goes to an earlier function waits for the next
 * sweep. Each edge is used until it has carried its measured time, so a graph without cycles comes
 * out as it is.
 *
 * A function that is re-entered through a cycle serves its callees in an order, so that enough time
 * is left for the deeper levels: those that lead back into the cycle, the largest first, and then
 * the rest in proportion. Python's exec, for example, runs the script in the first sweep, the
 * largest imports in the second, and the modules that those import later. */
#include "base/cancel.h"
#include "merge/transform/call_dag.h"

#include <math.h>

/* An edge is not cut into pieces smaller than this share of the total. */
static const double smallest_piece = 1e-4;
/* An edge is kept whole if it has this share of its caller's time. A smaller one seldom comes to
 * lie beneath itself, and is better spread over the sweeps, which leaves the fit more to choose
 * from. */
static const double undivided_from = 0.03;
static const double recursive_undivided_from = 0.5; /* if the callee did lie beneath itself */
/* For the same reason, plain edges get this much of their proportion while repeated ones have time
 * left. */
static const double plain_pace = 0.7;
/* An undivided edge that has carried this much of its time is not continued in a later sweep. */
static const double nearly_all = 0.98;
enum { SWEEPS_MAX = 200, EXTRA_CALLS_MAX = 50000, BALANCING_ROUNDS_MAX = 1000 };

typedef enum {
    PLAIN,     /* shares what the other kinds leave */
    REPEATED,  /* was on a stack twice, and so measured only its outermost calls */
    UNDIVIDED, /* would lie beneath itself if it were spread over sweeps, which it never did */
} edge_kind;

typedef struct {
    edge_kind kind;
    double self, beneath; /* the callee's time by way of this edge, counted at every nesting */
    double used;          /* the share of that which calls of the result carry */
    double divided;       /* the share of its stats that those calls have been given */
} edge_state;

/* The edges of one kind from a function, which are served in proportion. */
typedef struct {
    double time;
    double progress; /* the share of that which has been passed on */
} edge_pool;

typedef struct {
    uint32_t first_edge, end_edge; /* those that it makes */
    uint32_t unfinished;           /* how many edges to it have time left */
    double in, out;                /* the time beneath it, by the edges to it and from it */
    edge_pool pools[UNDIVIDED];
    double held;      /* time that has arrived and has not been passed on */
    uint32_t arrival; /* the index in `vertex_of` of its next vertex, or PC_NONE */
    uint32_t largest; /* its vertex with the most time so far, or PC_NONE */
    double largest_time;
    double adjustable, scale; /* for balance_flow */
} function_state;

typedef struct {
    const pc_call_dag *graph;
    pc_call_dag *dag;
    edge_state *edges;
    function_state *functions;
    pc_ids vertex_of; /* until the end, the callees of new calls are indexes into this */
    double least;     /* the time of the smallest piece */
    bool has_arrivals;
} unroller;

static double time_of(const edge_state *edge) {
    return edge->self + edge->beneath;
}

/* Of the caller's cumulative time. */
static double share_of_caller(const pc_call_dag *graph, const pc_call_dag_call *call) {
    return call->edge_time / fmax((double)graph->vertices.items[call->caller].stat.cumulative, 1);
}

static edge_kind kind_of(const pc_call_dag *graph, const pc_call_dag_call *call) {
    const pc_call_dag_vertex *callee = &graph->vertices.items[call->callee];
    if (call->caller == PC_NONE) /* the time of such calls is a guess */
        return pc_call_dag_is_reentered(callee) ? REPEATED : PLAIN;
    const pc_call_dag_vertex *caller = &graph->vertices.items[call->caller];
    if (callee->cycle != caller->cycle || !pc_call_dag_is_reentered(caller))
        return PLAIN;
    bool may_repeat =
        call->stat.calls != call->stat.primitive_calls || !pc_call_dag_has_times(call);
    bool is_recursive = pc_call_dag_is_recursive(callee);
    if (is_recursive && may_repeat)
        return REPEATED;
    double share = share_of_caller(graph, call);
    return share >= (is_recursive ? recursive_undivided_from : undivided_from) ? UNDIVIDED : PLAIN;
}

static void measure_edge(unroller *u, uint32_t id) {
    const pc_call_dag_call *call = &u->graph->calls.items[id];
    edge_state *edge = &u->edges[id];
    edge->kind = kind_of(u->graph, call);
    edge->self = pc_call_dag_self(u->graph, call);
    edge->beneath = fmax(call->edge_time - edge->self, 0) + pc_call_dag_count_weight(call);
    u->least += smallest_piece * edge->self;
    u->functions[call->callee].unfinished++;
    u->functions[call->callee].in += edge->beneath;
    if (call->caller == PC_NONE)
        return;
    function_state *caller = &u->functions[call->caller];
    caller->out += time_of(edge);
    caller->first_edge = caller->end_edge ? caller->first_edge : id;
    caller->end_edge = id + 1;
}

/* A repeated edge and its two ends. */
typedef struct {
    edge_state *edge;
    function_state *from, *to;
    double least; /* of its time beneath */
} repeated_edge;

/* Half of the step that would balance the function alone, since its neighbours move too. */
static double balancing_scale(const function_state *f) {
    return 1 + fmax(fmin((f->in - f->out) / f->adjustable, 1), -1) / 2;
}

/* One round of balance_flow. Returns how much time it moved. */
static double balance_once(const repeated_edge *list, size_t count, function_state *outside) {
    for (size_t i = 0; i < count; i++)
        list[i].from->adjustable = list[i].to->adjustable = 1;
    for (size_t i = 0; i < count; i++) {
        list[i].from->adjustable += list[i].edge->beneath;
        list[i].to->adjustable += list[i].edge->beneath;
    }
    for (size_t i = 0; i < count; i++) {
        list[i].from->scale = balancing_scale(list[i].from);
        list[i].to->scale = balancing_scale(list[i].to);
    }
    outside->scale = 1;
    double moved = 0;
    for (size_t i = 0; i < count; i++) {
        double before = list[i].edge->beneath;
        list[i].edge->beneath =
            fmax(before * list[i].from->scale / list[i].to->scale, list[i].least);
        double change = list[i].edge->beneath - before;
        list[i].from->out += change;
        list[i].to->in += change;
        moved += fabs(change);
    }
    return moved;
}

/* Finds the time of the repeated edges at all nestings: as much must enter a function as leaves. */
static bool balance_flow(unroller *u) {
    PC_VECTOR(repeated_edge) list = {0};
    function_state outside = {0};
    for (uint32_t id = 0; id < u->graph->calls.len; id++) {
        const pc_call_dag_call *call = &u->graph->calls.items[id];
        if (u->edges[id].kind != REPEATED || u->edges[id].beneath < u->least)
            continue;
        function_state *from = call->caller == PC_NONE ? &outside : &u->functions[call->caller];
        double least = call->caller == PC_NONE ? 1 : u->edges[id].beneath;
        if (!PC_PUSH(list,
                     (repeated_edge){&u->edges[id], from, &u->functions[call->callee], least})) {
            free(list.items);
            return false;
        }
    }
    for (int round = 0; round < BALANCING_ROUNDS_MAX; round++)
        if (balance_once(list.items, list.len, &outside) <= u->least)
            break;
    free(list.items);
    return true;
}

/* Adds a call from the vertex `caller` that carries up to `share` of the edge. For now, that share
 * stands in its `self_share`. */
static bool add_call(unroller *u, uint32_t caller, uint32_t id, double share) {
    edge_state *edge = &u->edges[id];
    function_state *callee = &u->functions[u->graph->calls.items[id].callee];
    if (share <= 0 || edge->used >= 1)
        return true;
    bool is_last = edge->used + share >= (edge->kind == UNDIVIDED ? nearly_all : 1 - 1e-9);
    share = is_last ? 1 - edge->used : share;
    edge->used = is_last ? 1 : edge->used + share;
    callee->unfinished -= is_last;
    callee->held += share * edge->beneath * callee->out / fmax(callee->in, 1);
    if (callee->arrival == PC_NONE) {
        callee->arrival = (uint32_t)u->vertex_of.len;
        if (!PC_PUSH(u->vertex_of, PC_NONE))
            return false;
    }
    u->has_arrivals = true;
    return PC_PUSH(u->dag->calls,
                   (pc_call_dag_call){caller, callee->arrival, .self_share = share, .edge = id});
}

/* Only the largest edge that is left may be cut, if it does not fit into the time that is held. */
static bool add_undivided_call(unroller *u, function_state *f, uint32_t vertex, uint32_t id,
                               bool is_largest) {
    const edge_state *edge = &u->edges[id];
    double time = (1 - edge->used) * time_of(edge);
    if (nearly_all * time > f->held) {
        if (!is_largest || f->held < u->least)
            return true;
        time = f->held;
    }
    f->held -= time;
    return add_call(u, vertex, id, time / time_of(edge));
}

static double time_left(const edge_pool *pool) {
    return (1 - pool->progress) * pool->time;
}

/* The share of the held time that the repeated edges, of which `largest` is the first, leave to the
 * plain ones. At a function's outermost calls, that edge's measured time limits it. */
static double reserve_for_plain(const unroller *u, const function_state *f, uint32_t vertex,
                                uint32_t largest) {
    double plain = time_left(&f->pools[PLAIN]);
    double share = plain_pace * plain / (plain + time_left(&f->pools[REPEATED]) + 1);
    if (u->dag->vertices.items[vertex].is_copy)
        return share;
    return fmin(share, fmax(1 - share_of_caller(u->graph, &u->graph->calls.items[largest]), 0));
}

/* A piece that is too small is rounded up or down by lot, the same every time. */
static bool add_pooled_calls(unroller *u, function_state *f, uint32_t vertex, edge_kind kind,
                             double reserved) {
    edge_pool *pool = &f->pools[kind];
    double passed = fmin(f->held * (1 - reserved), time_left(pool));
    if (passed <= 0)
        return true;
    f->held -= passed;
    pool->progress += passed / pool->time;
    for (uint32_t id = f->first_edge; id < f->end_edge; id++) {
        const edge_state *edge = &u->edges[id];
        if (edge->kind != kind)
            continue;
        double owed = pool->progress - edge->used;
        double least = fmin(u->least / time_of(edge), 1);
        double lot = pc_call_dag_lot(id);
        if (owed > lot * least && !add_call(u, vertex, id, fmax(owed, least)))
            return false;
    }
    return true;
}

/* Gives the function a vertex for the calls that have arrived. PC_NONE if memory ran out. */
static uint32_t add_vertex(unroller *u, uint32_t id) {
    function_state *f = &u->functions[id];
    uint32_t vertex = (uint32_t)u->dag->vertices.len;
    if (!PC_PUSH(u->dag->vertices, u->graph->vertices.items[id]))
        return PC_NONE;
    u->dag->vertices.items[vertex].is_copy = f->largest != PC_NONE;
    u->vertex_of.items[f->arrival] = vertex;
    f->arrival = PC_NONE;
    if (f->largest == PC_NONE || f->held > f->largest_time) {
        f->largest = vertex;
        f->largest_time = f->held;
    }
    return vertex;
}

static bool pass_time_on(unroller *u, function_state *f, uint32_t vertex) {
    bool is_largest = true;
    bool is_pool_served = false;
    for (uint32_t id = f->first_edge; id < f->end_edge; id++) {
        const edge_state *edge = &u->edges[id];
        if (edge->used >= 1)
            continue;
        bool ok = true;
        if (!f->unfinished)
            ok = add_call(u, vertex, id, 1);
        else if (edge->kind == REPEATED && !is_pool_served)
            ok = add_pooled_calls(u, f, vertex, REPEATED, reserve_for_plain(u, f, vertex, id));
        else if (edge->kind == UNDIVIDED)
            ok = add_undivided_call(u, f, vertex, id, is_largest);
        if (!ok)
            return false;
        is_pool_served = is_pool_served || edge->kind == REPEATED;
        is_largest = is_largest && edge->kind != UNDIVIDED;
    }
    return add_pooled_calls(u, f, vertex, PLAIN, 0);
}

static bool add_unused_edges(unroller *u, const function_state *f) {
    for (uint32_t id = f->first_edge; id < f->end_edge; id++)
        if (u->edges[id].used <= 0 && !add_call(u, f->largest, id, 1))
            return false;
    return true;
}

/* A closing sweep adds only the edges that no time has reached. */
static bool sweep(unroller *u, bool is_closing) {
    u->has_arrivals = false;
    for (uint32_t id = 0; id < u->graph->vertices.len; id++) {
        function_state *f = &u->functions[id];
        if (f->arrival != PC_NONE) {
            uint32_t vertex = add_vertex(u, id);
            if (vertex == PC_NONE || (!is_closing && !pass_time_on(u, f, vertex)))
                return false;
        }
        if (is_closing && !add_unused_edges(u, f))
            return false;
    }
    return true;
}

static pc_value part_between(pc_value value, double from, double to) {
    return pc_call_dag_part(value, to) - pc_call_dag_part(value, from);
}

/* The part between two shares, so that all parts add up exactly. What is unknown is so in each. */
static pc_stat part_of_stat(const pc_stat *stat, double from, double to) {
    return (pc_stat){part_between(stat->calls, from, to),
                     pc_stat_unknown(stat) ? stat->primitive_calls
                                           : part_between(stat->primitive_calls, from, to),
                     part_between(stat->self, from, to), part_between(stat->cumulative, from, to)};
}

/* Divides each edge among its calls, so that their stats add up to the edge's. */
static void finish_calls(unroller *u) {
    for (size_t i = 0; i < u->dag->calls.len; i++) {
        pc_call_dag_call *call = &u->dag->calls.items[i];
        const pc_call_dag_call *whole = &u->graph->calls.items[call->edge];
        edge_state *edge = &u->edges[call->edge];
        double share = call->self_share / edge->used;
        call->stat = part_of_stat(&whole->stat, edge->divided, edge->divided + share);
        edge->divided += share;
        call->callee = u->vertex_of.items[call->callee];
        call->self_share = share * whole->self_share;
        call->count_share = share * whole->count_share;
        call->beneath_share = share * edge->beneath;
    }
}

static bool unroll(unroller *u) {
    const pc_call_dag *graph = u->graph;
    for (size_t id = 0; id < graph->vertices.len; id++)
        u->functions[id].arrival = u->functions[id].largest = PC_NONE;
    for (uint32_t id = 0; id < graph->calls.len; id++)
        measure_edge(u, id);
    if (!balance_flow(u))
        return false;
    for (uint32_t i = 0; i < graph->calls.len; i++) {
        uint32_t caller = graph->calls.items[i].caller;
        if (caller != PC_NONE && u->edges[i].kind != UNDIVIDED)
            u->functions[caller].pools[u->edges[i].kind].time += time_of(&u->edges[i]);
        if (caller == PC_NONE && !add_call(u, PC_NONE, i, 1))
            return false;
    }
    size_t most_calls = graph->calls.len + EXTRA_CALLS_MAX;
    for (int count = 0; count < SWEEPS_MAX && u->has_arrivals && u->dag->calls.len < most_calls;
         count++)
        if (pc_is_cancelled(0) || !sweep(u, false))
            return false;
    do {
        if (!sweep(u, true))
            return false;
    } while (u->has_arrivals);
    finish_calls(u);
    for (size_t i = 0; i < graph->recursive.len; i++) {
        pc_call_dag_call call = graph->recursive.items[i];
        call.caller = call.callee = u->functions[call.callee].largest;
        if (!PC_PUSH(u->dag->recursive, call))
            return false;
    }
    return true;
}

bool pc_call_dag_unroll(pc_call_dag *dag, const pc_call_dag *graph) {
    unroller u = {graph, dag, PC_NEW_ARRAY(edge_state, graph->calls.len),
                  PC_NEW_ARRAY(function_state, graph->vertices.len)};
    bool ok =
        u.edges && u.functions && PC_RESERVE(u.vertex_of, graph->vertices.len + 1) && unroll(&u);
    free(u.edges);
    free(u.functions);
    free(u.vertex_of.items);
    return ok;
}
