/* Turns a callgrind graph into a dump. */
#pragma once

#include "proto/callgrind/graph.h"

/* Adds the graph to `dump`: a call tree for each event, the counts of calls, and the lines. That
 * uses up its costs. */
bool pc_callgrind_graph_add(pc_callgrind_graph *graph, pc_builder *dump, pc_error *err);
