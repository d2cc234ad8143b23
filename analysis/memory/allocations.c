#include "analysis/memory/allocations.h"

#include "analysis/memory/resample.h"
#include "merge/lookup.h"
#include "merge/store/load.h"

#include <math.h>

static const pc_cell *first_cell(const pc_cells *cells, uint32_t metric) {
    for (size_t i = 0; i < cells->len; i++)
        if (cells->items[i].metric == metric)
            return &cells->items[i];
    return NULL;
}

bool pc_is_upper_bound(const pc_profile *profile, uint32_t metric) {
    pc_bytes name = pc_metric_name(&profile->dictionary, metric);
    if (!pc_bytes_is(name, PC_METRIC_PEAK_BYTES) && !pc_bytes_is(name, PC_METRIC_PEAK_ALLOCATIONS))
        return false;
    pc_population population = pc_profile_population(profile, metric);
    size_t files = 0;
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        files += pc_population_has(profile, population, row) ? row->files : 0;
    }
    return files > 1 || pc_profile_rank_count(profile, metric) > 1;
}

static double seconds_run(const pc_rank *row, const pc_dictionary *dictionary) {
    const pc_value *duration = pc_rank_fact(row, dictionary, PC_NOTE_DURATION);
    const pc_series *series = pc_rank_series(row, dictionary, PC_SERIES_RESIDENT);
    if (row->files > 1) /* which of them was cut is not known */
        return INFINITY;
    if (duration)
        return pc_value_to_double(*duration, PC_SECOND);
    return series && series->points.len ? pc_series_seconds(pc_series_end(series)) : INFINITY;
}

pc_cut_ranks pc_cut_ranks_of(const pc_profile *profile) {
    pc_cut_ranks cut = {0};
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (row->state != PC_RANK_CUT)
            continue;
        double seconds = seconds_run(row, &profile->dictionary);
        if (!cut.ranks++ || seconds < cut.seconds)
            cut = (pc_cut_ranks){cut.ranks, row, seconds};
    }
    return cut;
}

bool pc_memory_metrics_of(const pc_profile *profile, bool leaks, pc_memory_metrics *metrics,
                          pc_error *err) {
    const char *bytes = leaks ? PC_METRIC_LEAKED_BYTES : PC_METRIC_PEAK_BYTES;
    const char *count = leaks ? PC_METRIC_LEAKED_ALLOCATIONS : PC_METRIC_PEAK_ALLOCATIONS;
    *metrics = (pc_memory_metrics){pc_profile_find_metric(profile, bytes),
                                   pc_profile_find_metric(profile, count)};
    return (metrics->bytes != PC_NONE && metrics->count != PC_NONE) ||
           pc_fail(err, PC_ERR_UNSUPPORTED,
                   "this report needs memray captures, and the inputs lack their %s; for resident "
                   "memory, give --report timeline",
                   metrics->bytes == PC_NONE ? bytes : count);
}

static int compare_by_bytes(const void *left, const void *right) {
    const pc_alloc_stat *a = left;
    const pc_alloc_stat *b = right;
    if (a->bytes != b->bytes)
        return PC_ORDER(b->bytes, a->bytes);
    return a->count != b->count ? PC_ORDER(b->count, a->count) : PC_ORDER(a->id, b->id);
}

static int compare_by_count(const void *left, const void *right) {
    const pc_alloc_stat *a = left;
    const pc_alloc_stat *b = right;
    return a->count != b->count ? PC_ORDER(b->count, a->count) : compare_by_bytes(a, b);
}

void pc_alloc_stats_sort(pc_alloc_stats *list, bool by_count) {
    PC_SORT(*list, by_count ? compare_by_count : compare_by_bytes);
}

bool pc_memory_stacks(const pc_profile *profile, pc_memory_metrics metrics,
                      pc_alloc_stats *stacks) {
    for (uint32_t node = 0; node < profile->dictionary.nodes.len; node++) {
        pc_alloc_stat stack = {pc_profile_node_self(profile, metrics.bytes, node),
                               pc_profile_node_self(profile, metrics.count, node), node};
        if ((stack.bytes || stack.count) && !PC_PUSH(*stacks, stack))
            return false;
    }
    return true;
}

/* Adds up the stacks by their innermost frames. */
static bool group_by_frame(const pc_dictionary *dictionary, const pc_alloc_stats *stacks,
                           pc_alloc_stats *lines) {
    if (!PC_EXTEND(*lines, dictionary->frames.len))
        return false;
    for (size_t i = 0; i < stacks->len; i++) {
        pc_alloc_stat stack = stacks->items[i];
        if (stack.id == PC_ROOT)
            continue;
        uint32_t frame = dictionary->nodes.items[stack.id].frame;
        pc_alloc_stat *line = &lines->items[frame];
        *line = (pc_alloc_stat){line->bytes + stack.bytes, line->count + stack.count, frame};
    }
    lines->len = 0;
    for (size_t frame = 0; frame < dictionary->frames.len; frame++)
        if (lines->items[frame].bytes || lines->items[frame].count)
            lines->items[lines->len++] = lines->items[frame];
    return true;
}

static int compare_ranks(const void *left, const void *right) {
    const pc_rank_memory *a = left;
    const pc_rank_memory *b = right;
    return a->bytes != b->bytes ? PC_ORDER(b->bytes, a->bytes) : PC_ORDER(a->row, b->row);
}

static bool find_ranks(pc_memory_stats *stats, const pc_profile *profile) {
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        const pc_cell *total = first_cell(&row->totals, stats->metrics.bytes);
        if (!total)
            continue;
        stats->ranks_without_all += !pc_rank_fact(row, &profile->dictionary, PC_NOTE_PEAK_TIME);
        pc_rank_memory rank = {row, total->value, pc_rank_total(row, stats->metrics.count)};
        if (!PC_PUSH(stats->ranks, rank))
            return false;
    }
    PC_SORT(stats->ranks, compare_ranks);
    return true;
}

static bool find_largest_lines(pc_memory_stats *stats, const pc_profile *profile, pc_error *err) {
    pc_scan scan = {0};
    pc_sparse_array self = {0};
    pc_cells largest = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < stats->ranks.len; i++) {
        pc_rank_memory *rank = &stats->ranks.items[i];
        ok = pc_rank_load_self(&profile->store, &profile->dictionary, rank->row,
                               stats->metrics.bytes, &scan, &self, err) &&
             (pc_largest_values(&self, 1, &largest) || pc_fail_nomem(err));
        if (ok && largest.len)
            rank->largest = largest.items[0];
    }
    free(largest.items);
    pc_sparse_array_free(&self);
    pc_scan_free(&scan);
    return ok;
}

static bool read_allocation_notes(pc_memory_stats *stats, const pc_profile *profile,
                                  pc_alloc_stats *stacks) {
    for (uint32_t note = 0; note < profile->dictionary.notes.len; note++) {
        pc_note key = profile->dictionary.notes.items[note];
        pc_value value = pc_profile_note_value(profile, note);
        bool is_count = pc_profile_note_is(profile, note, PC_NOTE_ALLOCATIONS);
        if (pc_profile_note_is(profile, note, PC_NOTE_ALLOCATOR)) {
            if (!PC_PUSH(stats->allocators, (pc_alloc_stat){0, value, key.text}))
                return false;
        } else if (!is_count && !pc_profile_note_is(profile, note, PC_NOTE_ALLOCATED_BYTES)) {
            continue;
        } else if (key.node == PC_ROOT) {
            *(is_count ? &stats->all.count : &stats->all.bytes) += value;
            stats->has_all = true;
        } else if (!PC_PUSH(*stacks, (pc_alloc_stat){is_count ? 0 : value, is_count ? value : 0,
                                                     key.node})) {
            return false;
        }
    }
    pc_alloc_stats_sort(&stats->allocators, true);
    return true;
}

/* As Python's //, which is not quite floor(a / b), so that sizes fall as they do in memray. */
static double floor_divide(double a, double b) {
    return round((a - fmod(a, b)) / b);
}

static void fill_histogram(pc_memory_stats *stats, const pc_profile *profile, uint32_t first,
                           uint32_t end, double low, double high) {
    low = low == high ? low / 2 : low;
    double step = (high - low) / PC_SIZE_BINS;
    uint64_t least = 0;
    for (size_t i = 0; i < PC_SIZE_BINS; i++) {
        uint64_t edge = (uint64_t)exp(low + step * (double)(i + 1));
        stats->histogram[i] = (pc_size_bin){least, i + 1 < PC_SIZE_BINS ? edge - 1 : edge, 0};
        least = edge;
    }
    for (uint32_t note = first; note < end; note++) {
        pc_note key = profile->dictionary.notes.items[note];
        double bin = key.number <= 0 ? 0
                     : step > 0      ? floor_divide(log((double)key.number) - low, step)
                                     : PC_SIZE_BINS;
        stats->histogram[(size_t)fmin(fmax(bin, 0), PC_SIZE_BINS - 1)].count +=
            pc_profile_note_value(profile, note);
        stats->sizes_rounded |=
            pc_bytes_is(pc_dictionary_text(&profile->dictionary, key.text), PC_SIZE_ROUNDED);
    }
    stats->bins = PC_SIZE_BINS;
}

static void find_histogram(pc_memory_stats *stats, const pc_profile *profile) {
    const pc_note *notes = profile->dictionary.notes.items;
    uint32_t first = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_ALLOCATION_SIZE);
    uint32_t largest = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_LARGEST_ALLOCATION);
    if (first == PC_NONE || largest == PC_NONE)
        return;
    pc_value bytes = pc_profile_note_value(profile, largest) / PC_ONE;
    int64_t most = (int64_t)PC_MAX(PC_MIN(bytes, INT64_MAX), 1);
    int64_t least = most;
    uint32_t end = first;
    for (; end < profile->dictionary.notes.len && notes[end].name == notes[first].name; end++)
        if (notes[end].number > 0)
            least = PC_MIN(least, notes[end].number);
    fill_histogram(stats, profile, first, end, log((double)least), log((double)most));
}

bool pc_memory_stats_init(pc_memory_stats *stats, const pc_profile *profile, bool leaks,
                          pc_error *err) {
    *stats = (pc_memory_stats){0};
    if (!pc_memory_metrics_of(profile, leaks, &stats->metrics, err))
        return false;
    pc_alloc_stats held = {0};
    pc_alloc_stats allocated = {0};
    bool ok = find_ranks(stats, profile) && pc_memory_stacks(profile, stats->metrics, &held) &&
              group_by_frame(&profile->dictionary, &held, &stats->held) &&
              read_allocation_notes(stats, profile, &allocated) &&
              group_by_frame(&profile->dictionary, &allocated, &stats->allocated);
    find_histogram(stats, profile);
    free(held.items);
    free(allocated.items);
    return ok ? find_largest_lines(stats, profile, err) : pc_fail_nomem(err);
}

void pc_memory_stats_free(pc_memory_stats *stats) {
    free(stats->ranks.items);
    free(stats->held.items);
    free(stats->allocated.items);
    free(stats->allocators.items);
    *stats = (pc_memory_stats){0};
}
