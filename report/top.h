/* The functions that cost most, and how their self values are spread over ranks. */
#pragma once

#include "analysis/functions/sort_spec.h"
#include "merge/profile.h"
#include "report/render/options.h"

/* Zeroed options are the defaults. */
typedef struct {
    pc_selection selection;
    bool as_pstats; /* the text of print_stats, whatever the view's form */
} pc_top_options;

/* Shows the spread if the profile has PC_KEEP_FUNCTION_SPREAD. */
bool pc_report_top(const pc_profile *profile, const pc_render_options *view,
                   const pc_top_options *options, pc_buffer *out, pc_error *err);
