#include "analysis/memory/by_interval.h"

#include "analysis/memory/resample.h"
#include "merge/annotations.h"

#include <math.h>

/* In Unix nanoseconds, or as the rank's intervals count if its format has no such clock. */
static double start_of(const pc_rank *row, const pc_dictionary *dictionary) {
    double width = (double)pc_interval_width(row->axis.level);
    const pc_value *fact = pc_rank_fact(row, dictionary, PC_NOTE_START);
    double start = fact ? pc_value_to_double(*fact, PC_NANOSECOND) : INFINITY;
    double first = (double)row->axis.first * width;
    return start < first + row->axis.count * width ? start : first;
}

/* A series without a clock counts samples, which the intervals spread evenly over the run. Our
 * writers, who tell whether a dump is final, have a clock. */
static double stretch_of(const pc_rank *row, const pc_dictionary *dictionary,
                         const pc_series *series) {
    const pc_value *duration = pc_rank_fact(row, dictionary, PC_NOTE_DURATION);
    if (!duration || row->files > 1 || pc_rank_finality(row, dictionary) >= 0 ||
        pc_series_end(series) <= 0)
        return 1;
    return fmax(pc_value_to_double(*duration, PC_NANOSECOND) / (double)pc_series_end(series), 1);
}

static void add_rank(pc_interval_memory *interval, pc_value value) {
    interval->sum += value;
    interval->max = PC_MAX(interval->max, value);
    interval->ranks++;
}

/* An interval without a point has the value of the point before it. */
static void add_series(pc_interval_memory *intervals, const pc_job_axis *axis,
                       const pc_series *series, double start, double stretch) {
    size_t open = SIZE_MAX;
    pc_value highest = 0;
    for (size_t i = 0; i < series->points.len; i++) {
        const pc_point *point = &series->points.items[i];
        double seconds =
            (start - (double)axis->start + stretch * (double)point->at) / 1e9 - axis->offset;
        size_t index = (size_t)fmin(fmax(seconds / axis->width, 0), (double)axis->count - 1);
        for (open = i ? open : index; open < index; open++) {
            add_rank(&intervals[open], highest);
            highest = open + 1 < index ? series->points.items[i - 1].value : 0;
        }
        highest = PC_MAX(highest, point->value);
    }
    add_rank(&intervals[open], highest);
}

pc_interval_memory *pc_memory_by_interval(const pc_profile *profile, const char *series,
                                          const pc_job_axis *axis) {
    pc_interval_memory *intervals = PC_NEW_ARRAY(pc_interval_memory, axis->count);
    for (size_t i = 0; intervals && i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        const pc_series *own = pc_rank_series(row, &profile->dictionary, series);
        if (own && own->points.len && row->axis.count)
            add_series(intervals, axis, own, start_of(row, &profile->dictionary),
                       stretch_of(row, &profile->dictionary, own));
    }
    return intervals;
}
