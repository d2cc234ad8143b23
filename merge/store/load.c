#include "merge/store/load.h"

static bool run_scan(const pc_rank_store *store, const pc_rank *row, pc_scan *scan, pc_scan wanted,
                     pc_error *err) {
    wanted.block = scan->block;
    wanted.memory = scan->memory;
    *scan = wanted;
    return pc_store_scan(store, row, scan, err);
}

/* The fields come in their order, so the flags of what is unknown are set last. */
static void add_to_stat(pc_stat *stat, const pc_slice_key *key, pc_value value) {
    if (key->field == PC_FIELD_UNKNOWN) {
        unsigned flag = key->metric == PC_TIME ? PC_UNKNOWN_TIMES : PC_UNKNOWN_CALLS;
        stat->primitive_calls = -(pc_value)(pc_stat_unknown(stat) | flag);
    } else if (key->metric == PC_TIME) {
        stat->self += key->field == PC_FIELD_SELF ? value : 0;
        stat->cumulative += value;
    } else {
        pc_value calls = PC_MAX(value, 0) / PC_ONE;
        if (key->field == PC_FIELD_SELF)
            stat->calls += calls;
        pc_value change = key->field == PC_FIELD_SELF ? calls : -calls;
        if (stat->primitive_calls >= 0)
            stat->primitive_calls = PC_MAX(stat->primitive_calls + change, 0);
    }
}

static bool add_to_values(void *context, const pc_slice *slice, pc_error *err) {
    pc_values *values = context;
    const pc_slice_key *key = &slice->key;
    bool ok = true;
    for (size_t i = 0; ok && i < slice->len; i++) {
        if (key->kind == PC_OF_NODES) {
            ok = pc_values_add_self(values, key->metric, slice->ids[i], slice->values[i]);
        } else if (key->kind == PC_OF_NOTES) {
            ok = pc_column_add(&values->notes, slice->ids[i], slice->values[i]);
        } else {
            pc_sparse_array *stats = key->kind == PC_OF_EDGES ? &values->edges : &values->functions;
            pc_stat *stat = PC_TOUCH(stats, pc_stat, slice->ids[i]);
            if ((ok = stat))
                add_to_stat(stat, key, slice->values[i]);
        }
    }
    return ok || pc_fail_nomem(err);
}

bool pc_rank_load(const pc_rank_store *store, const pc_rank *row, pc_scan *scan, pc_values *values,
                  pc_error *err) {
    values->traits |= row->traits;
    return run_scan(store, row, scan,
                    (pc_scan){PC_SCAN_SELF | PC_SCAN_OTHERS, PC_NONE, add_to_values, values}, err);
}

typedef struct {
    const pc_rank *row;
    const pc_remap *remap;
    pc_breakdown *breakdown;
} breakdown_loader;

static uint32_t add_unit(const breakdown_loader *loader, size_t index) {
    pc_unit unit = pc_unit_mapped(&loader->row->units.items[index], loader->remap);
    return pc_breakdown_unit(loader->breakdown, &unit);
}

static bool add_to_breakdown(void *context, const pc_slice *slice, pc_error *err) {
    const breakdown_loader *loader = context;
    pc_breakdown_key key = {slice->key.interval, PC_NONE,
                            loader->remap->metrics[slice->key.metric]};
    if (slice->key.unit != PC_NONE && (key.unit = add_unit(loader, slice->key.unit)) == PC_NONE)
        return pc_fail_nomem(err);
    for (size_t i = 0; i < slice->len; i++) {
        key.node = loader->remap->nodes[slice->ids[i]];
        if (!pc_breakdown_add_cell(loader->breakdown, key, loader->row->axis.level,
                                   slice->values[i]))
            return pc_fail_nomem(err);
    }
    return true;
}

bool pc_rank_load_breakdown(const pc_rank_store *store, const pc_rank *row, pc_scan *scan,
                            const pc_remap *remap, bool with_values, pc_breakdown *breakdown,
                            pc_error *err) {
    breakdown_loader loader = {row, remap, breakdown};
    for (size_t i = 0; i < row->units.len; i++)
        if (add_unit(&loader, i) == PC_NONE)
            return pc_fail_nomem(err);
    const pc_scan wanted = {PC_SCAN_UNITS | PC_SCAN_INTERVALS, PC_NONE, add_to_breakdown, &loader};
    return !with_values || run_scan(store, row, scan, wanted, err);
}

typedef struct {
    const pc_dictionary *dictionary;
    pc_sparse_array *self;
} self_loader;

static bool add_to_functions(void *context, const pc_slice *slice, pc_error *err) {
    const self_loader *loader = context;
    for (size_t i = 0; i < slice->len; i++) {
        uint32_t frame = slice->ids[i];
        if (slice->key.kind == PC_OF_NODES)
            frame = loader->dictionary->nodes.items[frame].frame;
        if (frame != PC_NONE && !pc_column_add(loader->self, frame, slice->values[i]))
            return pc_fail_nomem(err);
    }
    return true;
}

bool pc_rank_load_self(const pc_rank_store *store, const pc_dictionary *dictionary,
                       const pc_rank *row, uint32_t metric, pc_scan *scan, pc_sparse_array *self,
                       pc_error *err) {
    self_loader loader = {dictionary, self};
    pc_sparse_array_clear(self);
    return run_scan(store, row, scan, (pc_scan){PC_SCAN_SELF, metric, add_to_functions, &loader},
                    err);
}

/* In a sorted profile, ties then go by name. */
static bool outranks(pc_cell a, pc_cell b) {
    return a.value != b.value ? a.value > b.value : a.id < b.id;
}

static int largest_first(const void *a, const void *b) {
    return outranks(*(const pc_cell *)a, *(const pc_cell *)b) ? -1 : a != b;
}

bool pc_largest_values(const pc_sparse_array *self, size_t most, pc_cells *largest) {
    largest->len = 0;
    most = PC_MIN(most, self->len);
    if (!most || !PC_RESERVE(*largest, PC_MIN(2 * most, self->len)))
        return !most;
    /* Whenever twice as many have gathered, the smaller half goes, and raises the bar. */
    bool has_bar = false;
    for (size_t slot = 0; slot < self->len; slot++) {
        pc_cell cell = {PC_CELLS(self, pc_value)[slot], PC_TIME, self->ids[slot]};
        if (!cell.value || (has_bar && !outranks(cell, largest->items[most - 1])))
            continue;
        largest->items[largest->len++] = cell;
        if (largest->len == 2 * most) {
            PC_SORT(*largest, largest_first);
            largest->len = most;
            has_bar = true;
        }
    }
    PC_SORT(*largest, largest_first);
    largest->len = PC_MIN(largest->len, most);
    return true;
}
