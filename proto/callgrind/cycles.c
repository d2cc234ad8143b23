/* Tarjan's algorithm, without recursion. */
#include "proto/callgrind/cycles.h"

/* Calls, and the orders of functions, count from 1, so that 0 is none. */
typedef struct {
    uint32_t next_call; /* that the search has not taken */
    uint32_t order, lowest;
    uint32_t caller;  /* in the search, or PC_NONE */
    uint32_t earlier; /* on the stack of functions that have no cycle yet */
} state;

typedef struct {
    const pc_callgrind_graph *graph;
    state *states;
    uint32_t *later_call; /* by call: the next of the same caller */
    uint32_t *cycles;
    uint32_t count, top;
} search;

static void enter(search *s, uint32_t function, uint32_t caller) {
    state *own = &s->states[function];
    own->order = own->lowest = ++s->count;
    own->caller = caller;
    own->earlier = s->top;
    s->top = function;
}

static uint32_t leave(search *s, uint32_t function) {
    const state *own = &s->states[function];
    while (own->lowest == own->order && !s->cycles[function]) {
        s->cycles[s->top] = own->order;
        s->top = s->states[s->top].earlier;
    }
    if (own->caller != PC_NONE)
        s->states[own->caller].lowest = PC_MIN(s->states[own->caller].lowest, own->lowest);
    return own->caller;
}

static void search_from(search *s, uint32_t function) {
    enter(s, function, PC_NONE);
    while (function != PC_NONE) {
        state *own = &s->states[function];
        if (!own->next_call) {
            function = leave(s, function);
            continue;
        }
        uint32_t callee = s->graph->calls.items[own->next_call - 1].callee;
        own->next_call = s->later_call[own->next_call - 1];
        if (!s->states[callee].order) {
            enter(s, callee, function);
            function = callee;
        } else if (!s->cycles[callee]) {
            own->lowest = PC_MIN(own->lowest, s->states[callee].order);
        }
    }
}

uint32_t *pc_callgrind_cycles(const pc_callgrind_graph *graph) {
    search s = {.graph = graph,
                .states = PC_NEW_ARRAY(state, graph->functions.len),
                .later_call = PC_NEW_ARRAY(uint32_t, graph->calls.len)};
    if (s.states && s.later_call)
        s.cycles = PC_NEW_ARRAY(uint32_t, graph->functions.len);
    for (uint32_t call = 0; s.cycles && call < graph->calls.len; call++) {
        state *caller = &s.states[graph->calls.items[call].caller];
        s.later_call[call] = caller->next_call;
        caller->next_call = call + 1;
    }
    for (uint32_t function = 0; s.cycles && function < graph->functions.len; function++)
        if (!s.states[function].order)
            search_from(&s, function);
    free(s.states);
    free(s.later_call);
    return s.cycles;
}
