/* Finds which of some functions call themselves, directly or not, in the call tree. */
#pragma once

#include "merge/profile.h"

typedef struct {
    const pc_dictionary *dictionary;
    /* By node: the nearest one, from it upwards, that is the outermost call of a chosen function.
     * PC_ROOT if there is none. */
    uint32_t *outermost;
    pc_sparse_array recursive; /* bool by frame; it has only the chosen functions that recurse */
} pc_recursion;

/* `chosen` has a uint32_t cell for each function's frame. False if memory ran out or the work was
 * cancelled. Free the result in either case. */
bool pc_recursion_find(pc_recursion *recursion, const pc_dictionary *dictionary,
                       const pc_sparse_array *chosen);
void pc_recursion_free(pc_recursion *recursion);

/* Adds each self value of `tree` to the chosen functions on its stack, once to each. `by_frame` has
 * pc_value cells. False if memory ran out. */
bool pc_recursion_add_cumulative(const pc_recursion *recursion, const pc_sparse_array *tree,
                                 pc_sparse_array *by_frame);
