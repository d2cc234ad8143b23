/* The values of some functions line by line, and by the machine code that a JIT made of them. */
#pragma once

#include "merge/profile.h"
#include "report/render/options.h"

/* The view's limit holds for the functions that match `pattern`. */
bool pc_report_lines(const pc_profile *profile, const pc_render_options *view, const char *pattern,
                     pc_buffer *out, pc_error *err);
