/* Reports which ranks hold the job up, and in which functions. */
#pragma once

#include "analysis/imbalance/imbalance.h"
#include "analysis/imbalance/rank_matrix.h"
#include "report/render/context.h"

/* "verdict", "balanced", "caveats", "approximate" and "unequal_spans". The context has labels. */
void pc_put_verdict(pc_render_context *context, const pc_imbalance *im);
/* "waiting_share", "blocked_share" and "ready_share". */
void pc_put_shares(pc_render_context *context, const pc_imbalance *im);
/* The frame, "excess", "pattern", "ranks", "kind", "from", "to", and what only its kind has. */
void pc_put_finding(pc_render_context *context, const pc_finding *finding);
