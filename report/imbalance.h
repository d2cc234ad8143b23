/* Which ranks hold the job up, and in which functions. */
#pragma once

#include "analysis/imbalance/rank_matrix.h"
#include "report/render/options.h"

/* Needs PC_KEEP_FUNCTION_SPREAD, and for exact figures PC_KEEP_RANK_MATRIX. Fails with
 * PC_ERR_UNSUPPORTED if the profile does not tell two ranks apart. */
bool pc_report_imbalance(const pc_profile *profile, const pc_render_options *view,
                         const pc_wait_rules *waits, pc_buffer *out, pc_error *err);
