/* Follows the process's resident memory over time, in a bounded series that keeps the peaks. */
#pragma once

#include "merge/time_series.h"
#include "writer/common/ticker.h"

typedef struct {
    pc_series series;
    int64_t start;     /* Unix nanoseconds */
    int64_t inherited; /* bytes that a forked child shares with its parent */
} pc_resident;

/* `start` is the dump's PC_NOTE_START, or else its origin's start. Call it again in a forked child.
 * A merge adds up a rank's processes, so such a child records only what it gains. */
pc_resident pc_resident_start(int64_t start);
/* Call it at every tick; it reads once in an interval. A reading that cannot be had or kept is left
 * out, and so are all if another writer in this process records them. */
void pc_resident_sample(pc_resident *resident, const pc_tick *tick);
/* Sets `copy`, which is zeroed or in use, to the points for pc_builder_take_series under
 * PC_SERIES_RESIDENT. False if memory ran out. */
bool pc_resident_copy(pc_series *copy, const pc_resident *resident);
