/* Reports what grew and what shrank, as a table or a differential flame graph. */
#pragma once

#include "analysis/diff/diff.h"
#include "report/render/context.h"

/* Makes the context show the frames of both sides. */
void pc_render_context_set_diff(pc_render_context *context, const pc_diff *diff);
/* The frame, and its self value's "before", "after" and "change". */
void pc_put_change(pc_render_context *context, const pc_diff_row *row);
