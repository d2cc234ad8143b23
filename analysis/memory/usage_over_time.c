#include "analysis/memory/usage_over_time.h"

#include "merge/annotations.h"

static bool ran_longer(const pc_rank_timeline *a, const pc_rank_timeline *b) {
    int order = PC_ORDER(pc_series_end(a->series), pc_series_end(b->series));
    return order ? order > 0 : a->samples > b->samples;
}

static bool find_ranks(pc_usage_over_time *timeline, const pc_profile *profile, const char *name) {
    for (size_t i = 0; i < profile->rows.len; i++) {
        pc_rank_timeline rank = {.row = &profile->rows.items[i]};
        rank.series = pc_rank_series(rank.row, &profile->dictionary, name);
        rank.samples = rank.series ? pc_series_rows(rank.series) : 0;
        if (!rank.samples)
            continue;
        if (!timeline->ranks.len || ran_longer(&rank, &timeline->longest))
            timeline->longest = rank;
        timeline->exact &= rank.samples == rank.series->points.len;
        if (!PC_PUSH(timeline->ranks, rank))
            return false;
    }
    return true;
}

void pc_timeline_rank_bins(const pc_usage_over_time *timeline, const pc_rank_timeline *rank,
                           pc_bin *bins) {
    pc_bin_edges window = timeline->window;
    memset(bins, 0, window.bins * sizeof *bins);
    if (rank->row != timeline->longest.row)
        window = pc_bin_edges_at(rank->series, timeline->edge_times, window.bins);
    pc_resample(rank->series, NULL, &window, bins); /* only stacks need memory */
}

static void find_times(pc_usage_over_time *timeline) {
    const pc_bin_edges *window = &timeline->window;
    uint64_t rows[PC_BINS_MAX] = {0};
    int64_t begins[PC_BINS_MAX];
    for (size_t i = 0; i < window->bins; i++)
        rows[i] = pc_bin_edges_first_row(window, i);
    pc_series_times(timeline->longest.series, rows, window->bins, begins);
    for (size_t i = 0; i < window->bins; i++)
        timeline->band[i].seconds = pc_series_seconds(begins[i]);
    pc_series_times(timeline->longest.series, window->edges, window->bins + 1,
                    timeline->edge_times);
    if (!window->edges[0])
        timeline->edge_times[0] = INT64_MIN; /* other ranks may have earlier samples */
}

/* Ranks come in the order of their numbers, so ties go to the lower. */
static void widen(pc_band *band, const pc_bin *bin, uint32_t rank) {
    if (!band->ranks || bin->max < band->min) {
        band->min = bin->max;
        band->min_rank = rank;
    }
    if (!band->ranks || bin->max > band->max) {
        band->max = bin->max;
        band->max_rank = rank;
    }
    band->ranks++;
    band->sum += bin->max;
}

static void add_rank(pc_usage_over_time *timeline, pc_rank_timeline *rank) {
    pc_bin bins[PC_BINS_MAX];
    pc_timeline_rank_bins(timeline, rank, bins);
    for (; rank->bins < timeline->window.bins && bins[rank->bins].rows; rank->bins++) {
        const pc_bin *bin = &bins[rank->bins];
        widen(&timeline->band[rank->bins], bin, rank->row->number);
        if (!rank->bins || bin->max > rank->peak) {
            rank->peak = bin->max;
            rank->peak_bin = rank->bins;
        }
    }
}

static int compare_peaks(const void *left, const void *right) {
    const pc_rank_timeline *a = left;
    const pc_rank_timeline *b = right;
    if (!a->bins != !b->bins)
        return PC_ORDER(b->bins, a->bins);
    return a->peak != b->peak ? PC_ORDER(b->peak, a->peak) : PC_ORDER(a->row, b->row);
}

bool pc_usage_over_time_init(pc_usage_over_time *timeline, const pc_profile *profile,
                             const char *name, double x0, double x1, size_t most_bins,
                             pc_error *err) {
    *timeline = (pc_usage_over_time){.exact = true};
    if (!find_ranks(timeline, profile, name))
        return pc_fail_nomem(err);
    if (!timeline->ranks.len)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "the inputs have no samples of %s memory; memray captures%s have them", name,
                       strcmp(name, PC_SERIES_RESIDENT) == 0
                           ? ", profconcat's writers and vmprof's --mem"
                           : "");
    timeline->window = pc_bin_edges_of(timeline->longest.samples, x0, x1, most_bins);
    find_times(timeline);
    for (size_t i = 0; i < timeline->ranks.len; i++)
        add_rank(timeline, &timeline->ranks.items[i]);
    PC_SORT(timeline->ranks, compare_peaks);
    return pc_resample(timeline->longest.series, profile->dictionary.nodes.items, &timeline->window,
                       timeline->bins) ||
           pc_fail_nomem(err);
}

void pc_usage_over_time_free(pc_usage_over_time *timeline) {
    free(timeline->ranks.items);
    timeline->ranks.items = NULL;
}

double pc_timeline_mean(const pc_usage_over_time *timeline, size_t bin) {
    if (timeline->ranks.len == 1)
        return pc_bin_mean(&timeline->bins[bin], PC_ONE);
    return pc_bytes_as_double(timeline->band[bin].sum) / (double)timeline->band[bin].ranks;
}
