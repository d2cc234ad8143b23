/* Gathers all that holds a job up into one list of findings. */
#pragma once

#include "analysis/imbalance/comparison.h"

/* Fills `findings`: with the rows that the sums over the run have marked, and with what the
 * intervals, the threads, the workers and the time without a core show. */
bool pc_diagnose(pc_imbalance *imbalance, pc_error *err);
