/* Keeps with a snapshot whether its job is stuck, for the log, the totals and the gauges. */
#pragma once

#include "merge/profile.h"

/* A zeroed one is not stuck. */
typedef struct {
    bool is_stuck;
    double seconds;
    double overdue; /* Unix time from which the job counts as ended, if no new dump has come */
    char suspects[256];
    char verdict[1024];
} pc_stuck;

/* `profile` is sorted. */
bool pc_stuck_find(pc_stuck *stuck, const pc_profile *profile, pc_error *err);
