#include "analysis/imbalance/clocks.h"

#include "merge/lookup.h"

/* A rank may also have files of a profiler that knows no clocks. */
static bool covers(const pc_clocks *clocks, const pc_rank *row) {
    if (!pc_rank_has_metric(row, clocks->blocked) || !pc_rank_has_metric(row, clocks->running) ||
        pc_rank_is_inexact(row))
        return false;
    pc_value covered = pc_rank_total(row, clocks->running) + pc_rank_total(row, clocks->blocked) +
                       pc_rank_total(row, clocks->ready);
    return 2 * covered >= pc_rank_total(row, PC_TIME);
}

pc_clocks pc_clocks_of(const pc_profile *profile, pc_population population) {
    pc_clocks none = {population.metric, PC_NONE, PC_NONE};
    pc_clocks clocks = {pc_profile_find_metric(profile, "cpu:seconds"),
                        pc_profile_find_metric(profile, "blocked:seconds"),
                        pc_profile_find_metric(profile, "ready:seconds")};
    if (population.metric != PC_TIME || clocks.blocked == PC_NONE || !population.count)
        return none;
    if (clocks.running == PC_NONE) {
        clocks.running = PC_TIME;
        clocks.is_derived = true;
    }
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (pc_population_has(profile, population, row) && !covers(&clocks, row))
            return none;
    }
    return clocks;
}

bool pc_clocks_scan(const pc_clocks *clocks, const pc_profile *profile, const pc_rank *row,
                    pc_scan *scan, pc_error *err) {
    const uint32_t metrics[] = {clocks->running, clocks->blocked, clocks->ready};
    for (size_t i = 0; i < PC_COUNT(metrics); i++) {
        scan->metric = metrics[i];
        if (metrics[i] != PC_NONE && !pc_store_scan(&profile->store, row, scan, err))
            return false;
    }
    return true;
}
