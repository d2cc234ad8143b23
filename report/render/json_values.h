/* Pieces of the JSON that reports print. For strings see pc_text_add_json. */
#pragma once

#include "merge/profile.h"

/* A value in its base unit: exact if it is whole, and else the nearest double. */
void pc_json_value(pc_buffer *out, pc_value value, int64_t scale);
/* The shortest text that reads back as `number`; null if it is not finite. */
void pc_json_double(pc_buffer *out, double number);
/* The members "ranks", "metric", "unit" and "total", with which a report's object opens. */
void pc_json_head(pc_buffer *out, const pc_profile *profile, uint32_t metric);
void pc_json_head_with_total(pc_buffer *out, const pc_profile *profile, uint32_t metric,
                             pc_value total);
