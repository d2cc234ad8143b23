/* The callers or callees of some functions, or everything beneath them. */
#pragma once

#include "analysis/functions/callers_callees.h"
#include "report/render/options.h"

typedef struct {
    const char *pattern; /* picks the functions, before the selection's own restrictions */
    pc_relation relation;
    pc_selection selection; /* by cumulative value, unless it has keys */
    bool as_pstats;         /* the text of print_callers or print_callees; not for PC_BENEATH */
} pc_calls_options;

/* The view's limit holds for the functions, and for the rows under each. */
bool pc_report_calls(const pc_profile *profile, const pc_render_options *view,
                     const pc_calls_options *options, pc_buffer *out, pc_error *err);
