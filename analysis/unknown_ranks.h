/* Says in words which ranks have no value in a metric. */
#pragma once

#include "merge/profile.h"

/* Writes "rank 5 has no metric 'time'", or nothing if every rank that was read counts in `metric`.
 * The text is raw: make it printable. */
void pc_unknown_ranks_describe(const pc_profile *profile, uint32_t metric, pc_buffer *out);
/* Writes the warning for a merge whose inputs do not all have its default metric, or nothing. */
void pc_unknown_ranks_warning(const pc_profile *profile, pc_buffer *out);
