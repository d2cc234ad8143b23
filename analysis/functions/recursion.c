#include "analysis/functions/recursion.h"

#include "base/cancel.h"

/* The chosen functions on the stack of one node. */
typedef struct {
    uint32_t node;  /* an outermost call, or PC_ROOT */
    bool *is_on_it; /* by frame */
} open_calls;

static uint32_t call_above(const pc_recursion *recursion, uint32_t node) {
    return recursion->outermost[recursion->dictionary->nodes.items[node].parent];
}

/* It goes only as far up as the two stacks differ, so a walk in depth-first order is linear. A
 * parent's id is lower than its children's. */
static void move_to(open_calls *open, const pc_recursion *recursion, uint32_t target) {
    const pc_node *nodes = recursion->dictionary->nodes.items;
    uint32_t common = open->node;
    for (uint32_t other = target; other != common;) {
        if (other > common) {
            other = call_above(recursion, other);
        } else {
            open->is_on_it[nodes[common].frame] = false;
            common = call_above(recursion, common);
        }
    }
    for (uint32_t node = target; node != common; node = call_above(recursion, node))
        open->is_on_it[nodes[node].frame] = true;
    open->node = target;
}

static bool mark_calls(pc_recursion *recursion, const pc_sparse_array *chosen, open_calls *open) {
    const pc_dictionary *dictionary = recursion->dictionary;
    for (uint32_t node = 1; node < dictionary->nodes.len; node++) {
        if (pc_is_cancelled(node))
            return false;
        uint32_t frame = dictionary->nodes.items[node].frame;
        recursion->outermost[node] = call_above(recursion, node);
        if (!PC_FIND(chosen, uint32_t, frame))
            continue;
        move_to(open, recursion, recursion->outermost[node]);
        if (!open->is_on_it[frame])
            recursion->outermost[node] = node;
        else if (!PC_TOUCH(&recursion->recursive, bool, frame))
            return false;
    }
    return true;
}

bool pc_recursion_find(pc_recursion *recursion, const pc_dictionary *dictionary,
                       const pc_sparse_array *chosen) {
    *recursion = (pc_recursion){dictionary, PC_NEW_ARRAY(uint32_t, dictionary->nodes.len)};
    open_calls open = {PC_ROOT, PC_NEW_ARRAY(bool, dictionary->frames.len)};
    bool ok = recursion->outermost && open.is_on_it && mark_calls(recursion, chosen, &open);
    free(open.is_on_it);
    return ok;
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
