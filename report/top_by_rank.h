/* Writes `top --by-rank`: each rank's self value of each function, in long form. */
#pragma once

#include "report/render/context.h"

/* Only the first `count` rows of `functions` are listed, in that order within each rank. */
bool pc_write_top_by_rank(pc_render_context *context, const pc_function_table *functions,
                          size_t count, bool packed, pc_error *err);
