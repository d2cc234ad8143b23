/* Follows the process's resident memory over time, in a bounded series that keeps the peaks. */
#pragma once

#include "merge/time_series.h"
#include "writer/common/ticker.h"

/* Call it at every tick; it reads once in an interval. `start` is the dump's PC_NOTE_START in Unix
 * nanoseconds. `series` starts zeroed. A reading that cannot be had or kept is left out. */
void pc_resident_sample(pc_series *series, const pc_tick *tick, int64_t start);
/* Sets `copy`, which is zeroed or in use, to the points of `series`, for pc_builder_take_series
 * under PC_SERIES_RESIDENT. False if memory ran out. */
bool pc_resident_copy(pc_series *copy, const pc_series *series);
