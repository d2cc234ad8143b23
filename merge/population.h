/* Decides which ranks of a sorted profile count in a metric, and gives the spread over those.
 *
 * A rank that did not run a function counts as zero. A rank is unknown, and does not count, if its
 * file was empty or unreadable, or if its profiler could not have recorded the metric. */
#pragma once

#include "merge/profile.h"

typedef struct {
    uint32_t metric;   /* PC_NONE stands for any */
    bool is_counter;   /* profconcat's writers record the metric only in the ranks that use it */
    size_t count;      /* of the rows that count; 0 if the profile has no per-rank data */
    size_t unknown;    /* the rows that have data, but not in this metric */
    uint32_t repeated; /* the lowest number that two counted rows have, or PC_NONE */
} pc_population;

pc_population pc_profile_population(const pc_profile *profile, uint32_t metric);
bool pc_population_has(const pc_profile *profile, pc_population population, const pc_rank *row);
/* How many ranks were added up in `metric`, or in any for PC_NONE. A number that came twice counts
 * twice. */
size_t pc_profile_rank_count(const pc_profile *profile, uint32_t metric);

/* These two add to `ranks`, and are false if memory ran out. */

/* The ranks that have data, but not in `metric`. */
bool pc_profile_unknown_ranks(const pc_profile *profile, uint32_t metric, pc_rankset *ranks);
/* The ranks of which nothing was seen, not even a bad file: up to the job's size where the dumps
 * record it, and otherwise the gaps in the rank numbers. Numbers that fill less than half of 0 to
 * the largest, such as process ids, have no gaps. */
bool pc_profile_absent_ranks(const pc_profile *profile, pc_rankset *ranks);

/* A spread as people read it: over the whole population, where a rank that never ran the
 * function counts as zero. */
typedef struct {
    pc_value min, max;
    double mean, deviation; /* scaled like the values */
    uint32_t min_rank, max_rank;
    const pc_rankset *ranks; /* those that ran it; borrowed from the profile */
} pc_spread_summary;

/* Summarises a function or node whose self or inclusive value over all ranks is `sum`. False if
 * its spread was lost or never kept. */
bool pc_profile_spread(const pc_profile *profile, pc_population population, uint32_t metric,
                       pc_spread_kind kind, uint32_t id, pc_value sum, pc_spread_summary *summary);
