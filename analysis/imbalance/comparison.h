/* Holds a comparison of ranks, as analysis/imbalance/imbalance.h makes it. */
#pragma once

#include "analysis/imbalance/findings.h"
#include "analysis/imbalance/rank_matrix.h"
#include "analysis/where/where.h"

#include <math.h>

typedef struct {
    const pc_bucket *bucket;
    double excess;                /* max - mean, scaled like the values; 0 without a spread */
    pc_distribution distribution; /* has `values` only in the first rows of a list */
    bool has_less_work;           /* its high ranks work less in all than a typical rank */
    bool is_finding;              /* uneven, and large enough to matter to the job */
} pc_excess;

typedef PC_VECTOR(pc_excess) pc_excess_list; /* the largest first */

typedef struct {
    pc_rank_matrix matrix;
    pc_excess_list work, waiting;
    pc_distribution all_work, all_waiting; /* of each rank's sums */
    double mean_total;
    double sample_weight;
    pc_time_split mean; /* of the ranks' runs */
    double longest_run;
    bool is_waiting_unknown; /* on some rank, so that `mean` has only a part of it */

    pc_findings findings;
    pc_where where; /* what the current stacks show */

    /* What the sums over the run show. */
    pc_excess *first_finding;        /* or NULL */
    bool work_is_uneven;             /* `all_work` would be a finding */
    bool is_diffuse;                 /* the ranks' work differs by much more than any function's */
    bool is_unexplained;             /* a finding that no rank is seen to wait for */
    const pc_excess *hidden_waiting; /* then the function that fills that time, or NULL */
    size_t lost;                     /* buckets that have a value and no spread */

    pc_excess *delay;     /* a sleep or the like in which only a few ranks are held up, or NULL */
    bool sees_mpi;        /* some time is in MPI calls */
    bool has_roles;       /* groups of ranks run different functions for equally long */
    pc_rankset idle;      /* ranks with next to no work */
    pc_rankset odd_spans; /* ranks whose dumps cover an unusual span */
    bool spans_are_durations; /* in seconds; else they are the metric's totals */
    double shortest_span, longest_span, usual_span;
} pc_imbalance;

static inline bool pc_imbalance_is_balanced(const pc_imbalance *imbalance) {
    return !imbalance->findings.len;
}

static inline bool pc_imbalance_blames(const pc_imbalance *imbalance, const pc_bucket *bucket) {
    for (size_t i = 0; i < imbalance->findings.len; i++)
        if (imbalance->findings.items[i].bucket == bucket)
            return true;
    return false;
}

/* Whether there is anything to compare: several ranks, or the threads or workers of one. */
static inline bool pc_imbalance_has_peers(const pc_imbalance *imbalance) {
    const pc_rank_matrix *matrix = &imbalance->matrix;
    return matrix->population.count > 1 || matrix->times.threads.worst.members.len ||
           matrix->times.workers.worst.members.len;
}

/* The share of the ranks' time in which they wait, from 0 to 1; NAN if it is not known. */
static inline double pc_imbalance_waiting_share(const pc_imbalance *imbalance) {
    if (imbalance->is_waiting_unknown)
        return NAN;
    return imbalance->mean.elapsed != 0 ? imbalance->mean.waiting / imbalance->mean.elapsed : 0;
}
