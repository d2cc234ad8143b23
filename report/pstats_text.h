/* The tables that Python's pstats prints, character for character, but with control characters in
 * names escaped. The view's limit is one more restriction. */
#pragma once

#include "analysis/functions/callers_callees.h"
#include "report/render/options.h"

/* print_stats, less its list of input files. */
bool pc_pstats_text_stats(const pc_profile *profile, const pc_render_options *view,
                          const pc_selection *selection, pc_buffer *out, pc_error *err);
/* print_callers or print_callees. */
bool pc_pstats_text_calls(const pc_profile *profile, const pc_render_options *view,
                          const pc_selection *selection, pc_relation relation, pc_buffer *out,
                          pc_error *err);
