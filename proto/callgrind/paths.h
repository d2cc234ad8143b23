/* Divides the costs of a call graph among call paths.
 *
 * What a function is called with equals its own cost and that of its calls. So cost can be passed
 * down from the outermost functions, each call taking no more than was recorded for it. Large
 * amounts are split in proportion. Small ones go whole, which keeps the tree small and loses
 * nothing: without cycles, every function and every call ends up with exactly its recorded cost.
 * Calls in a cycle are served first, or cost would leave the cycle before it has gone round. No
 * path takes a call twice, so some cost may find no way down, and then goes to its function's
 * heaviest path.
 *
 * merge/transform/estimate_tree.h cannot serve here: it starts from function stats, which hold
 * only one metric, where callgrind has one for each event. */
#pragma once

#include "proto/callgrind/graph.h"

/* The heaviest path of a function or a call, in the first event. */
typedef struct {
    uint32_t node; /* PC_ROOT if it has none yet */
    uint64_t amount;
} pc_callgrind_place;

typedef struct {
    pc_callgrind_place *of_function, *of_call;
} pc_callgrind_paths;

/* Adds the tree of each event to the dump, and uses up the costs of the graph's functions and
 * calls. Gives each of those a place in the zeroed `paths`, which the caller frees either way. */
bool pc_callgrind_paths_add(pc_callgrind_paths *paths, pc_callgrind_graph *graph, pc_builder *dump,
                            pc_error *err);
void pc_callgrind_paths_free(pc_callgrind_paths *paths);
