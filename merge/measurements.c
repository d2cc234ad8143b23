#include "merge/measurements.h"

static void each_column(pc_values *values, void (*visit)(pc_sparse_array *)) {
    visit(&values->functions);
    visit(&values->edges);
    visit(&values->notes);
    for (size_t metric = 0; metric < values->trees.len; metric++)
        visit(&values->trees.items[metric]);
}

void pc_values_free(pc_values *values) {
    each_column(values, pc_sparse_array_free);
    free(values->trees.items);
    free(values->unsettled_functions.items);
    free(values->unsettled_edges.items);
    pc_breakdown_free(&values->breakdown);
    *values = (pc_values){0};
}

void pc_values_clear(pc_values *values) {
    each_column(values, pc_sparse_array_clear);
    values->unsettled_functions.len = values->unsettled_edges.len = 0;
    values->traits = 0;
    pc_breakdown_free(&values->breakdown);
}

void pc_values_drop_indexes(pc_values *values) {
    each_column(values, pc_sparse_array_drop_index);
}

static inline uint32_t mapped(const uint32_t *map, uint32_t id) {
    return map ? map[id] : id;
}

/* The sums are too many for the cache, and are visited out of order. A cell spans two lines. */
static inline void prefetch_cell(const pc_stat *cell) {
    __builtin_prefetch(cell, 1);
    __builtin_prefetch((const char *)(cell + 1) - 1, 1);
}

static inline void prefetch_stat(const pc_sparse_array *column, uint32_t id) {
    const pc_stat *soon = PC_FIND(column, pc_stat, id);
    if (soon)
        prefetch_cell(soon);
}

static bool add_stats(pc_sparse_array *column, const pc_sparse_array *more, const uint32_t *map) {
    if (!pc_sparse_array_reserve(column, more->len, 0, sizeof(pc_stat)))
        return false;
    for (size_t slot = 0; slot < more->len; slot++) {
        if (slot + PC_PREFETCH_DISTANCE < more->len)
            prefetch_stat(column, mapped(map, more->ids[slot + PC_PREFETCH_DISTANCE]));
        if (!pc_stats_add(column, mapped(map, more->ids[slot]), &PC_CELLS(more, pc_stat)[slot]))
            return false;
    }
    return true;
}

/* A carry is rare, and a branch on it costs less than a second addition to memory. */
static inline void add_small(pc_value *sum, uint64_t more) {
    typedef uint64_t __attribute__((may_alias)) half;
    enum { LOW = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__, HIGH = !LOW };
    half *halves = (half *)sum;
    halves[LOW] += more;
    if (__builtin_expect(halves[LOW] < more, 0))
        halves[HIGH]++;
}

/* Finds or makes the cells of a batch, for which there is room, and starts to fetch them. */
static inline bool find_cells(pc_sparse_array *stats, const pc_small_stat *small, size_t count,
                              const uint32_t *map, pc_stat **cells) {
    for (size_t i = 0; i < count; i++) {
        if (!(cells[i] = PC_TOUCH(stats, pc_stat, mapped(map, small[i].id))))
            return false;
        prefetch_cell(cells[i]);
    }
    return true;
}

static bool add_small_stats(pc_sparse_array *stats, const pc_small_stats *more,
                            const uint32_t *map) {
    enum { BATCH = 64 };
    pc_stat *cells[BATCH];
    for (size_t first = 0; first < more->len; first += BATCH) {
        const pc_small_stat *small = more->items + first;
        size_t count = PC_MIN(more->len - first, BATCH);
        size_t room = PC_MAX(stats->len + count, more->len + more->len / 4);
        if (!pc_sparse_array_reserve(stats, room, 0, sizeof(pc_stat)) ||
            !find_cells(stats, small, count, map, cells))
            return false;
        for (size_t i = 0; i < count; i++) {
            add_small(&cells[i]->calls, small[i].calls);
            if (__builtin_expect(cells[i]->primitive_calls >= 0, 1))
                add_small(&cells[i]->primitive_calls, small[i].primitive_calls);
            add_small(&cells[i]->self, small[i].self);
            add_small(&cells[i]->cumulative, small[i].cumulative);
        }
    }
    return true;
}

bool pc_values_settle(pc_values *values) {
    bool ok = add_small_stats(&values->functions, &values->unsettled_functions, NULL) &&
              add_small_stats(&values->edges, &values->unsettled_edges, NULL);
    values->unsettled_functions.len = values->unsettled_edges.len = 0;
    return ok;
}

bool pc_values_add_note(pc_values *values, const pc_dictionary *dictionary, uint32_t note,
                        pc_value value) {
    bool is_new = !PC_FIND(&values->notes, pc_value, note);
    pc_value *cell = PC_TOUCH(&values->notes, pc_value, note);
    if (!cell)
        return false;
    pc_rule rule = dictionary->notes.items[note].rule;
    if (is_new || rule == PC_SUM)
        *cell += value;
    else if (rule == PC_LEAST ? value < *cell : value > *cell)
        *cell = value;
    return true;
}

/* Notes are many and are visited out of order, so their slots and then their cells are fetched
 * ahead. */
static bool add_notes(pc_values *values, const pc_dictionary *dictionary,
                      const pc_sparse_array *more, const uint32_t *map) {
    enum { AHEAD = 16 };
    const pc_sparse_array *sums = &values->notes;
    if (!pc_sparse_array_reserve(&values->notes, more->len, 0, sizeof(pc_value)))
        return false;
    for (size_t slot = 0; slot < more->len; slot++) {
        if (slot + AHEAD + AHEAD < more->len) {
            uint32_t later = mapped(map, more->ids[slot + AHEAD + AHEAD]);
            uint32_t soon = mapped(map, more->ids[slot + AHEAD]);
            if (later < sums->slot_of.len)
                __builtin_prefetch(&sums->slot_of.items[later]);
            __builtin_prefetch(&dictionary->notes.items[soon].rule);
            __builtin_prefetch(PC_FIND(sums, pc_value, soon), 1);
        }
        if (!pc_values_add_note(values, dictionary, mapped(map, more->ids[slot]),
                                PC_CELLS(more, pc_value)[slot]))
            return false;
    }
    return true;
}

bool pc_values_reserve_tree(pc_values *values, uint32_t metric, size_t cells, size_t node_limit) {
    return !cells || (metric != PC_NONE && PC_EXTEND(values->trees, (size_t)metric + 1) &&
                      pc_sparse_array_reserve(&values->trees.items[metric], cells, node_limit,
                                              sizeof(pc_value)));
}

bool pc_values_add(pc_values *values, const pc_dictionary *dictionary, const pc_values *more,
                   const pc_remap *remap) {
    const pc_remap maps = remap ? *remap : (pc_remap){0};
    values->traits |= more->traits;
    if (!add_stats(&values->functions, &more->functions, maps.frames) ||
        !add_stats(&values->edges, &more->edges, maps.edges) ||
        !add_small_stats(&values->functions, &more->unsettled_functions, maps.frames) ||
        !add_small_stats(&values->edges, &more->unsettled_edges, maps.edges))
        return false;
    for (uint32_t metric = 0; metric < more->trees.len; metric++) {
        const pc_sparse_array *tree = &more->trees.items[metric];
        if (!pc_values_reserve_tree(values, mapped(maps.metrics, metric), tree->len, 0))
            return false;
        for (size_t slot = 0; slot < tree->len; slot++)
            if (!pc_values_add_self(values, mapped(maps.metrics, metric),
                                    mapped(maps.nodes, tree->ids[slot]),
                                    PC_CELLS(tree, pc_value)[slot]))
                return false;
    }
    return add_notes(values, dictionary, &more->notes, maps.notes);
}

bool pc_values_sort(pc_values *values) {
    for (size_t metric = 0; metric < values->trees.len; metric++)
        if (!pc_sparse_array_sort(&values->trees.items[metric], sizeof(pc_value)))
            return false;
    return pc_sparse_array_sort(&values->functions, sizeof(pc_stat)) &&
           pc_sparse_array_sort(&values->edges, sizeof(pc_stat)) &&
           pc_sparse_array_sort(&values->notes, sizeof(pc_value));
}

const pc_sparse_array *pc_values_tree(const pc_values *values, uint32_t metric) {
    static const pc_sparse_array none;
    return metric < values->trees.len ? &values->trees.items[metric] : &none;
}

bool pc_values_have_tree(const pc_values *values) {
    for (size_t metric = 0; metric < values->trees.len; metric++)
        if (values->trees.items[metric].len)
            return true;
    return false;
}

bool pc_values_have_stats(const pc_values *values, uint32_t metric) {
    bool has_counts = values->traits & (PC_TRACED_STATS | PC_SAMPLED_STATS);
    return (values->functions.len || values->unsettled_functions.len) &&
           (metric == PC_TIME || (metric == PC_CALLS && has_counts));
}

bool pc_values_lack_paths(const pc_values *values) {
    if (!pc_values_have_stats(values, PC_TIME))
        return false;
    const pc_values stats = {.functions = values->functions,
                             .unsettled_functions = values->unsettled_functions};
    return !(values->traits & PC_CORRECTING_STATS) || pc_values_total(&stats, PC_TIME) != 0;
}

bool pc_values_have_metric(const pc_values *values, uint32_t metric) {
    return pc_values_have_stats(values, metric) || pc_values_tree(values, metric)->len;
}

pc_value pc_values_total(const pc_values *values, uint32_t metric) {
    pc_value total = 0;
    const pc_sparse_array *tree = pc_values_tree(values, metric);
    for (size_t slot = 0; slot < tree->len; slot++)
        total += PC_CELLS(tree, pc_value)[slot];
    for (size_t slot = 0; metric < PC_FIXED_METRICS && slot < values->functions.len; slot++)
        total += pc_stat_self(&PC_CELLS(&values->functions, pc_stat)[slot], metric);
    for (size_t i = 0; metric < PC_FIXED_METRICS && i < values->unsettled_functions.len; i++)
        total += pc_small_stat_self(&values->unsettled_functions.items[i], metric);
    return total;
}

pc_value pc_values_absolute_total(const pc_values *values, uint32_t metric) {
    pc_value negative = 0;
    const pc_sparse_array *tree = pc_values_tree(values, metric);
    for (size_t slot = 0; slot < tree->len; slot++)
        negative += PC_MIN(PC_CELLS(tree, pc_value)[slot], 0);
    bool has_signs = metric == PC_TIME && !(values->traits & PC_CORRECTING_STATS);
    for (size_t slot = 0; has_signs && slot < values->functions.len; slot++)
        negative += PC_MIN(PC_CELLS(&values->functions, pc_stat)[slot].self, 0);
    return pc_values_total(values, metric) - 2 * negative;
}

/* Gives `node` and those of its ancestors that have none a cell, outermost first. */
static bool touch_path(const pc_dictionary *dictionary, uint32_t node, pc_sparse_array *column,
                       pc_ids *path) {
    for (; node != PC_NONE && !PC_FIND(column, pc_value, node);
         node = dictionary->nodes.items[node].parent)
        if (!PC_PUSH(*path, node))
            return false;
    while (path->len)
        if (!PC_TOUCH(column, pc_value, path->items[--path->len]))
            return false;
    return true;
}

bool pc_values_inclusive(const pc_dictionary *dictionary, const pc_sparse_array *tree,
                         pc_sparse_array *inclusive) {
    pc_ids path = {0};
    bool ok = true;
    for (size_t slot = 0; ok && slot < tree->len; slot++)
        ok = touch_path(dictionary, tree->ids[slot], inclusive, &path);
    free(path.items);
    if (!ok)
        return false;
    pc_value *cells = PC_CELLS(inclusive, pc_value);
    const uint32_t *slot_of = inclusive->slot_of.items;
    for (size_t slot = 0; slot < tree->len; slot++)
        cells[slot_of[tree->ids[slot]] - 1] += PC_CELLS(tree, pc_value)[slot];
    for (size_t slot = inclusive->len; slot-- > 1;)
        cells[slot_of[dictionary->nodes.items[inclusive->ids[slot]].parent] - 1] += cells[slot];
    return true;
}

bool pc_values_cover(const pc_values *values, uint32_t metric, uint32_t other) {
    const pc_sparse_array *tree = pc_values_tree(values, other);
    for (size_t slot = 0; slot < tree->len; slot++)
        if (PC_CELLS(tree, pc_value)[slot] &&
            !PC_FIND(pc_values_tree(values, metric), pc_value, tree->ids[slot]))
            return false;
    return !pc_values_have_stats(values, other) || pc_values_have_stats(values, metric);
}

bool pc_values_cover_all(const pc_values *values, uint32_t metric) {
    for (uint32_t other = 0; other < PC_MAX(values->trees.len, PC_FIXED_METRICS); other++)
        if (other != metric && !pc_values_cover(values, metric, other))
            return false;
    return true;
}
