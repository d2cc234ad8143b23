/* Cuts a window of a series into bins.
 *
 * A row is one measurement, numbered from 0. Bin i holds the rows above edge i up to and including
 * edge i + 1, and bin 0 also holds the window's first row. A bin between equal edges holds the row
 * at that edge again. */
#pragma once

#include "merge/dictionary.h"
#include "merge/time_series.h"

enum { PC_BINS_MAX = 300 };

typedef struct {
    size_t bins;
    uint64_t edges[PC_BINS_MAX + 1];
} pc_bin_edges;

static inline uint64_t pc_bin_edges_first_row(const pc_bin_edges *window, size_t bin) {
    return window->edges[bin] + (bin > 0);
}

typedef struct {
    uint64_t rows; /* 0 only where the window reaches beyond the series */
    pc_value sum, max;
    int64_t at;          /* of the first row that has `max` */
    uint32_t prefix;     /* the node that all of the bin's stacks pass through */
    uint32_t stack;      /* the most frequent; of equals, the first seen */
    uint64_t stack_rows; /* how often */
} pc_bin;

/* How many measurements the series stands for. It is exact if that is its number of points. */
uint64_t pc_series_rows(const pc_series *series);

/* The rows from `x0` to `x1` of `rows`, in up to PC_BINS_MAX bins. NaN stands for either end. A
 * window that is empty, reversed or out of range has no bins. */
pc_bin_edges pc_bin_edges_of(uint64_t rows, double x0, double x1, size_t most_bins);

static inline double pc_series_seconds(int64_t at) {
    return (double)at / 1e9;
}

/* The next three need a series that has points. */

static inline int64_t pc_series_end(const pc_series *series) {
    return series->points.items[series->points.len - 1].at;
}

/* When each of `count` rows, in rising order, was measured. The rows of a point are taken to be
 * evenly spaced since the point before. Rows beyond the series get the time of its last. */
void pc_series_times(const pc_series *series, const uint64_t *rows, size_t count, int64_t *times);
/* The reverse: the window whose edges are the last rows at or before `bins` + 1 rising times, or
 * row 0 if there is none yet. It lacks the bins that come after the series' end. */
pc_bin_edges pc_bin_edges_at(const pc_series *series, const int64_t *times, size_t bins);

/* Fills a bin for each of the window's. A point that stands for several rows counts as that many
 * of its value. With no `nodes` (a dictionary's), stacks are left out. False if memory ran out. */
bool pc_resample(const pc_series *series, const pc_node *nodes, const pc_bin_edges *window,
                 pc_bin *bins);

/* In units of `scale`, for a bin that has rows. Whole numbers give the correctly rounded mean. */
static inline double pc_bin_mean(const pc_bin *bin, int64_t scale) {
    return pc_value_to_double(bin->sum, scale) / (double)bin->rows;
}
