#include "analysis/functions/recursion.h"

#include "base/cancel.h"

static bool is_inner_call(const pc_recursion *recursion, uint32_t node) {
    const pc_node *nodes = recursion->dictionary->nodes.items;
    uint32_t above = recursion->outermost[nodes[node].parent];
    while (above != PC_ROOT && nodes[above].frame != nodes[node].frame)
        above = recursion->outermost[nodes[above].parent];
    return above != PC_ROOT;
}

bool pc_recursion_find(pc_recursion *recursion, const pc_dictionary *dictionary,
                       const pc_sparse_array *chosen) {
    *recursion = (pc_recursion){dictionary, PC_NEW_ARRAY(uint32_t, dictionary->nodes.len)};
    if (!recursion->outermost)
        return false;
    for (uint32_t node = 1; node < dictionary->nodes.len; node++) {
        if (pc_is_cancelled(node))
            return false;
        pc_node here = dictionary->nodes.items[node];
        recursion->outermost[node] = recursion->outermost[here.parent];
        if (!PC_FIND(chosen, uint32_t, here.frame))
            continue;
        if (!is_inner_call(recursion, node))
            recursion->outermost[node] = node;
        else if (!PC_TOUCH(&recursion->recursive, bool, here.frame))
            return false;
    }
    return true;
}

void pc_recursion_free(pc_recursion *recursion) {
    free(recursion->outermost);
    pc_sparse_array_free(&recursion->recursive);
    *recursion = (pc_recursion){0};
}

bool pc_recursion_add_cumulative(const pc_recursion *recursion, const pc_sparse_array *tree,
                                 pc_sparse_array *by_frame) {
    const pc_node *nodes = recursion->dictionary->nodes.items;
    for (size_t slot = 0; slot < tree->len; slot++)
        for (uint32_t node = recursion->outermost[tree->ids[slot]]; node != PC_ROOT;
             node = recursion->outermost[nodes[node].parent])
            if (!pc_column_add(by_frame, nodes[node].frame, PC_CELLS(tree, pc_value)[slot]))
                return false;
    return true;
}
