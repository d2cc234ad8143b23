/* Lists the whole stacks of a sorted profile's call tree, ordered by their self values. */
#pragma once

#include "merge/profile.h"

typedef PC_VECTOR(pc_cell) pc_stacks; /* by node, the heaviest first */

/* Lists those whose value is not 0. False if memory ran out. */
bool pc_stacks_find(pc_stacks *stacks, const pc_profile *profile, uint32_t metric);
