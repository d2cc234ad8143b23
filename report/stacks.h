/* The heaviest whole stacks, one frame a line. */
#pragma once

#include "merge/profile.h"
#include "report/render/options.h"

bool pc_report_stacks(const pc_profile *profile, const pc_render_options *view, pc_buffer *out,
                      pc_error *err);
