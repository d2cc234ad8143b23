/* Reads a profile that is in memory as if it were a .pcprof input of a job. */
#pragma once

#include "job/options.h"

/* Selects, rewrites and filters as `job` says. The caller frees `refined` either way. */
bool pc_refilter(const pc_merge_options *options, const pc_profile *profile, pc_profile *refined,
                 pc_error *err);
