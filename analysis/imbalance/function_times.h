/* Follows some functions through the intervals of a job. */
#pragma once

#include "analysis/imbalance/rank_matrix.h"

/* Fills `grid`, whose cells the caller frees either way, with the time in and beneath the functions
 * that match `pattern`. The matrix is that of pc_imbalance_measure. Fails if none matches. */
bool pc_function_times(const pc_rank_matrix *matrix, const char *pattern, pc_time_grid *grid,
                       pc_error *err);
