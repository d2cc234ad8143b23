/* Makes copies of a call tree that leave out launchers and direct recursion, as vmprof's own tree
 * does. */
#pragma once

#include "merge/tree_index.h"

/* The function of a frame that its profiler could not name. Such frames cannot be told apart, so
 * they have no file, and their line says whether the caller is the same code. */
#define PC_UNKNOWN_CODE "<unknown code>"
enum { PC_UNKNOWN_CALLED = 0, PC_UNKNOWN_RECURSIVE = 1 };

/* Where the program proper starts (vmprof's filter_top): the first module body, other than vmprof's
 * own, on the path from the node `from` through the heaviest children. `from`, which may be
 * PC_ROOT, if there is none. `tree` is that of the sorted `profile`; `inclusive` is by node. */
uint32_t pc_find_top_node(const pc_profile *profile, const pc_tree *tree, const pc_value *inclusive,
                          uint32_t from);

/* Fills `collapsed`, which the caller frees either way, with a sorted copy of the sorted `profile`
 * in which a function that calls itself directly is one node. Values, notes and series move with
 * their nodes; a node that joins several call paths loses its spread.
 *
 * `under` is PC_ROOT, or a child of it that becomes the only one: all other stacks go below it. */
bool pc_collapse_recursion(pc_profile *collapsed, const pc_profile *profile, uint32_t under,
                           pc_error *err);
