/* Finds the functions that lead to each other: the strongly connected components of the graph. */
#pragma once

#include "proto/callgrind/graph.h"

/* By function, a number that is the same for those of one cycle. The caller frees it; NULL if
 * memory ran out. */
uint32_t *pc_callgrind_cycles(const pc_callgrind_graph *graph);
