/* The sum of one metric over all ranks: a bare number in its base unit, or JSON. */
#pragma once

#include "merge/profile.h"
#include "report/render/options.h"

bool pc_report_total(const pc_profile *profile, const pc_render_options *view, pc_buffer *out,
                     pc_error *err);
