/* Compares ranks interval by interval. docs/imbalance.md explains the method. */
#pragma once

#include "analysis/imbalance/time_grid.h"

/* What the intervals show and the sums over the run may hide. */
typedef struct {
    enum { PC_STEADY, PC_MOVING, PC_EPISODE } shape;
    uint32_t *slowest; /* by interval: the place of the rank that holds the job up, or PC_NONE */
    bool *is_slow;     /* by place: the ranks that take turns, or share the episode */
    pc_stretch stretch;
    size_t turns;
    double excess;        /* over those intervals: the slowest rank's load less the mean */
    double high, typical; /* its load there, and a typical rank's */
} pc_over_time;

/* `sample_weight` is as for pc_sampling_noise. Free the result even if this fails, which it does
 * only if memory ran out. */
bool pc_over_time_compare(pc_over_time *result, const pc_time_grid *grid, double sample_weight);
void pc_over_time_free(pc_over_time *result);

/* The stretch that holds nearly all of the sum of `excess`, which has a value for each interval.
 * False if that takes most of the run. */
bool pc_over_time_locate(const double *excess, size_t count, pc_stretch *stretch);
/* Whether a stretch leaves out enough of a run of `count` intervals to be worth telling. */
bool pc_over_time_is_window(pc_stretch stretch, size_t count);
