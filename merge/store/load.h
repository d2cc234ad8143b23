/* Gets one rank's values back from its block, in the ids of its profile.
 *
 * Each function takes a scan that is zeroed or has been used, and which the caller frees. */
#pragma once

#include "merge/store/store.h"

/* Adds the whole run's values to the empty `values`. Below PC_DETAIL_ALL the stats have only their
 * self time and calls. */
bool pc_rank_load(const pc_rank_store *store, const pc_rank *row, pc_scan *scan, pc_values *values,
                  pc_error *err);
/* Adds the rank's units to `breakdown`, and `with_values` their values and those by interval. Ids
 * go through `remap`. */
bool pc_rank_load_breakdown(const pc_rank_store *store, const pc_rank *row, pc_scan *scan,
                            const pc_remap *remap, bool with_values, pc_breakdown *breakdown,
                            pc_error *err);
/* Replaces `self` (pc_value by frame) by the rank's self values in one metric. A function that is
 * absent has none, or below PC_DETAIL_SELF one that is not known. */
bool pc_rank_load_self(const pc_rank_store *store, const pc_dictionary *dictionary,
                       const pc_rank *row, uint32_t metric, pc_scan *scan, pc_sparse_array *self,
                       pc_error *err);
/* Replaces `largest` by the `most` largest values of `self` that are not zero, the largest first.
 * False if memory ran out. */
bool pc_largest_values(const pc_sparse_array *self, size_t most, pc_cells *largest);
