#include "merge/population.h"

#include "merge/annotations.h"

/* Whether the writer's sampler made the metric in this row, and not a counter of that name. */
static bool is_from_sampler(const pc_dictionary *dictionary, const pc_rank *row, uint32_t metric) {
    pc_bytes name = pc_metric_name(dictionary, metric);
    return (pc_bytes_is(name, "samples") || pc_bytes_is(name, "cpu")) &&
           pc_rank_fact(row, dictionary, PC_NOTE_PERIOD);
}

/* Other profilers declare their metrics in every file. profconcat's writers, whose dumps have an
 * origin, add one when the program first uses a region, a counter or an MPI call. */
static bool is_counter(const pc_profile *profile, uint32_t metric) {
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (pc_rank_has_metric(row, metric) && pc_rank_has_origin(row, &profile->dictionary) &&
            !is_from_sampler(&profile->dictionary, row, metric))
            return true;
    }
    return false;
}

bool pc_population_has(const pc_profile *profile, pc_population population, const pc_rank *row) {
    if (!pc_rank_has_data(row))
        return false;
    /* A row with no metric at all recorded that nothing happened. */
    if (population.metric == PC_NONE || !row->totals.len ||
        pc_rank_has_metric(row, population.metric))
        return true;
    return population.is_counter && pc_rank_has_origin(row, &profile->dictionary);
}

pc_population pc_profile_population(const pc_profile *profile, uint32_t metric) {
    pc_population population = {.metric = metric, .repeated = PC_NONE};
    population.is_counter = metric != PC_NONE && is_counter(profile, metric);
    uint32_t previous = PC_NONE;
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (!pc_population_has(profile, population, row)) {
            population.unknown += pc_rank_has_data(row);
            continue;
        }
        if (row->number == previous)
            population.repeated = PC_MIN(population.repeated, previous);
        previous = row->number;
        population.count++;
    }
    if (profile->values.traits & PC_UNATTRIBUTED)
        population.count = 0;
    return population;
}

size_t pc_profile_rank_count(const pc_profile *profile, uint32_t metric) {
    pc_population population = pc_profile_population(profile, metric);
    size_t numbers = pc_rankset_size(&profile->ranks);
    return PC_MAX(population.count, numbers - PC_MIN(population.unknown, numbers));
}

bool pc_profile_unknown_ranks(const pc_profile *profile, uint32_t metric, pc_rankset *ranks) {
    pc_population population = pc_profile_population(profile, metric);
    for (size_t i = 0; population.unknown && i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (pc_rank_has_data(row) && !pc_population_has(profile, population, row) &&
            !pc_rankset_add(ranks, row->number))
            return false;
    }
    return true;
}

/* The largest size that any dump gives for its job, or 0. */
static uint32_t world_size(const pc_profile *profile) {
    pc_value size = 0;
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_value *own =
            pc_rank_fact(&profile->rows.items[i], &profile->dictionary, PC_NOTE_WORLD_SIZE);
        size = own ? PC_MAX(size, *own / PC_ONE) : size;
    }
    return (uint32_t)PC_MIN(size, PC_RANK_MAX);
}

bool pc_profile_absent_ranks(const pc_profile *profile, pc_rankset *ranks) {
    pc_rankset seen = {0};
    bool ok = pc_rankset_unite(&seen, &profile->ranks);
    for (size_t i = 0; ok && i < profile->rows.len; i++)
        ok = pc_rankset_add(&seen, profile->rows.items[i].number);
    uint32_t end = world_size(profile);
    if (pc_rankset_size(&seen) > 1 && pc_rankset_is_dense(&seen))
        end = PC_MAX(end, pc_rankset_end(&seen));
    if (ok && end > 0)
        ok = pc_rankset_difference(ranks, &(pc_rankset){&(pc_range){0, end - 1}, 1}, &seen);
    pc_rankset_free(&seen);
    return ok;
}

/* The lowest rank of the population that is not in `ranks`, or PC_NONE. */
static uint32_t first_outside(const pc_profile *profile, pc_population population,
                              const pc_rankset *ranks) {
    if (!population.unknown)
        return pc_rankset_first_outside(&profile->ranks, ranks);
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (!pc_rankset_has(ranks, row->number) && pc_population_has(profile, population, row))
            return row->number;
    }
    return PC_NONE;
}

/* Counts the ranks that never ran it, of which `absent` is the lowest, as zeros. */
static void count_zeros(pc_spread_summary *summary, uint32_t absent) {
    if (summary->min > 0 || (summary->min == 0 && absent < summary->min_rank)) {
        summary->min = 0;
        summary->min_rank = absent;
    }
    if (summary->max < 0 || (summary->max == 0 && absent < summary->max_rank)) {
        summary->max = 0;
        summary->max_rank = absent;
    }
}

bool pc_profile_spread(const pc_profile *profile, pc_population population, uint32_t metric,
                       pc_spread_kind kind, uint32_t id, pc_value sum, pc_spread_summary *summary) {
    const pc_spread *entry =
        PC_FIND(pc_spreads_column(&profile->spreads, metric, kind), pc_spread, id);
    if (!entry || entry->count == PC_SPREAD_LOST || !population.count)
        return false;
    *summary =
        (pc_spread_summary){.min = entry->min,
                            .max = entry->max,
                            .mean = (double)sum / (double)population.count,
                            .deviation = pc_u256_deviation(entry->squares, sum, population.count),
                            .min_rank = entry->min_rank,
                            .max_rank = entry->max_rank,
                            .ranks = &profile->spreads.pool.items[entry->set].ranks};
    if (entry->count < population.count) {
        uint32_t absent = first_outside(profile, population, summary->ranks);
        count_zeros(summary, absent != PC_NONE ? absent : population.repeated);
    }
    return true;
}
