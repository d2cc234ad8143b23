/* Each rank's state, host, total and share of waiting. */
#pragma once

#include "analysis/imbalance/rank_matrix.h"
#include "report/render/context.h"

/* Needs PC_KEEP_FUNCTION_SPREAD, and for exact figures PC_KEEP_RANK_MATRIX. Fails with
 * PC_ERR_UNSUPPORTED if the ranks are already added up. */
bool pc_report_ranks(const pc_profile *profile, const pc_render_options *view,
                     const pc_wait_rules *waits, pc_buffer *out, pc_error *err);

/* The fields "total", "waiting" and "waiting_share". */
void pc_put_rank_times(pc_render_context *context, const pc_rank_times *times);
