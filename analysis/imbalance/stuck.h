/* Makes a finding of a job that is stuck. */
#pragma once

#include "analysis/imbalance/comparison.h"

/* Sets the comparison's `where`, and if the job is stuck puts that before all other findings. */
bool pc_imbalance_find_stuck(pc_imbalance *imbalance, const pc_wait_rules *rules, pc_error *err);
