/* Divides each rank's time into work, blocked time, waiting and time without a core: over the run,
 * in each interval and among its threads. It reads the rank store, one rank at a time. */
#pragma once

#include "analysis/imbalance/attribution.h"
#include "analysis/imbalance/clocks.h"
#include "analysis/imbalance/teams.h"

typedef struct {
    const pc_profile *profile;
    pc_population population;
    const pc_attribution *attribution;
    const pc_call_site *sites; /* NULL unless there are clocks or units */
    pc_clocks clocks;

    /* Blocked time is still all in `blocked` here; see pc_time_split_find_waiting. */
    pc_time_grid grid;
    bool all_are_timed;    /* every rank has intervals */
    pc_time_split *splits; /* by place in the population, over the run; only with clocks */
    pc_teams threads, workers;

    /* The rest is private. */
    uint8_t *kinds;       /* by node: the pc_wait_kind of its bucket */
    const pc_rank **rows; /* by place */
    size_t *first_unit;   /* by place: where its units start in `is_helper` */
    PC_VECTOR(bool) is_helper;
} pc_job_times;

/* The caller sets the first five fields and zeroes the rest. Free it even if this fails. */
bool pc_job_times_measure(pc_job_times *times, pc_error *err);
void pc_job_times_free(pc_job_times *times);

/* Whether a unit of the rank at `place` does next to nothing, so that nobody waits for it. */
static inline bool pc_job_times_is_helper(const pc_job_times *times, size_t place, uint32_t unit) {
    return unit != PC_NONE && times->is_helper.items[times->first_unit[place] + unit];
}

/* Fills `grid`, whose cells the caller frees either way, with the time of the nodes that
 * `is_chosen` marks, summed over threads. */
bool pc_job_times_of_nodes(const pc_job_times *times, const bool *is_chosen, pc_time_grid *grid,
                           pc_error *err);

/* Gets one rank's threads and workers, and a split of the whole run for each. False if memory ran
 * out. */
typedef bool pc_units_visitor(void *context, const pc_rank_units *rank,
                              const pc_time_split *splits);
/* The rank at `place` has several units, and `times` has its `sites`. */
bool pc_job_times_visit_units(const pc_job_times *times, size_t place, pc_units_visitor *visit,
                              void *context, pc_error *err);

/* Gets a part of a rank's load in an interval: work or blocked time, in its bucket. */
typedef void pc_load_visitor(void *context, size_t place, size_t interval, uint32_t bucket,
                             double value);
bool pc_job_times_visit_load(const pc_job_times *times, pc_load_visitor *visit, void *context,
                             pc_error *err);
