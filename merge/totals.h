/* What a sum over ranks stands for. */
#pragma once

#include "merge/profile.h"

/* How many ranks were added up; a number that came twice counts twice. */
size_t pc_profile_rank_count(const pc_profile *profile);
/* How many functions have stats, or lie on a stack that has a value. Frames that only a note or a
 * series names are left out, unless memory runs out. */
size_t pc_profile_function_count(const pc_profile *profile);
/* Whether the metric grows as time passes, so that waiting shows in it. */
bool pc_metric_is_clock(const pc_dictionary *dictionary, uint32_t metric);
