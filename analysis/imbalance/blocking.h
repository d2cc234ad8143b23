/* Tells blocked time that holds the job up from blocked time that waits for another rank. */
#pragma once

#include "analysis/imbalance/comparison.h"

/* For a profile with clocks, once the first `rows` of `waiting` have their distributions. Marks the
 * rows that are causes as findings, and counts the other ranks' blocked time as waiting where it is
 * an effect. False if memory ran out. */
bool pc_blocking_judge(pc_imbalance *imbalance, size_t rows);
/* Whether a row of that excess could be a cause. */
bool pc_blocking_may_matter(const pc_imbalance *imbalance, const pc_excess *row);
/* The program's function that makes a waiting call most, or `frame` itself if none is known. */
uint32_t pc_blocking_caller(const pc_rank_matrix *matrix, uint32_t frame);
