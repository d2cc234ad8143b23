/* Finds nodes of a call tree: by a key that is the same in every profile, or by their frames. */
#pragma once

#include "analysis/calltree/view.h"

/* A hash of a frame's file, line and name. Keys have 48 bits. */
uint64_t pc_frame_key(const pc_dictionary *dictionary, uint32_t frame);
/* A hash of each node's path, which the caller frees; NULL if memory ran out. */
uint64_t *pc_calltree_keys(const pc_calltree *tree);

/* The weight of the stacks that have a frame which is marked in `marks`. Gives the heaviest node
 * with such a frame, or the root. */
pc_value pc_calltree_match(const pc_calltree *tree, const bool *marks, uint32_t *heaviest);
