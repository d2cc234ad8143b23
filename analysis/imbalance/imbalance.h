/* Finds the work that is unevenly shared among ranks. docs/imbalance.md explains the method. */
#pragma once

#include "analysis/imbalance/outliers.h"
#include "analysis/imbalance/rank_matrix.h"

typedef struct {
    const pc_bucket *bucket;
    double excess;                /* max - mean, scaled like the values; 0 without a spread */
    pc_distribution distribution; /* has `values` only in the first rows of a list */
    bool is_finding;              /* uneven, and large enough to matter to the job */
} pc_excess;

typedef PC_VECTOR(pc_excess) pc_excess_list; /* the largest first */

typedef struct {
    pc_rank_matrix matrix;
    pc_excess_list work, waiting;
    pc_distribution all_work, all_waiting; /* of each rank's sums */
    double mean_total;
    /* As the totals and the waiting, but without threads that only wait beside the others. */
    double mean_run, longest_run, mean_stall;

    pc_excess *first_finding; /* or NULL */
    bool work_is_uneven;      /* `all_work` would be a finding */
    bool is_diffuse;          /* the ranks' work differs by much more than any function's */
    bool is_unexplained;      /* a finding that no rank is seen to wait for */
    const pc_excess *mirror;  /* then the function that fills that time, or NULL */
    size_t lost;              /* buckets that have a value and no spread */

    pc_excess *delay;     /* a sleep or the like in which only a few ranks are held up, or NULL */
    bool sees_mpi;        /* some time is in MPI calls */
    bool has_roles;       /* groups of ranks run different functions for equally long */
    pc_rankset idle;      /* ranks with next to no work */
    pc_rankset odd_spans; /* ranks whose dumps cover an unusual span */
    bool spans_are_durations; /* in seconds; else they are the metric's totals */
    double shortest_span, longest_span, usual_span;
} pc_imbalance;

/* `profile`, or else its copy in the zeroed `joined` with one frame for all lines of a function,
 * over which its excess would be scattered. NULL on failure. */
const pc_profile *pc_imbalance_subject(const pc_profile *profile, pc_profile *joined,
                                       pc_error *err);

/* Gives at least the first `detailed` rows of each list their distribution. Free the result even
 * if this fails. */
bool pc_imbalance_find(pc_imbalance *imbalance, const pc_profile *profile, const char *metric,
                       const pc_wait_rules *rules, size_t detailed, pc_error *err);
void pc_imbalance_free(pc_imbalance *imbalance);

static inline bool pc_imbalance_is_balanced(const pc_imbalance *imbalance) {
    return !imbalance->first_finding && !imbalance->work_is_uneven;
}

/* Adds the ranks that stand apart in `distribution`, or the one with its maximum, and gives the
 * host that they share, or PC_EMPTY if none or all do. False if memory ran out. */
bool pc_imbalance_high_ranks(const pc_imbalance *imbalance, const pc_distribution *distribution,
                             pc_rankset *ranks, uint32_t *host);
