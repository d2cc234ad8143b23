/* Reports which ranks hold the job up, and in which functions. */
#pragma once

#include "analysis/imbalance/imbalance.h"
#include "analysis/imbalance/rank_matrix.h"
#include "report/render/context.h"

/* "verdict", "balanced", "caveats", "approximate" and "unequal_spans". The context has labels. */
void pc_put_verdict(pc_render_context *context, const pc_imbalance *im);
/* The functions that the verdict blames, one at a time and then NULL. `*place` starts at 0. */
const pc_excess *pc_next_finding(const pc_imbalance *im, size_t *place);
/* The frame, "excess", "pattern" and "ranks". `row` is NULL for the finding that the ranks' work
 * as a whole is uneven. */
void pc_put_finding(pc_render_context *context, const pc_imbalance *im, const pc_excess *row);
