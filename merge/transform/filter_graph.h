/* Applies the filters to function stats, which have no stacks. Private to
 * merge/transform/filter.c. */
#pragma once

#include "merge/measurements.h"

/* Which expressions a frame matches. */
enum { PC_FOCUSED = 1 << 0, PC_IGNORED = 1 << 1, PC_HIDDEN = 1 << 2 };

/* These add the changed stats of `values` to `passed`, and mark it PC_ESTIMATED if they had to
 * guess. `matches` is by frame. False if memory ran out. */

/* Keeps the time under a focused function (all, without `has_focus`) and under no ignored one. */
bool pc_stats_select(pc_dictionary *dictionary, const uint8_t *matches, bool has_focus,
                     const pc_values *values, pc_values *passed);
/* Gives the self time and the callees of hidden functions to their callers. */
bool pc_stats_hide(pc_dictionary *dictionary, const uint8_t *matches, const pc_values *values,
                   pc_values *passed);
