/* Turns function stats into a graph without cycles, along which time can be shared out.
 *
 * Stats record callers but not call paths. The assumption here is that what a function calls does
 * not depend on who called it. A function in or beneath a cycle has one vertex for each pass
 * through the cycle. Nothing depends on the order of ids. */
#pragma once

#include "merge/measurements.h"

typedef struct {
    uint32_t frame;
    bool is_copy;   /* the function has an earlier vertex */
    uint32_t cycle; /* the same for all functions that lead to each other; 0 if there is no other */
    pc_stat stat;   /* of the whole function */
    uint32_t first_call, end_call; /* those that lead here */
    double beneath;                /* the time that flows on to its callees */
} pc_call_dag_vertex;

typedef struct {
    uint32_t caller; /* a vertex, or PC_NONE for calls from outside the profile */
    uint32_t callee;
    pc_stat stat;                   /* its part of the edge's */
    double self_share, count_share; /* of the function */
    double beneath_share;           /* of the vertex */
    uint32_t edge;    /* the same for all calls between two functions; below calls.len */
    double edge_time; /* the edge's cumulative time, or a guess where it has only a count */
} pc_call_dag_call;

typedef PC_VECTOR(pc_call_dag_call) pc_call_dag_calls;

typedef struct {
    PC_VECTOR(pc_call_dag_vertex) vertices; /* callers first */
    pc_call_dag_calls calls;                /* by callee; every vertex has one */
    pc_call_dag_calls recursive;            /* from a function to itself; they have no shares */
} pc_call_dag;

/* False if memory ran out. Free the graph either way. */
bool pc_call_dag_init(pc_call_dag *dag, const pc_dictionary *dictionary, const pc_values *values);
void pc_call_dag_free(pc_call_dag *dag);

/* The two steps of pc_call_dag_init. Both are false if memory ran out. */

/* Fills the zeroed `graph` with one vertex for each function, callers first as far as cycles allow.
 * The calls have no shares, and are in the order of their callers, the heaviest first. A call from
 * outside comes just before the calls that its callee makes. */
bool pc_call_dag_toposort(pc_call_dag *graph, const pc_dictionary *dictionary,
                          const pc_values *values);
/* Fills the zeroed `dag` from such a graph, whose calls have their self and count shares. The new
 * calls are in no order, and their `beneath_share` is a weight that is still to be normalised. */
bool pc_call_dag_unroll(pc_call_dag *dag, const pc_call_dag *graph);

/* Whether the function was on some stack twice, or that is not known. */
static inline bool pc_call_dag_is_recursive(const pc_call_dag_vertex *vertex) {
    return vertex->stat.calls != pc_stat_primitive_calls(&vertex->stat) ||
           !pc_stat_has_calls(&vertex->stat);
}

/* Whether it may have been so by way of other functions. */
static inline bool pc_call_dag_is_reentered(const pc_call_dag_vertex *vertex) {
    return vertex->cycle && pc_call_dag_is_recursive(vertex);
}

static inline bool pc_call_dag_has_times(const pc_call_dag_call *call) {
    return call->stat.cumulative && pc_stat_has_times(&call->stat);
}

/* The count breaks ties between edges without time. */
static inline double pc_call_dag_count_weight(const pc_call_dag_call *call) {
    return (double)PC_MAX(call->stat.calls, 1);
}

/* A fixed number from 0 to 1 for each edge. Multiples of the golden ratio spread out evenly. */
static inline double pc_call_dag_lot(uint32_t edge) {
    return (uint32_t)((edge + 1) * 2654435769U) / (double)UINT32_MAX;
}

static inline double pc_call_dag_self(const pc_call_dag *dag, const pc_call_dag_call *call) {
    return call->self_share * (double)PC_MAX(dag->vertices.items[call->callee].stat.self, 0);
}

/* The time that passes through a call. */
static inline double pc_call_dag_time(const pc_call_dag *dag, const pc_call_dag_call *call) {
    return pc_call_dag_self(dag, call) +
           call->beneath_share * dag->vertices.items[call->callee].beneath;
}

/* `share` of `value`. Sums of shares miss 1 by rounding, which must not change a whole value. */
static inline pc_value pc_call_dag_part(pc_value value, double share) {
    return share > 1 - 1e-12 ? value : share < 1e-15 ? 0 : (pc_value)((double)value * share);
}

/* The same for a count, to the nearest. It stays above 0, since viewers divide by it. */
static inline pc_value pc_call_dag_count(pc_value count, double share) {
    pc_value nearest = (pc_call_dag_part(2 * count, share) + 1) / 2;
    return PC_MIN(PC_MAX(nearest, 1), count);
}
