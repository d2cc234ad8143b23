/* Finds the functions that call a function, that it calls, or that run anywhere beneath it. */
#pragma once

#include "analysis/functions/function_table.h"
#include "merge/tree_index.h"

typedef enum { PC_CALLERS, PC_CALLEES, PC_BENEATH } pc_relation;

typedef struct {
    /* The last answer, in the order of frames. The stats are those of the edges; beneath a function
     * they have no calls, and a stack counts once for each function on it. */
    pc_function_list found;

    const pc_function_table *functions;
    pc_relation relation;
    pc_ids slots;      /* the graph's edges, or else nodes, by the function asked about */
    uint32_t *subject; /* by slot: that function */
    pc_tree tree;      /* for PC_BENEATH, as is the rest */
    pc_value *self, *inclusive;
    pc_sparse_array sums;
} pc_callers_callees;

/* PC_BENEATH sees only the profile's call tree. Free the result even if this fails. */
bool pc_callers_callees_init(pc_callers_callees *search, const pc_function_table *functions,
                             pc_relation relation, pc_error *err);
void pc_callers_callees_free(pc_callers_callees *search);

/* Sets `found` to the callers, callees or descendants of `frame`. */
bool pc_callers_callees_find(pc_callers_callees *search, uint32_t frame, pc_error *err);
/* Puts the heaviest of them first. */
void pc_callers_callees_sort(pc_callers_callees *search);
