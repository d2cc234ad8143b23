#include "analysis/imbalance/blocking.h"

#include "merge/annotations.h"

#include <math.h>

/* The ranks that block exceed the others by this share of the run, and by this many seconds. Twice
 * the share is needed where no waiting has a name. */
static const double least_of_run = 0.05;
static const double least_seconds = 0.1;

typedef struct {
    double count, blocked, waiting, elapsed;
    double load, most_load; /* time that is busy, or blocked in the row */
} group;

typedef enum { NO_CAUSE, LIKELY_CAUSE, CAUSE } judgement;

static double start_of(const pc_rank_matrix *matrix, size_t place) {
    const pc_value *start =
        pc_rank_fact(matrix->ranks[place].row, &matrix->profile->dictionary, PC_NOTE_START);
    return start ? (double)*start : NAN;
}

static bool is_high(const pc_distribution *d, size_t place) {
    return d->values[place] >= (d->pattern == PC_WIDE ? (d->min + d->max) / 2 : d->high_from);
}

/* A rank that starts early is blocked until the last has started, which is no fault of its own. */
static void sum_groups(const pc_rank_matrix *matrix, const pc_distribution *d, group groups[2]) {
    double last_start = 0;
    for (size_t i = 0; i < matrix->population.count; i++)
        last_start = fmax(last_start, start_of(matrix, i));
    for (size_t i = 0; i < matrix->population.count; i++) {
        const pc_time_split *split = &matrix->times.splits[i];
        group *own = &groups[is_high(d, i)];
        double head_start = fmax(last_start - start_of(matrix, i), 0);
        double blocked = fmax(fmin(d->values[i], split->blocked) - head_start, 0);
        own->count++;
        own->blocked += blocked;
        own->waiting += split->waiting;
        own->elapsed += split->elapsed;
        own->load += pc_time_split_busy(split) + blocked;
        own->most_load = fmax(own->most_load, pc_time_split_busy(split) + blocked);
    }
}

static double least_gap(const pc_imbalance *im) {
    return fmax(least_of_run * im->mean.elapsed, least_seconds * (double)PC_SECOND);
}

bool pc_blocking_may_matter(const pc_imbalance *imbalance, const pc_excess *row) {
    const pc_bucket *bucket = row->bucket;
    return bucket->kind == PC_WAITS_ON_ITS_OWN &&
           (double)(bucket->spread.max - bucket->spread.min) >= least_gap(imbalance);
}

static judgement judge_row(const pc_imbalance *im, const pc_excess *row) {
    const pc_distribution *d = &row->distribution;
    if (!pc_blocking_may_matter(im, row) || d->pattern == PC_EVEN)
        return NO_CAUSE;
    group groups[2] = {0};
    sum_groups(&im->matrix, d, groups);
    const group *low = &groups[false];
    const group *high = &groups[true];
    double gap = high->blocked / high->count - low->blocked / low->count;
    /* If another rank is busy for as long, these ones wait for it. */
    if (gap < least_gap(im) || high->load / high->count - low->most_load < gap / 2)
        return NO_CAUSE;
    if (low->waiting / low->count - high->waiting / high->count >= gap / 2 ||
        high->elapsed / high->count - low->elapsed / low->count >= gap / 2)
        return CAUSE;
    /* The others are blocked elsewhere. Many ranks wait for a few, and not the other way round. */
    bool are_few = high->count == 1 || 3 * high->count <= low->count;
    return are_few && 2 * d->typical < d->max && gap >= 2 * least_gap(im) ? LIKELY_CAUSE : NO_CAUSE;
}

/* Between two ranks either may seem the cause. Both enter the function in which one waits. */
static void mark_causes(pc_imbalance *im, size_t rows) {
    pc_excess *likeliest = NULL;
    bool is_certain = false;
    for (size_t at = 0; at < rows; at++) {
        pc_excess *row = &im->waiting.items[at];
        judgement judged = judge_row(im, row);
        row->is_finding = judged == CAUSE;
        is_certain |= row->is_finding;
        if (judged == LIKELY_CAUSE &&
            (!likeliest || row->distribution.min < likeliest->distribution.min))
            likeliest = row;
    }
    if (likeliest && !is_certain)
        likeliest->is_finding = true;
}

static bool find_waiting(pc_job_times *times, const bool *is_held) {
    pc_time_grid *grid = &times->grid;
    if (!pc_time_split_find_waiting(grid->cells, grid->ranks, grid->axis.count, is_held))
        return false;
    if (!times->all_are_timed)
        return pc_time_split_find_waiting(times->splits, grid->ranks, 1, is_held);
    for (size_t rank = 0; rank < grid->ranks; rank++) {
        times->splits[rank] = (pc_time_split){0};
        for (size_t i = 0; i < grid->axis.count; i++)
            pc_time_split_add(&times->splits[rank], &pc_time_grid_row(grid, rank)[i]);
    }
    return true;
}

bool pc_blocking_judge(pc_imbalance *imbalance, size_t rows) {
    size_t count = imbalance->matrix.population.count;
    bool *is_held = PC_NEW_ARRAY(bool, count);
    if (!is_held)
        return false;
    mark_causes(imbalance, rows);
    for (size_t at = 0; at < rows; at++) {
        const pc_excess *row = &imbalance->waiting.items[at];
        for (size_t i = 0; row->is_finding && i < count; i++)
            is_held[i] |= is_high(&row->distribution, i);
    }
    bool ok = find_waiting(&imbalance->matrix.times, is_held);
    free(is_held);
    return ok;
}

static bool is_runtime(const pc_dictionary *dictionary, uint32_t frame) {
    return pc_code_owner_of(pc_frame_file(dictionary, frame), pc_frame_name(dictionary, frame)) ==
           PC_RUNTIME_CODE;
}

static uint32_t caller_in_stats(const pc_profile *profile, uint32_t frame) {
    enum { DEEPEST = 16 };
    const pc_sparse_array *edges = &profile->values.edges;
    for (int depth = 0; depth < DEEPEST; depth++) {
        uint32_t caller = PC_NONE;
        pc_value most = -1;
        for (size_t slot = 0; slot < edges->len; slot++) {
            pc_edge edge = profile->dictionary.edges.items[edges->ids[slot]];
            if (edge.callee == frame && PC_CELLS(edges, pc_stat)[slot].cumulative > most) {
                most = PC_CELLS(edges, pc_stat)[slot].cumulative;
                caller = edge.caller;
            }
        }
        if (caller == PC_NONE || !is_runtime(&profile->dictionary, caller))
            return caller;
        frame = caller;
    }
    return PC_NONE;
}

static uint32_t caller_in_tree(const pc_rank_matrix *matrix, uint32_t frame) {
    const pc_attribution *a = &matrix->attribution;
    const pc_dictionary *dictionary = &matrix->profile->dictionary;
    const pc_sparse_array *tree = pc_values_tree(&matrix->profile->values, matrix->metric);
    uint32_t heaviest = PC_ROOT;
    pc_value most = 0;
    for (size_t slot = 0; slot < tree->len; slot++) {
        uint32_t node = tree->ids[slot];
        if (node != PC_ROOT && a->list.items[a->of_node[node]].frame == frame &&
            PC_CELLS(tree, pc_value)[slot] > most) {
            most = PC_CELLS(tree, pc_value)[slot];
            heaviest = node;
        }
    }
    for (uint32_t node = heaviest; node != PC_ROOT; node = dictionary->nodes.items[node].parent)
        if (a->of_node[node] != a->of_node[heaviest] &&
            !is_runtime(dictionary, dictionary->nodes.items[node].frame))
            return dictionary->nodes.items[node].frame;
    return PC_NONE;
}

uint32_t pc_blocking_caller(const pc_rank_matrix *matrix, uint32_t frame) {
    uint32_t caller = caller_in_tree(matrix, frame);
    if (caller == PC_NONE)
        caller = caller_in_stats(matrix->profile, frame);
    return caller == PC_NONE ? frame : caller;
}
