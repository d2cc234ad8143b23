/* Sums a job's memory by rank, stack and function. The profile is sorted, and has
 * PC_KEEP_FUNCTION_SPREAD and PC_KEEP_SELF_VALUES. */
#pragma once

#include "merge/annotations_memory.h"
#include "merge/lookup.h"

/* Whether the metric's values are sums of several ranks' peaks. Ranks peak at different moments, so
 * the job never need have held that much at once, and every view says so. */
bool pc_is_upper_bound(const pc_profile *profile, uint32_t metric);
#define PC_UPPER_BOUND_LABEL "sum of each rank's peak: an upper bound"

/* The ranks whose files were cut off. When one rank dies its launcher ends the others, so the first
 * is the one to look at. */
typedef struct {
    size_t ranks;
    const pc_rank *first; /* NULL if there is none */
    double seconds;       /* how long it ran; infinite if that is not known */
} pc_cut_ranks;

pc_cut_ranks pc_cut_ranks_of(const pc_profile *profile);

/* Two metrics: of the high watermark, or of what was left at the end. */
typedef struct {
    uint32_t bytes, count;
} pc_memory_metrics;

/* Fails if the profile has no memray captures in it. */
bool pc_memory_metrics_of(const pc_profile *profile, bool leaks, pc_memory_metrics *metrics,
                          pc_error *err);

/* Bytes and allocations of the frame, node or string `id`. */
typedef struct {
    pc_value bytes, count;
    uint32_t id;
} pc_alloc_stat;

typedef PC_VECTOR(pc_alloc_stat) pc_alloc_stats;

/* Puts those with most bytes, or with most allocations, first. */
void pc_alloc_stats_sort(pc_alloc_stats *list, bool by_count);
/* Adds each stack that holds something, by node. False if memory ran out. */
bool pc_memory_stacks(const pc_profile *profile, pc_memory_metrics metrics, pc_alloc_stats *stacks);

typedef struct {
    const pc_rank *row;
    pc_value bytes, count;
    pc_cell largest; /* the line that holds most of `bytes`; its value is 0 if there is none */
} pc_rank_memory;

enum { PC_SIZE_BINS = 10 };

typedef struct {
    uint64_t least, most; /* bytes */
    pc_value count;
} pc_size_bin;

/* A zeroed one is empty. It borrows from the profile. */
typedef struct {
    pc_memory_metrics metrics;
    PC_VECTOR(pc_rank_memory) ranks; /* the highest first */
    pc_alloc_stats held;             /* by innermost frame */

    /* Of all allocations, freed or not. Aggregated captures add nothing to these. */
    bool has_all;
    size_t ranks_without_all;
    pc_alloc_stat all;
    pc_alloc_stats allocated;  /* by innermost frame */
    pc_alloc_stats allocators; /* by string, the most used first; no bytes */
    size_t bins;               /* 0 or PC_SIZE_BINS, which are memray's: even in log(size) */
    pc_size_bin histogram[PC_SIZE_BINS];
    bool sizes_rounded;
} pc_memory_stats;

/* Free the stats even if this fails. */
bool pc_memory_stats_init(pc_memory_stats *stats, const pc_profile *profile, bool leaks,
                          pc_error *err);
void pc_memory_stats_free(pc_memory_stats *stats);
