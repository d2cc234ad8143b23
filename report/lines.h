/* Reports the values of some functions by line, and by the machine code that a JIT made of them. */
#pragma once

#include "analysis/functions/line_table.h"
#include "merge/profile.h"
#include "report/render/context.h"

/* "line" and "cumulative" in `scale`, or for machine code "address" and "samples". */
void pc_put_line(pc_render_context *context, const pc_line *entry, int64_t scale);
