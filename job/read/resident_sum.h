/* Adds up the resident memory of a rank's processes over time. The result does not depend on the
 * order in which they are added. */
#pragma once

#include "merge/time_series.h"

typedef struct {
    int64_t at; /* Unix nanoseconds */
    pc_value gain;
} pc_memory_change;

/* A zeroed one is empty. */
typedef struct {
    PC_VECTOR(pc_memory_change) changes;
    size_t processes;
    int64_t start, end; /* the earliest start, and the latest reading */
} pc_resident_sum;

void pc_resident_sum_free(pc_resident_sum *sum);

/* These two return false if memory ran out. */

/* Adds a writer's series, whose times count from `start_ns` in Unix nanoseconds. A process counts
 * from its first reading to its last. */
bool pc_resident_sum_add(pc_resident_sum *sum, const pc_series *series, pc_value start_ns);
/* Replaces the points of `series` by the sum's, whose times count from the earliest start. */
bool pc_resident_sum_write(pc_resident_sum *sum, pc_series *series);
