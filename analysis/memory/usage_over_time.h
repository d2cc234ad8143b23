/* Combines the ranks' memory over time. Ranks are not sampled at one pace, so the window counts the
 * samples of the rank that ran longest, and the others are lined up with it by the time since their
 * own start. */
#pragma once

#include "analysis/memory/resample.h"
#include "merge/profile.h"

typedef struct {
    const pc_rank *row;
    const pc_series *series;
    uint64_t samples;
    size_t bins;     /* how many of the window's it reaches; 0 if it ended before */
    pc_value peak;   /* in the window */
    size_t peak_bin; /* the first that has it */
} pc_rank_timeline;

/* One bin, over the ranks that still run. Each counts with its highest. */
typedef struct {
    size_t ranks;
    pc_value min, max, sum;
    uint32_t min_rank, max_rank;
    double seconds; /* when it begins */
} pc_band;

/* A zeroed one is empty. It borrows from the profile. */
typedef struct {
    PC_VECTOR(pc_rank_timeline) ranks; /* those that have the series, the highest peak first */
    pc_rank_timeline longest;          /* the rank whose samples the window counts */
    bool exact;                        /* no rank's neighbouring samples were joined */
    pc_bin_edges window;
    int64_t edge_times[PC_BINS_MAX + 1];
    pc_band band[PC_BINS_MAX];
    pc_bin bins[PC_BINS_MAX]; /* of the longest, with stacks */
} pc_usage_over_time;

/* Of the series `name` of a sorted profile; for the window see pc_bin_edges_of. Fails if no rank
 * has the series. Free the timeline even then. */
bool pc_usage_over_time_init(pc_usage_over_time *timeline, const pc_profile *profile,
                             const char *name, double x0, double x1, size_t most_bins,
                             pc_error *err);
void pc_usage_over_time_free(pc_usage_over_time *timeline);

/* Fills one of `bins` for each of the window's, without stacks. A rank that was not sampled during
 * a bin keeps its last value; after its end the bins have no rows. */
void pc_timeline_rank_bins(const pc_usage_over_time *timeline, const pc_rank_timeline *rank,
                           pc_bin *bins);

/* In bytes. It is that of the bin's samples for one rank, and else of the band. */
double pc_timeline_mean(const pc_usage_over_time *timeline, size_t bin);

static inline double pc_bytes_as_double(pc_value bytes) {
    return pc_value_to_double(bytes, PC_ONE);
}
