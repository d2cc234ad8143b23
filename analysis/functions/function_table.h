/* Lists a profile's functions in one metric, sorted and restricted. */
#pragma once

#include "analysis/functions/call_graph.h"
#include "analysis/functions/sort_spec.h"

typedef struct {
    uint32_t frame;
    const pc_stat *stat; /* borrowed */
} pc_function;

typedef PC_VECTOR(pc_function) pc_function_list;

typedef struct {
    const pc_profile *profile;
    uint32_t metric;
    pc_call_graph graph;
    pc_function_list rows;
    size_t left[PC_SELECTION_MAX]; /* how many rows each restriction left */
} pc_function_table;

/* `metric` is a name, or NULL for the default. A pattern is searched for in a function's standard
 * name and, unless `as_pstats`, in its bare name. Free the result even if this fails. */
bool pc_function_table_select(pc_function_table *functions, const pc_profile *profile,
                              const char *metric, const pc_selection *selection, bool as_pstats,
                              pc_error *err);
void pc_function_table_free(pc_function_table *functions);

/* What pstats calls a function: "file:line(name)", or "{name}" for a built-in. */
void pc_standard_name(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame);
/* False if the edges hold only counts, as those of Python's `profile` module do. */
bool pc_function_table_have_timed_edges(const pc_function_table *functions);
