/* Chooses the functions by which ranks are best compared: the largest, and the most uneven. */
#pragma once

#include "analysis/functions/function_table.h"

/* Fills the empty `hot` with at most `count` of the graph's functions. A quarter are the largest in
 * the whole job. For the rest the self value on the rank that has most decides, so a function that
 * holds up one rank of thousands is among them. */
bool pc_hotspots_find(pc_function_list *hot, const pc_profile *profile, uint32_t metric,
                      const pc_call_graph *graph, size_t count, pc_error *err);
