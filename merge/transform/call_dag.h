/* Function stats as a graph without cycles, along which time can be shared out.
 *
 * Stats record callers but not call paths. The one assumption here is that what a function calls
 * does not depend on who called it. Nothing depends on the order of ids. */
#pragma once

#include "merge/measurements.h"

/* A function. One in or beneath a cycle may have inner vertices too, for its nested calls. */
typedef struct {
    uint32_t frame;
    bool is_inner;
    uint32_t inner;                /* the function's first inner vertex, or 0 */
    pc_stat stat;                  /* of the whole function */
    uint32_t first_call, end_call; /* those that lead here */
    double beneath;                /* the time that flows on to its callees */
} pc_call_dag_vertex;

typedef struct {
    uint32_t caller; /* a vertex, or PC_NONE for calls from outside the profile */
    uint32_t callee;
    pc_stat stat;
    double self_share, count_share; /* of the function */
    double beneath_share;           /* of the vertex */
} pc_call_dag_call;

typedef PC_VECTOR(pc_call_dag_call) pc_call_dag_calls;

typedef struct {
    PC_VECTOR(pc_call_dag_vertex) vertices; /* callers first */
    pc_call_dag_calls calls;                /* by callee; every vertex has one */
    pc_call_dag_calls recursive; /* those that would close a cycle; they have no shares */
} pc_call_dag;

/* False if memory ran out. Free the flow either way. */
bool pc_call_dag_init(pc_call_dag *flow, const pc_dictionary *dictionary, const pc_values *values);
void pc_call_dag_free(pc_call_dag *flow);

/* The time that passes through a call. */
static inline double pc_call_dag_time(const pc_call_dag *flow, const pc_call_dag_call *call) {
    const pc_call_dag_vertex *callee = &flow->vertices.items[call->callee];
    return call->self_share * (double)PC_MAX(callee->stat.self, 0) +
           call->beneath_share * callee->beneath;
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
