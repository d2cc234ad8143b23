/* Holds what a callgrind file records: the costs of functions, of their calls and of their lines.
 */
#pragma once

#include "merge/builder.h"

enum { PC_CALLGRIND_EVENTS_MAX = 64 };

/* Strings of the dictionary. The name is as recorded, so "f" and "f'2" are two functions. */
typedef struct {
    uint32_t object, file, name;
    uint32_t unused;
} pc_callgrind_function;

typedef struct {
    uint32_t function, line;
} pc_callgrind_line;

/* For each item of a table, a cost for each event. */
typedef PC_VECTOR(uint64_t) pc_callgrind_costs;

/* A zeroed graph is empty. */
typedef struct {
    pc_ids metrics; /* by event */
    PC_KEYS(pc_callgrind_function) functions;
    pc_ids frames; /* by function */
    pc_callgrind_costs self;
    PC_KEYS(pc_edge) calls;     /* between functions */
    PC_VECTOR(uint64_t) counts; /* by call */
    pc_callgrind_costs inclusive;
    PC_KEYS(pc_callgrind_line) lines;
    pc_callgrind_costs line_costs; /* with the calls that they make */
} pc_callgrind_graph;

static inline void pc_callgrind_graph_free(pc_callgrind_graph *graph) {
    free(graph->metrics.items);
    PC_KEYS_FREE(graph->functions);
    free(graph->frames.items);
    free(graph->self.items);
    PC_KEYS_FREE(graph->calls);
    free(graph->counts.items);
    free(graph->inclusive.items);
    PC_KEYS_FREE(graph->lines);
    free(graph->line_costs.items);
}
