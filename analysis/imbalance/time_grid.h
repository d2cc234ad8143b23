/* Holds how each rank spent each interval of a job. Values are scaled like a pc_value. */
#pragma once

#include "analysis/job_axis.h"

/* A stretch of one rank's time. `work` is summed over its threads, and may exceed `elapsed`; the
 * others are parts of `elapsed`. */
typedef struct {
    double elapsed;
    double work;
    double blocked; /* for a cause of its own */
    double waiting; /* for other ranks */
    double ready;   /* with work to do, and no core */
    double
        inferred; /* the part of `waiting` that has no known name, and was told from the clocks */
} pc_time_split;

static inline void pc_time_split_add(pc_time_split *sum, const pc_time_split *more) {
    sum->elapsed += more->elapsed;
    sum->work += more->work;
    sum->blocked += more->blocked;
    sum->waiting += more->waiting;
    sum->ready += more->ready;
    sum->inferred += more->inferred;
}

/* The time in which the rank ran, or would have with a core. */
static inline double pc_time_split_busy(const pc_time_split *split) {
    return PC_MAX(split->elapsed - split->waiting - split->blocked, 0);
}

/* The share of that time in which it had a core. A run is that much shorter on an idle machine. */
static inline double pc_time_split_with_core(const pc_time_split *split) {
    return split->ready > 0 ? 1 - PC_MIN(split->ready / pc_time_split_busy(split), 1) : 1;
}

/* What other ranks may have to wait for. */
static inline double pc_time_split_load(const pc_time_split *split) {
    return split->work + split->blocked;
}

typedef struct {
    pc_job_axis axis;
    size_t ranks;
    pc_time_split *cells;
} pc_time_grid;

/* A rank's cells. `rank` is its place in the population. */
static inline pc_time_split *pc_time_grid_row(const pc_time_grid *grid, size_t rank) {
    return grid->cells + rank * grid->axis.count;
}

/* Turns blocked time into waiting where another rank meanwhile runs more, or is one of those that
 * `is_held` marks as blocked for a cause of their own. There are `count` cells a rank. False if
 * memory ran out. */
bool pc_time_split_find_waiting(pc_time_split *cells, size_t ranks, size_t count,
                                const bool *is_held);
