/* Divides a function's value among its source lines, and among the machine code that a JIT made of
 * it.
 */
#pragma once

#include "analysis/functions/function_table.h"
#include "analysis/functions/recursion.h"

typedef struct {
    uint32_t frame; /* the function */
    bool is_jitcode;
    int64_t number; /* a line or an address */
    pc_value value; /* of the metric, with callees; for machine code, of samples */
} pc_line;

typedef struct {
    pc_function_table functions; /* those that match and have lines or machine code */
    PC_VECTOR(pc_line) list;     /* by frame, lines first, and then by number */
    uint32_t *joined;            /* where functions have a frame for each line: pc_joined_frames */
    pc_call_graph joined_graph;
    pc_recursion recursion; /* of the functions, where their lines are notes */
} pc_line_table;

/* With no `metric`, takes one that has lines. Fails if the profile has neither lines nor machine
 * code. Free the result even if this fails. */
bool pc_line_table_find(pc_line_table *lines, const pc_profile *profile, const char *metric,
                        const char *pattern, pc_error *err);
/* The same for all the functions of a table by cumulative value, which outlives the result. */
bool pc_line_table_of_all(pc_line_table *lines, const pc_function_table *all, pc_error *err);
void pc_line_table_free(pc_line_table *lines);

/* The first of a function's entries in the list, and their number. */
const pc_line *pc_line_table_of(const pc_line_table *lines, uint32_t frame, size_t *count);

/* Whether each line was a frame of its own, so that no frame tells where its function begins. */
static inline bool pc_line_table_is_by_frames(const pc_line_table *lines) {
    return lines->joined;
}
