/* Draws groups of current stacks as a tree of their common frames, with the ranks at each. */
#pragma once

#include "analysis/where/where.h"
#include "report/render/context.h"

/* Shows the first `count` of the `total` groups in `order`, and returns how many that were. With a
 * `count` of 0 it shortens the stacks, and shows as many as fit a screen. */
size_t pc_where_write_tree(const pc_render_context *context, const pc_where *where,
                           const uint32_t *order, size_t total, size_t count);
