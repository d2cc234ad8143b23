/* Accumulates how values are spread over ranks: for each metric, functions by self value and nodes
 * by inclusive value. pc_profile_spread turns an entry into the numbers that people read. */
#pragma once

#include "merge/measurements.h"
#include "merge/rankset_pool.h"

/* Covers only the ranks that ran the function or node. Ties go to the lower rank. */
typedef struct {
    pc_value min, max;
    pc_u256 squares;
    uint32_t min_rank, max_rank;
    uint32_t count; /* of rows, or PC_SPREAD_LOST */
    uint32_t set;   /* in the pool */
} pc_spread;

/* Marks an entry whose value was changed after ranks were added up; nothing else in it counts. */
#define PC_SPREAD_LOST UINT32_MAX

typedef enum { PC_BY_FUNCTION, PC_BY_NODE, PC_SPREAD_KINDS } pc_spread_kind;

typedef struct {
    pc_sparse_array of[PC_SPREAD_KINDS]; /* pc_spread by frame, and by node */
} pc_metric_spreads;

/* A zeroed pc_spreads is empty. */
typedef struct {
    PC_VECTOR(pc_metric_spreads) metrics;
    pc_rankset_pool pool;
} pc_spreads;

void pc_spreads_free(pc_spreads *spreads);
/* An empty column if there is none. */
const pc_sparse_array *pc_spreads_column(const pc_spreads *spreads, uint32_t metric,
                                         pc_spread_kind kind);

/* The functions below are false if memory ran out. */

/* Adds one rank's `values`: a pc_value for each frame or node that it ran. */
bool pc_spreads_add_rank(pc_spreads *spreads, uint32_t metric, pc_spread_kind kind, uint32_t rank,
                         const pc_sparse_array *values, pc_unions *unions);
/* Adds the rank to the sets of all its columns at once, so that equal sets stay one. `unions` has
 * what pc_spreads_add_rank left, which took each column at most once. */
bool pc_spreads_end_rank(pc_spreads *spreads, uint32_t rank, pc_unions *unions);
/* Adds other ranks' spreads. Entries that `remap` makes one are lost: maxima cannot be summed. */
bool pc_spreads_add(pc_spreads *spreads, const pc_spreads *more, const pc_remap *remap);
/* Marks as lost each entry whose value differs between two columns of pc_value. */
bool pc_spreads_lose_changed(pc_spreads *spreads, uint32_t metric, pc_spread_kind kind,
                             const pc_sparse_array *before, const pc_sparse_array *after);
/* Sorts the columns, and numbers the distinct sets in the order of their first use. */
bool pc_spreads_sort(pc_spreads *spreads);
