/* Looks up what each rank has in each bucket of work and waiting
 * (analysis/imbalance/attribution.h).
 *
 * With clocks, work is CPU time, blocked time has buckets of its own, and time without a core is in
 * none, unless it was spent waiting for other ranks.
 *
 * It is exact if every rank's self values were kept. Where a file has only the largest of them, the
 * others are not known, and a bucket that holds any of those says so. */
#pragma once

#include "analysis/imbalance/job_times.h"

enum { PC_KEEP_RANK_MATRIX = PC_KEEP_FUNCTION_SPREAD | PC_KEEP_SELF_VALUES };

typedef struct {
    const pc_rank *row;
    pc_value total;          /* of the metric */
    pc_value work, in_waits; /* the sums of its buckets */
    /* How long it ran, however many threads it had, and the parts of that. pc_imbalance_measure
     * sets them. */
    pc_value run, waiting, blocked, ready;
    bool may_wait_more; /* some of its values are not known, and may be waiting too */
} pc_rank_times;

typedef struct {
    const pc_profile *profile;
    uint32_t metric;
    pc_population population;
    pc_call_graph graph;
    pc_attribution attribution;
    pc_job_times times;
    pc_rank_times *ranks; /* one for each row of the population */
    bool approximate;     /* some rank's values are not all known */
    pc_value *values;     /* by bucket: those of the rank that was last looked up; 0 if not known */
    pc_ids touched;       /* the buckets in which that rank has a value */

    size_t place;
    const pc_rank *row;    /* that rank */
    bool *is_touched;      /* by bucket */
    uint32_t *only_bucket; /* by frame: the bucket that has all of its value, or PC_NONE */
    pc_call_site *sites;
    pc_scan scan;
    bool needs_all; /* of each rank's values, whatever a pass selects */
} pc_rank_matrix;

/* `metric` is a name, or NULL for the default. Free the matrix even if this fails. */
bool pc_rank_matrix_init(pc_rank_matrix *matrix, const pc_profile *profile, const char *metric,
                         const pc_wait_rules *rules, pc_error *err);
void pc_rank_matrix_free(pc_rank_matrix *matrix);

/* A pass over the ranks selects the buckets that it needs, so that under MPI only those come to
 * rank 0. Its look-ups then give no meaningful value for the others. */
typedef bool pc_bucket_test(const pc_bucket *bucket, const void *context);
bool pc_rank_matrix_select(pc_rank_matrix *matrix, pc_bucket_test *is_needed, const void *context,
                           pc_error *err);
/* Sets `values` to those of `ranks[index]`. The cost follows that rank alone. */
bool pc_rank_matrix_look_up_selected(pc_rank_matrix *matrix, size_t index, pc_error *err);
/* Whether that rank's value in the bucket is known. */
bool pc_rank_matrix_knows(const pc_rank_matrix *matrix, const pc_bucket *bucket);

static inline pc_value pc_rank_matrix_value(const pc_rank_matrix *matrix, const pc_bucket *bucket) {
    return matrix->values[bucket - matrix->attribution.list.items];
}

/* Fails, and says what would work, unless the profile tells `fewest` ranks apart. */
bool pc_rank_matrix_require(const pc_profile *profile, size_t fewest, const char *command,
                            pc_error *err);
