/* Checks what a profile's times really measure. pstats has no units, so a file that was written
 * from bytes or samples has those as its times. */
#pragma once

#include "merge/profile.h"

/* "NAME:UNIT" of what the sorted profile's times really are; empty if they are seconds. */
pc_bytes pc_profile_stats_metric(const pc_profile *profile);
/* Fails if such numbers have been added to seconds, or to numbers of a third kind. */
bool pc_profile_check_units(const pc_profile *profile, pc_error *err);
