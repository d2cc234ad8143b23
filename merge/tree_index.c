#include "merge/tree_index.h"

#include <inttypes.h>

bool pc_tree_init(pc_tree *tree, const pc_profile *profile, pc_error *err) {
    size_t len = profile->dictionary.nodes.len;
    *tree = (pc_tree){.len = len,
                      .nodes = profile->dictionary.nodes.items,
                      .end = PC_NEW_ARRAY(uint32_t, len),
                      .depth = PC_NEW_ARRAY(uint32_t, len)};
    if (!tree->end || !tree->depth)
        return pc_fail_nomem(err);
    for (size_t node = PC_ROOT + 1; node < len; node++) {
        tree->depth[node] = tree->depth[tree->nodes[node].parent] + 1;
        tree->max_depth = PC_MAX(tree->max_depth, tree->depth[node]);
    }
    for (uint32_t node = (uint32_t)len; node-- > 0;) {
        tree->end[node] = PC_MAX(tree->end[node], node + 1);
        uint32_t parent = tree->nodes[node].parent;
        if (node != PC_ROOT && !tree->end[parent])
            tree->end[parent] = tree->end[node];
    }
    return true;
}

void pc_tree_free(pc_tree *tree) {
    free(tree->end);
    free(tree->depth);
    *tree = (pc_tree){0};
}

pc_value *pc_tree_self(const pc_profile *profile, uint32_t metric) {
    pc_value *values = PC_NEW_ARRAY(pc_value, profile->dictionary.nodes.len);
    const pc_sparse_array *tree = pc_values_tree(&profile->values, metric);
    for (size_t slot = 0; values && slot < tree->len; slot++)
        values[tree->ids[slot]] = PC_CELLS(tree, pc_value)[slot];
    return values;
}

pc_value *pc_tree_inclusive(const pc_profile *profile, uint32_t metric) {
    pc_value *values = pc_tree_self(profile, metric);
    for (size_t node = profile->dictionary.nodes.len; values && node-- > PC_ROOT + 1;)
        values[profile->dictionary.nodes.items[node].parent] += values[node];
    return values;
}

bool pc_path_between(const pc_node *nodes, uint32_t ancestor, uint32_t node, pc_ids *path) {
    size_t depth = 0;
    for (uint32_t at = node; at > ancestor; at = nodes[at].parent)
        depth++;
    if (!PC_RESERVE(*path, depth))
        return false;
    for (path->len = depth; depth; node = nodes[node].parent)
        path->items[--depth] = nodes[node].frame;
    return true;
}

bool pc_tree_check_listing(const pc_profile *profile, uint32_t metric, pc_error *err) {
    enum { MOST_FRAMES = 100000000, MOST_MEAN_DEPTH = 1000 };
    const pc_node *nodes = profile->dictionary.nodes.items;
    uint32_t *depth = PC_NEW_ARRAY(uint32_t, profile->dictionary.nodes.len);
    if (!depth)
        return pc_fail_nomem(err);
    for (size_t node = PC_ROOT + 1; node < profile->dictionary.nodes.len; node++)
        depth[node] = depth[nodes[node].parent] + 1;
    uint64_t stacks = 0;
    uint64_t frames = 0;
    for (uint32_t listed = 0; listed < profile->values.trees.len; listed++) {
        const pc_sparse_array *self = pc_values_tree(&profile->values, listed);
        for (size_t slot = 0; (metric == PC_NONE || metric == listed) && slot < self->len; slot++) {
            bool is_listed = PC_CELLS(self, pc_value)[slot] != 0;
            stacks += is_listed;
            frames += is_listed ? depth[self->ids[slot]] : 0;
        }
    }
    free(depth);
    if (frames <= MOST_FRAMES || frames <= stacks * MOST_MEAN_DEPTH)
        return true;
    return pc_fail(err, PC_ERR_LIMIT,
                   "the stacks are too deep to list: %" PRIu64 " stacks have %" PRIu64
                   " frames in all; a .pcprof file holds them as a tree",
                   stacks, frames);
}
