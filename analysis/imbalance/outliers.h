/* Classifies how one quantity is spread over the ranks: even, a few ranks apart from the rest, or
 * spread wide.
 */
#pragma once

#include "base/rankset.h"

typedef enum { PC_EVEN, PC_OUTLIER, PC_GROUP, PC_WIDE } pc_pattern_kind;

typedef struct {
    double *values;   /* by place in the population; the owner fills them */
    bool *is_unknown; /* likewise, or NULL if all are known; such a value is small, and is held as 0
                       */
    double min, mean, max;
    double median; /* the lower of the two, if there are two */
    size_t max_at;
    double noise; /* the excess that sampling alone may give */
    pc_pattern_kind pattern;
    size_t high_count; /* the ranks that stand apart, or else the one with the maximum */
    double high_from;  /* the least of their values */
    double typical;    /* the median of the other ranks */
} pc_distribution;

/* Fills in the rest from `values`. `sample_weight` is what one sample weighs, or 0 for measured
 * values. False if memory ran out. */
bool pc_distribution_describe(pc_distribution *distribution, size_t count, double sample_weight);

/* False if memory ran out. */
bool pc_distribution_mark_unknown(pc_distribution *distribution, size_t count, size_t place);
void pc_distribution_free(pc_distribution *distribution);

/* Whether the rank at `place` stands apart, or else is the one with the maximum. */
static inline bool pc_distribution_is_high(const pc_distribution *distribution, size_t place) {
    return distribution->high_count > 1 ? distribution->values[place] >= distribution->high_from
                                        : place == distribution->max_at;
}

/* "even", "outlier", "group" or "wide". */
const char *pc_pattern_name(pc_pattern_kind pattern);

/* Sorts `values`, the least first. */
void pc_sort_doubles(double *values, size_t count);
/* The median, or the lower of the two. It reorders `values`, of which there is at least one. */
double pc_lower_median(double *values, size_t count);
