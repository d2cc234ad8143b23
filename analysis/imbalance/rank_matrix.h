/* Looks up what each rank has in each bucket of work and waiting
 * (analysis/imbalance/attribution.h).
 *
 * It is exact if the profile was read with PC_KEEP_RANK_MATRIX. A .pcprof file usually has less:
 * there a value below a row's cut-off is taken to be the mean of all such values of its function,
 * and a function's value is shared among its call paths as the spreads of those paths suggest. */
#pragma once

#include "analysis/imbalance/attribution.h"

enum { PC_KEEP_RANK_MATRIX = PC_KEEP_FUNCTION_SPREAD | PC_KEEP_RANK_TREES };

typedef struct {
    const pc_rank *row;
    pc_value total, waiting;
} pc_rank_times;

typedef struct {
    const pc_profile *profile;
    uint32_t metric;
    pc_population population;
    pc_call_graph graph;
    pc_attribution attribution;
    pc_rank_times *ranks; /* one for each row of the population */
    bool approximate;
    pc_value *values; /* by bucket: those of the rank that was last looked up */
    pc_ids touched;   /* the buckets in which that rank may have a value; the others hold 0 */

    struct pc_rank_matrix_function *functions; /* by frame */
    pc_value *node_inclusive;
    bool *is_touched;       /* by bucket */
    pc_ids unlisted_frames; /* those with a value that some row does not list */
} pc_rank_matrix;

/* Whether every rank's row has all its values. */
bool pc_rank_matrix_is_exact(const pc_profile *profile);

/* Whether a copy with every rank's own values is small enough to be made unasked, and kept. */
bool pc_rank_matrix_is_small(const pc_profile *profile);

/* `metric` is a name, or NULL for the default. Free the matrix even if this fails. */
bool pc_rank_matrix_init(pc_rank_matrix *matrix, const pc_profile *profile, const char *metric,
                         const pc_wait_rules *rules, pc_error *err);
void pc_rank_matrix_free(pc_rank_matrix *matrix);

/* Sets `values` to those of `ranks[index]`. With an exact row, the cost follows that row alone. */
void pc_rank_matrix_look_up(pc_rank_matrix *matrix, size_t index);

static inline pc_value pc_rank_matrix_value(const pc_rank_matrix *matrix, const pc_bucket *bucket) {
    return matrix->values[bucket - matrix->attribution.list.items];
}

/* Fails, and says what would work, unless the profile tells `fewest` ranks apart. */
bool pc_rank_matrix_require(const pc_profile *profile, size_t fewest, const char *command,
                            pc_error *err);
