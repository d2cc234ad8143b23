/* Indexes the call tree of a sorted profile for walking without recursion.
 *
 * Nodes are in depth-first order, so a subtree is the ids from `node` up to `end[node]`, and
 *     for (uint32_t child = node + 1; child < tree.end[node]; child = tree.end[child])
 * visits the children. */
#pragma once

#include "merge/profile.h"

typedef struct {
    size_t len;
    const pc_node *nodes; /* borrowed from the profile */
    uint32_t *end;
    uint32_t *depth; /* 0 at the root */
    uint32_t max_depth;
} pc_tree;

/* Free the tree even if this fails. */
bool pc_tree_init(pc_tree *tree, const pc_profile *profile, pc_error *err);
void pc_tree_free(pc_tree *tree);

/* A value for every node, which the caller frees; NULL if memory ran out. */
pc_value *pc_tree_self(const pc_profile *profile, uint32_t metric);
pc_value *pc_tree_inclusive(const pc_profile *profile, uint32_t metric);

/* Sets `path` to the frames below `ancestor` down to `node`, outermost first. */
bool pc_path_between(const pc_node *nodes, uint32_t ancestor, uint32_t node, pc_ids *path);

/* Fails with PC_ERR_LIMIT if the stacks of `metric`, or of all metrics for PC_NONE, are too deep to
 * be spelled out one by one. docs/limits.md states the limit. */
bool pc_tree_check_listing(const pc_profile *profile, uint32_t metric, pc_error *err);
