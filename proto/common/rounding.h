/* Rounds values for the formats that hold only whole numbers. */
#pragma once

#include "merge/fixed_point.h"

/* `value` in whole `unit`s. What rounding leaves over goes through `*carry`, which starts at 0, to
 * the next value that needs rounding, so that many small values keep their total. */
static inline pc_value pc_round_carrying(pc_value value, int64_t unit, pc_value *carry) {
    pc_value whole = value / unit;
    if (whole * unit == value)
        return whole;
    whole = pc_value_divide(value + *carry, unit);
    *carry += value - whole * unit;
    return whole;
}
