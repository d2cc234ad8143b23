#include "merge/rank_record.h"

#include "merge/annotations.h"

void pc_rank_free(pc_rank *rank) {
    free(rank->totals.items);
    free(rank->facts.items);
    free(rank->largest.items);
    pc_series_list_free(&rank->series);
    if (rank->kept)
        pc_values_free(rank->kept);
    free(rank->kept);
    *rank = (pc_rank){0};
}

const char *pc_rank_state_name(pc_rank_state state) {
    static const char *const names[] = {"read", "cut", "empty", "unreadable"};
    return names[state];
}

static const pc_cell *find_total(const pc_rank *rank, uint32_t metric) {
    for (size_t i = 0; i < rank->totals.len; i++)
        if (rank->totals.items[i].metric == metric)
            return &rank->totals.items[i];
    return NULL;
}

bool pc_rank_has_metric(const pc_rank *rank, uint32_t metric) {
    return find_total(rank, metric);
}

pc_value pc_rank_total(const pc_rank *rank, uint32_t metric) {
    const pc_cell *total = find_total(rank, metric);
    return total ? total->value : 0;
}

const pc_value *pc_rank_fact(const pc_rank *rank, const pc_dictionary *dictionary,
                             const char *name) {
    for (size_t i = 0; i < rank->facts.len; i++) {
        const pc_cell *fact = &rank->facts.items[i];
        if (pc_bytes_is(pc_dictionary_text(dictionary, dictionary->notes.items[fact->id].name),
                        name))
            return &fact->value;
    }
    return NULL;
}

bool pc_rank_has_origin(const pc_rank *rank, const pc_dictionary *dictionary) {
    return pc_rank_fact(rank, dictionary, PC_NOTE_WORLD_SIZE);
}

int pc_rank_finality(const pc_rank *rank, const pc_dictionary *dictionary) {
    const pc_value *is_final = pc_rank_fact(rank, dictionary, PC_NOTE_FINAL);
    return is_final ? *is_final != 0 : -1;
}

const pc_series *pc_rank_series(const pc_rank *rank, const pc_dictionary *dictionary,
                                const char *name) {
    for (size_t i = 0; i < rank->series.len; i++)
        if (pc_bytes_is(pc_dictionary_text(dictionary, rank->series.items[i].name), name))
            return &rank->series.items[i];
    return NULL;
}

/* Ties go by name, since ids depend on what this process happened to read before. */
static bool outranks(const pc_dictionary *dictionary, pc_cell a, pc_cell b) {
    return a.value != b.value ? a.value > b.value : pc_frame_compare(dictionary, a.id, b.id) < 0;
}

bool pc_rank_add_largest(pc_rank *rank, const pc_dictionary *dictionary, uint32_t metric,
                         const pc_sparse_array *self) {
    size_t limit = rank->complete ? self->len : PC_MIN(self->len, PC_RANK_LARGEST);
    if (!limit || !PC_RESERVE(rank->largest, rank->largest.len + limit))
        return !limit;
    pc_cell *best = rank->largest.items + rank->largest.len;
    size_t len = 0;
    for (size_t slot = 0; slot < self->len; slot++) {
        pc_cell cell = {PC_CELLS(self, pc_value)[slot], metric, self->ids[slot]};
        if (cell.value == 0 || (len == limit && !outranks(dictionary, cell, best[len - 1])))
            continue;
        len += len < limit;
        size_t at = len - 1;
        for (; !rank->complete && at > 0 && outranks(dictionary, cell, best[at - 1]); at--)
            best[at] = best[at - 1];
        best[at] = cell;
    }
    rank->largest.len += len;
    return true;
}

static bool copy_bare(pc_values *copy, const pc_values *values) {
    copy->traits = values->traits;
    for (size_t metric = 0; metric < values->trees.len; metric++) {
        const pc_sparse_array *tree = &values->trees.items[metric];
        if (tree->len &&
            !(PC_EXTEND(copy->trees, metric + 1) &&
              pc_sparse_array_copy_bare(&copy->trees.items[metric], tree, sizeof(pc_value))))
            return false;
    }
    return pc_sparse_array_copy_bare(&copy->functions, &values->functions, sizeof(pc_stat)) &&
           pc_sparse_array_copy_bare(&copy->edges, &values->edges, sizeof(pc_stat)) &&
           pc_sparse_array_copy_bare(&copy->notes, &values->notes, sizeof(pc_value));
}

bool pc_rank_keep(pc_rank *rank, const pc_dictionary *dictionary, const pc_values *values,
                  const pc_remap *remap, pc_values *scratch) {
    pc_values_clear(scratch);
    rank->kept = calloc(1, sizeof *rank->kept);
    if (!rank->kept || !pc_values_add(scratch, dictionary, values, remap))
        return false;
    return pc_values_sort(scratch) && copy_bare(rank->kept, scratch);
}

static bool copy_cells(pc_cells *copy, const pc_cells *cells, const pc_remap *remap,
                       const uint32_t *id_map) {
    if (!PC_RESERVE(*copy, cells->len))
        return false;
    for (; copy->len < cells->len; copy->len++) {
        pc_cell cell = cells->items[copy->len];
        copy->items[copy->len] =
            (pc_cell){cell.value, remap->metrics[cell.metric], id_map ? id_map[cell.id] : 0};
    }
    return true;
}

static bool copy_series(pc_series_list *list, const pc_series *series, const pc_remap *remap) {
    pc_series *copy = pc_series_named(list, remap->strings[series->name]);
    for (size_t i = 0; copy && i < series->points.len; i++) {
        pc_point point = series->points.items[i];
        point.node = remap->nodes[point.node];
        if (!PC_PUSH(copy->points, point))
            return false;
    }
    return copy;
}

bool pc_rank_copy(pc_rank *copy, const pc_rank *rank, const pc_remap *remap) {
    *copy = (pc_rank){.number = rank->number,
                      .state = rank->state,
                      .host = remap->strings[rank->host],
                      .job = remap->strings[rank->job],
                      .files = rank->files,
                      .complete = rank->complete};
    for (size_t i = 0; i < rank->series.len; i++)
        if (!copy_series(&copy->series, &rank->series.items[i], remap))
            return false;
    return copy_cells(&copy->totals, &rank->totals, remap, NULL) &&
           copy_cells(&copy->facts, &rank->facts, remap, remap->notes) &&
           copy_cells(&copy->largest, &rank->largest, remap, remap->frames);
}

static int compare_cell_keys(const void *left, const void *right) {
    const pc_cell *a = left;
    const pc_cell *b = right;
    return a->metric != b->metric ? PC_ORDER(a->metric, b->metric) : PC_ORDER(a->id, b->id);
}

static int compare_cell_sizes(const void *left, const void *right) {
    const pc_cell *a = left;
    const pc_cell *b = right;
    if (a->metric != b->metric || a->value == b->value)
        return compare_cell_keys(a, b);
    return PC_ORDER(b->value, a->value);
}

static int compare_series(const void *a, const void *b) {
    return PC_ORDER(((const pc_series *)a)->name, ((const pc_series *)b)->name);
}

void pc_rank_sort(pc_rank *rank) {
    PC_SORT(rank->totals, compare_cell_keys);
    PC_SORT(rank->facts, compare_cell_keys);
    PC_SORT(rank->series, compare_series);
    PC_SORT(rank->largest, compare_cell_keys);
    pc_cell *cells = rank->largest.items;
    size_t len = 0;
    for (size_t i = 0; i < rank->largest.len; i++) {
        if (len && compare_cell_keys(&cells[len - 1], &cells[i]) == 0)
            cells[len - 1].value += cells[i].value;
        else
            cells[len++] = cells[i];
    }
    rank->largest.len = len;
    PC_SORT(rank->largest, compare_cell_sizes);
}

static uint64_t hash_array(uint64_t seed, const void *items, size_t len, size_t width) {
    return pc_hash_bytes((pc_bytes){items, len * width}, seed);
}

static uint64_t hash_column(uint64_t seed, const pc_sparse_array *column, size_t width) {
    seed = hash_array(seed, column->ids, column->len, sizeof *column->ids);
    return hash_array(seed, column->cells, column->len, width);
}

static uint64_t hash_content(const pc_rank *rank) {
    uint32_t head[] = {rank->state, rank->files, rank->complete,
                       rank->kept ? rank->kept->traits : 0};
    uint64_t hash = hash_array(0, head, 1, sizeof head);
    const pc_cells *lists[] = {&rank->totals, &rank->facts, &rank->largest};
    for (size_t i = 0; i < 3; i++)
        hash = hash_array(hash, lists[i]->items, lists[i]->len, sizeof(pc_cell));
    for (size_t i = 0; i < rank->series.len; i++) {
        const pc_series *series = &rank->series.items[i];
        hash = hash_array(hash + series->name, series->points.items, series->points.len,
                          sizeof(pc_point));
    }
    if (!rank->kept)
        return hash;
    hash = hash_column(hash, &rank->kept->functions, sizeof(pc_stat));
    hash = hash_column(hash, &rank->kept->edges, sizeof(pc_stat));
    for (size_t metric = 0; metric < rank->kept->trees.len; metric++)
        hash = hash_column(hash, &rank->kept->trees.items[metric], sizeof(pc_value));
    return hash_column(hash, &rank->kept->notes, sizeof(pc_value));
}

int pc_rank_compare(const void *a, const void *b) {
    const pc_rank *x = a;
    const pc_rank *y = b;
    if (x->number != y->number)
        return PC_ORDER(x->number, y->number);
    if (x->job != y->job || x->host != y->host)
        return x->job != y->job ? PC_ORDER(x->job, y->job) : PC_ORDER(x->host, y->host);
    uint64_t x_hash = hash_content(x);
    uint64_t y_hash = hash_content(y);
    return PC_ORDER(x_hash, y_hash);
}
