#include "analysis/imbalance/outliers.h"

#include "analysis/sampling_noise.h"

#include <math.h>

/* The least excess, as a share of the mean, that is more than jitter. A spread needs more, since
 * the largest of many noisy values always lies some way above their mean. */
static const double least_apart = 0.05;
static const double least_wide = 0.10;
/* Among so few values, a gap opens by chance. */
enum { FEW_RANKS = 4 };

const char *pc_pattern_name(pc_pattern_kind pattern) {
    static const char *const names[] = {"even", "outlier", "group", "wide"};
    return names[pattern];
}

static int compare_doubles(const void *a, const void *b) {
    return PC_ORDER(*(const double *)a, *(const double *)b);
}

void pc_sort_doubles(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
}

/* Hoare's selection, which takes linear time where sorting each interval's ranks would not. */
double pc_lower_median(double *values, size_t count) {
    ptrdiff_t middle = (ptrdiff_t)(count - 1) / 2;
    ptrdiff_t first = 0;
    ptrdiff_t last = (ptrdiff_t)count - 1;
    while (first < last) {
        double pivot = values[middle];
        ptrdiff_t low = first;
        ptrdiff_t high = last;
        while (low <= high) {
            while (values[low] < pivot)
                low++;
            while (values[high] > pivot)
                high--;
            if (low > high)
                break;
            double moved = values[low];
            values[low++] = values[high];
            values[high--] = moved;
        }
        first = high < middle ? low : first;
        last = middle < low ? high : last;
    }
    return values[middle];
}

/* How many of the largest values, at most half, lie beyond a clear gap; else 0. A gap is clear if
 * it is twice the reach of the values below it, from their median up. */
static size_t count_apart(const double *sorted, size_t count) {
    size_t best = 0;
    double widest = 0;
    for (size_t high = 1; high <= count / 2; high++) {
        size_t rest = count - high;
        double gap = sorted[rest] - sorted[rest - 1];
        if (gap > widest && gap >= 2 * (sorted[rest - 1] - sorted[(rest - 1) / 2])) {
            widest = gap;
            best = high;
        }
    }
    /* A small step under a long slope is no gap. */
    return 4 * widest >= sorted[count - 1] - sorted[(count - best - 1) / 2] ? best : 0;
}

bool pc_distribution_describe(pc_distribution *distribution, size_t count, double sample_weight) {
    pc_distribution *d = distribution;
    double *sorted = PC_NEW_ARRAY(double, count);
    if (!sorted)
        return false;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += sorted[i] = d->values[i];
        if (d->values[i] > d->values[d->max_at])
            d->max_at = i;
    }
    pc_sort_doubles(sorted, count);
    d->min = sorted[0];
    d->max = sorted[count - 1];
    d->median = sorted[(count - 1) / 2];
    d->mean = d->min == d->max ? d->max : sum / (double)count;
    size_t apart = count_apart(sorted, count);
    double excess = d->max - d->mean;
    d->noise = pc_sampling_noise(d->mean, count, sample_weight, 1);
    if (excess <= (apart && count > FEW_RANKS ? least_apart : least_wide) * fabs(d->mean) ||
        fmax(excess, d->mean - d->min) <= d->noise)
        d->pattern = PC_EVEN;
    else
        d->pattern = apart == 0 ? PC_WIDE : apart == 1 ? PC_OUTLIER : PC_GROUP;
    d->high_count = d->pattern == PC_GROUP ? apart : 1;
    d->high_from = sorted[count - d->high_count];
    d->typical = sorted[(PC_MAX(count - d->high_count, 1) - 1) / 2];
    free(sorted);
    return true;
}

bool pc_distribution_mark_unknown(pc_distribution *distribution, size_t count, size_t place) {
    if (!distribution->is_unknown)
        distribution->is_unknown = PC_NEW_ARRAY(bool, count);
    if (distribution->is_unknown)
        distribution->is_unknown[place] = true;
    return distribution->is_unknown;
}

void pc_distribution_free(pc_distribution *distribution) {
    free(distribution->values);
    free(distribution->is_unknown);
}
