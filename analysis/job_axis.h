/* Puts the intervals of all ranks on one axis, in seconds since the job began. */
#pragma once

#include "merge/profile.h"

/* With no times in the profile, `count` is 0. */
typedef struct {
    unsigned level; /* see merge/interval.h */
    int64_t first;  /* the number of the first interval at that level */
    size_t count;
    int64_t start; /* of the job, in Unix nanoseconds */
    double width;  /* in seconds */
    double offset; /* from the job's start to that of the first interval; may be negative */
} pc_job_axis;

typedef struct {
    size_t from, to; /* intervals of that axis; `to` is one past the last */
} pc_stretch;

/* Its intervals are the widest of any rank, and wider if there would be more than `most`. */
pc_job_axis pc_job_axis_of(const pc_profile *profile, size_t most);

/* Seconds from the job's start to that of interval `index`, which may be one past the last. */
static inline double pc_job_axis_seconds(const pc_job_axis *axis, size_t index) {
    return PC_MAX(axis->offset + (double)index * axis->width, 0);
}

/* The index of one of the row's own intervals. */
static inline size_t pc_job_axis_index(const pc_job_axis *axis, const pc_rank *row,
                                       int64_t interval) {
    return (size_t)((interval >> (axis->level - row->axis.level)) - axis->first);
}

/* Fails, and says which inputs would do, unless some rank has the metric by interval. `metric` is a
 * name, or NULL for the default. */
bool pc_job_axis_require(const pc_profile *profile, const char *metric, pc_error *err);
