/* Reports what the inputs are, and what they hold. */
#pragma once

#include "merge/profile.h"
#include "report/render/options.h"

/* As text or JSON. */
bool pc_report_info(const pc_profile *profile, const pc_render_options *view, pc_buffer *out,
                    pc_error *err);
