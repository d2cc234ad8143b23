/* Reports each rank's state, host, total and share of waiting. */
#pragma once

#include "analysis/imbalance/rank_matrix.h"
#include "report/render/context.h"

/* The fields "waiting" and "waiting_share". */
void pc_put_rank_waiting(pc_render_context *context, const pc_rank_times *times);
