/* When a rank dumps. With collectives, each rank's pause stops the whole job, so all pause at once:
 * at multiples of the period on the wall clock. Only the writing is spread out. */
#pragma once

#include "base/env/origin.h"

#include <math.h>

/* The first instant after `now`. */
static inline double pc_schedule_next(double now, double every) {
    return (floor(now / every) + 1) * every;
}

/* The first dump comes after one to three seconds, or sooner if the period is shorter. */
static inline double pc_schedule_first(double start, double every) {
    double early = pc_schedule_next(start + 1, 2);
    return fmin(early, pc_schedule_next(start + fmin(every / 2, 1), every));
}

/* How long after the instant this rank writes. */
static inline double pc_schedule_delay(const pc_origin *origin, double every) {
    static const double longest = 2, apart = 0.002;
    uint32_t size = origin->size ? origin->size : (uint32_t)(longest / apart);
    return fmin(fmin(every / 2, longest), size * apart) * (origin->rank % size) / size;
}
