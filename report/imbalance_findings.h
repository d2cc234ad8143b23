/* Describes each kind of finding in plain sentences. The text is raw: make it printable. */
#pragma once

#include "analysis/imbalance/imbalance.h"
#include "report/render/context.h"

/* What is found, where and when, and what mending it would win. It ends with no full stop. */
void pc_finding_write(const pc_imbalance *imbalance, const pc_finding *finding,
                      const pc_render_context *context, pc_buffer *out);
/* "thread 0 (solver)" or "worker 2 (process 4711)". */
void pc_team_member_write(const pc_dictionary *dictionary, const pc_team *team, size_t index,
                          bool is_worker, pc_buffer *out);
/* "9.15 s", or "1,200 samples". */
void pc_amount_write(const pc_render_context *context, double value, pc_buffer *out);
