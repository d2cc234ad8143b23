/* Keeps sums from overflowing, at no cost for each addition.
 *
 * A magnitude is the sum of the sizes of some self values, and so bounds every sum of them. Other
 * numbers, such as cumulative times, repeat the self values at each level of a stack. They count
 * 4,096 times less, which 128 bits still leave room for. */
#pragma once

#include "merge/measurements.h"

/* No profile's magnitude may reach this. Its square, times 2^31 ranks, fits a pc_u256. */
#define PC_SUM_LIMIT ((pc_value)1 << 112)

static inline pc_value pc_minor_magnitude(pc_value value) {
    return pc_value_abs(value) >> 12;
}

static inline pc_value pc_stat_magnitude(const pc_stat *stat, bool is_edge) {
    pc_value own = pc_value_abs(stat->self) + pc_value_abs(stat->calls) * PC_ONE;
    return (is_edge ? pc_minor_magnitude(own) : own) + pc_minor_magnitude(stat->cumulative) +
           pc_minor_magnitude(stat->primitive_calls) * PC_ONE;
}
