/* Finds the metrics that divide a thread's time into running, blocked and ready without a core. */
#pragma once

#include "merge/population.h"

/* Without clocks only `running` is set: it is the metric itself. */
typedef struct {
    uint32_t running, blocked, ready; /* or PC_NONE */
    bool is_derived; /* there is no CPU time, so `running` is all time and holds the others too */
} pc_clocks;

/* Clocks stand in for PC_TIME, if every rank of the population has them for most of its time. */
pc_clocks pc_clocks_of(const pc_profile *profile, pc_population population);

static inline bool pc_clocks_are_known(const pc_clocks *clocks) {
    return clocks->blocked != PC_NONE;
}

/* How a value of one metric counts towards each clock: 1, 0 or -1 times. */
typedef struct {
    int running, blocked, ready;
} pc_clock_signs;

static inline pc_clock_signs pc_clocks_signs(const pc_clocks *clocks, uint32_t metric) {
    pc_clock_signs signs = {metric == clocks->running, metric == clocks->blocked,
                            metric == clocks->ready};
    signs.running -= clocks->is_derived && (signs.blocked || signs.ready);
    return signs;
}

/* As pc_store_scan, for each of the clocks' metrics in turn. */
bool pc_clocks_scan(const pc_clocks *clocks, const pc_profile *profile, const pc_rank *row,
                    pc_scan *scan, pc_error *err);
