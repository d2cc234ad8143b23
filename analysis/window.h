/* Cuts a window of time out of a profile. */
#pragma once

#include "analysis/job_axis.h"

/* The frame of what a writer booked to a function because it kept too few of its call paths. */
#define PC_REMAINDER_FRAME "[remainder]"

/* In seconds since the job began. A zeroed one is the whole run. */
typedef struct {
    double from, to;
    bool has_from, has_to;
} pc_time_window;

static inline bool pc_time_window_is_set(const pc_time_window *window) {
    return window->has_from || window->has_to;
}

/* Widens `window` to whole intervals, and fills `part`, which the caller frees either way, with a
 * sorted profile of what was measured in them. It has the metrics that are known by interval, and
 * fails unless `metric` (a name, or NULL for the default) is one. `keep` has PC_KEEP_ flags. */
bool pc_profile_cut_window(pc_profile *part, const pc_profile *profile, pc_time_window *window,
                           const char *metric, unsigned keep, pc_error *err);
