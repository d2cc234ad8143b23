#include "analysis/calltree/top_stacks.h"

static int heaviest_first(const void *left, const void *right) {
    const pc_cell *a = left;
    const pc_cell *b = right;
    return a->value != b->value ? PC_ORDER(b->value, a->value) : PC_ORDER(a->id, b->id);
}

bool pc_stacks_find(pc_stacks *stacks, const pc_profile *profile, uint32_t metric) {
    const pc_sparse_array *tree = pc_values_tree(&profile->values, metric);
    for (size_t slot = 0; slot < tree->len; slot++) {
        pc_cell stack = {PC_CELLS(tree, pc_value)[slot], metric, tree->ids[slot]};
        if (stack.value && !PC_PUSH(*stacks, stack))
            return false;
    }
    PC_SORT(*stacks, heaviest_first);
    return true;
}
