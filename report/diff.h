/* What grew and what shrank, as a table or a differential flame graph. */
#pragma once

#include "analysis/diff/diff.h"
#include "report/flame/flame.h"
#include "report/render/context.h"

#define PC_USUAL_NOISE ((pc_value)PC_ONE) /* 1% */

/* Zeroed options give a table, and judge nothing. */
typedef struct {
    bool judges; /* growth against `limits` */
    pc_diff_limits limits;
    bool as_flame;
    pc_flame_options flame;
} pc_diff_options;

/* If the total or a function grew beyond the limits, a sentence that says so is put in the empty
 * `verdict`, which may be NULL. */
bool pc_report_diff(const pc_profile *before, const pc_profile *after,
                    const pc_render_options *view, const pc_diff_options *options, pc_buffer *out,
                    pc_buffer *verdict, pc_error *err);

/* A context for the frames of both sides, without labels. */
pc_render_context pc_diff_context(const pc_diff *diff, const pc_render_options *view,
                                  pc_buffer *out);
/* The frame, and its self value's "before", "after" and "change". */
void pc_put_change(pc_render_context *context, const pc_diff_row *row);
