/* Reports what grew and what shrank, as a table or a differential flame graph. */
#pragma once

#include "analysis/diff/diff.h"
#include "report/render/context.h"

/* A context for the frames of both sides, without labels. */
pc_render_context pc_diff_context(const pc_diff *diff, const pc_render_options *view,
                                  pc_buffer *out);
/* The frame, and its self value's "before", "after" and "change". */
void pc_put_change(pc_render_context *context, const pc_diff_row *row);
