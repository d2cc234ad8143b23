#include "analysis/fingerprint.h"

#include <math.h>

static const double nanosecond = 1e-9;

void pc_row_hashes_free(pc_row_hashes *hashes) {
    free(hashes->frames.items);
    free(hashes->nodes.items);
    *hashes = (pc_row_hashes){0};
}

static bool hash_new_rows(pc_row_hashes *hashes, const pc_dictionary *dictionary) {
    for (uint32_t id = hashes->frames.len; id < dictionary->frames.len; id++) {
        uint64_t line = (uint64_t)dictionary->frames.items[id].line;
        uint64_t place = pc_hash_bytes(pc_frame_file(dictionary, id), line);
        if (!PC_PUSH(hashes->frames, pc_hash_bytes(pc_frame_name(dictionary, id), place)))
            return false;
    }
    for (uint32_t id = hashes->nodes.len; id < dictionary->nodes.len; id++) {
        pc_node node = dictionary->nodes.items[id];
        uint64_t hash = 0;
        if (id != PC_ROOT)
            hash = pc_hash_bytes((pc_bytes){(uint8_t *)&hashes->frames.items[node.frame], 8},
                                 hashes->nodes.items[node.parent]);
        if (!PC_PUSH(hashes->nodes, hash))
            return false;
    }
    return true;
}

static void add_row(pc_fingerprint *fingerprint, double value, uint64_t function, uint64_t path) {
    fingerprint->total += fabs(value);
    fingerprint->by_function += value * (1 + (double)(function >> 11) * 0x1p-53);
    fingerprint->by_path += value * (1 + (double)(path >> 11) * 0x1p-53);
    fingerprint->rows++;
}

static void add_stats(pc_fingerprint *fingerprint, const pc_row_hashes *hashes,
                      const pc_values *values) {
    const pc_sparse_array *stats = &values->functions;
    for (size_t slot = 0; slot < stats->len; slot++)
        add_row(fingerprint, pc_value_to_double(PC_CELLS(stats, pc_stat)[slot].self, PC_SECOND),
                hashes->frames.items[stats->ids[slot]], 0);
    for (size_t i = 0; i < values->unsettled_functions.len; i++) {
        const pc_small_stat *stat = &values->unsettled_functions.items[i];
        add_row(fingerprint, (double)stat->self / PC_SECOND, hashes->frames.items[stat->id], 0);
    }
    fingerprint->lacks_paths = fingerprint->is_time = fingerprint->rows > 0;
}

bool pc_fingerprint_take(pc_fingerprint *fingerprint, pc_row_hashes *hashes,
                         const pc_dictionary *dictionary, const pc_values *values) {
    *fingerprint = (pc_fingerprint){0};
    if (!hash_new_rows(hashes, dictionary))
        return false;
    add_stats(fingerprint, hashes, values);
    for (uint32_t metric = 0; metric < values->trees.len; metric++)
        fingerprint->is_time |=
            values->trees.items[metric].len && pc_metric_scale(dictionary, metric) == PC_SECOND;
    int64_t scale = fingerprint->is_time ? PC_SECOND : PC_ONE;
    for (uint32_t metric = 0; metric < values->trees.len; metric++) {
        const pc_sparse_array *tree = &values->trees.items[metric];
        if (!tree->len || metric == PC_CALLS || pc_metric_scale(dictionary, metric) != scale)
            continue;
        for (size_t slot = 0; slot < tree->len; slot++) {
            uint32_t node = tree->ids[slot];
            uint32_t frame = dictionary->nodes.items[node].frame;
            add_row(fingerprint, pc_value_to_double(PC_CELLS(tree, pc_value)[slot], scale),
                    node == PC_ROOT ? 0 : hashes->frames.items[frame], hashes->nodes.items[node]);
        }
    }
    return true;
}

void pc_fingerprint_add(pc_fingerprint *sum, const pc_fingerprint *more) {
    sum->total += more->total;
    sum->by_function += more->by_function;
    sum->by_path += more->by_path;
    sum->rows += more->rows;
    sum->lacks_paths |= more->lacks_paths;
    sum->is_time |= more->is_time;
}

/* Time that was written as folded stacks reads back as a count of nanoseconds. */
static double unit_of(const pc_fingerprint *file, const pc_fingerprint *sum) {
    return sum->is_time && !file->is_time ? nanosecond : 1;
}

/* Floating-point sums, and for time also each row's rounding to whole nanoseconds. */
static double tolerance(const pc_fingerprint *file, const pc_fingerprint *sum) {
    return 1e-10 * sum->total + (sum->is_time ? 4 * sqrt(file->rows + sum->rows) * nanosecond : 0);
}

bool pc_fingerprint_matches(const pc_fingerprint *file, const pc_fingerprint *sum) {
    double unit = unit_of(file, sum);
    double slack = tolerance(file, sum);
    return sum->total > slack && fabs(file->total * unit - sum->total) <= slack &&
           fabs(file->by_function * unit - sum->by_function) <= slack &&
           (file->lacks_paths || sum->lacks_paths ||
            fabs(file->by_path * unit - sum->by_path) <= slack);
}

bool pc_fingerprint_exceeds(const pc_fingerprint *sum, const pc_fingerprint *file) {
    return sum->total > file->total * unit_of(file, sum) * 1.001 + tolerance(file, sum);
}
