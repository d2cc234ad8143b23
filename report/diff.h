/* What grew and what shrank, as a table or a differential flame graph. */
#pragma once

#include "analysis/diff/diff.h"
#include "report/flame/flame.h"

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
