/* Puts all ranks' memory on the job's axis of time, which allows for their different starts. */
#pragma once

#include "analysis/job_axis.h"

/* Each rank that runs in the interval counts with its highest value there. */
typedef struct {
    pc_value sum, max;
    size_t ranks;
} pc_interval_memory;

/* One for each interval, which the caller frees; NULL if memory ran out. */
pc_interval_memory *pc_memory_by_interval(const pc_profile *profile, const char *series,
                                          const pc_job_axis *axis);
