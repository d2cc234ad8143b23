/* Finds the work that is unevenly shared among ranks. docs/imbalance.md explains the method. */
#pragma once

#include "analysis/imbalance/comparison.h"

/* `profile`, or else its copy in the zeroed `joined` with one frame for all lines of a function,
 * over which its excess would be scattered. NULL on failure. */
const pc_profile *pc_imbalance_subject(const pc_profile *profile, pc_profile *joined,
                                       pc_error *err);

/* Fills in only `matrix`, with each rank's run and its parts, and `mean`. It takes any number of
 * ranks. Free the result even if this fails. */
bool pc_imbalance_measure(pc_imbalance *imbalance, const pc_profile *profile, const char *metric,
                          const pc_wait_rules *rules, pc_error *err);
/* Gives at least the first `detailed` rows of each list their distribution. Free the result even
 * if this fails. */
bool pc_imbalance_find(pc_imbalance *imbalance, const pc_profile *profile, const char *metric,
                       const pc_wait_rules *rules, size_t detailed, pc_error *err);
void pc_imbalance_free(pc_imbalance *imbalance);
