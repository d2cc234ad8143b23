#include "merge/rank_record.h"

#include "merge/annotations.h"

void pc_rank_free(pc_rank *rank) {
    free(rank->totals.items);
    free(rank->facts.items);
    free(rank->units.items);
    pc_series_list_free(&rank->series);
    pc_blob_release(rank->block);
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

pc_unit pc_unit_mapped(const pc_unit *unit, const pc_remap *remap) {
    pc_unit mapped = *unit;
    mapped.name = remap->strings[unit->name];
    mapped.stack = unit->stack == PC_NONE ? PC_NONE : remap->nodes[unit->stack];
    return mapped;
}

static bool copy_cells(pc_cells *copy, const pc_cells *cells, const pc_remap *remap,
                       const uint32_t *id_map) {
    /* At its exact size, since a job may have a great many rows. */
    if (cells->len && !(copy->items = reallocarray(NULL, cells->len, sizeof *copy->items)))
        return false;
    copy->cap = cells->len;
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
                      .axis = rank->axis,
                      .detail = rank->detail,
                      .traits = rank->traits,
                      .block = pc_blob_hold(rank->block),
                      .map = rank->map,
                      .id_kinds = rank->id_kinds,
                      .arrival = rank->arrival};
    if (!PC_EXTEND(copy->units, rank->units.len))
        return false;
    for (size_t i = 0; i < rank->units.len; i++)
        copy->units.items[i] = pc_unit_mapped(&rank->units.items[i], remap);
    for (size_t i = 0; i < rank->series.len; i++)
        if (!copy_series(&copy->series, &rank->series.items[i], remap))
            return false;
    return copy_cells(&copy->totals, &rank->totals, remap, NULL) &&
           copy_cells(&copy->facts, &rank->facts, remap, remap->notes);
}

static int compare_cell_keys(const void *left, const void *right) {
    const pc_cell *a = left;
    const pc_cell *b = right;
    return a->metric != b->metric ? PC_ORDER(a->metric, b->metric) : PC_ORDER(a->id, b->id);
}

static int compare_series(const void *a, const void *b) {
    return PC_ORDER(((const pc_series *)a)->name, ((const pc_series *)b)->name);
}

void pc_rank_sort(pc_rank *rank) {
    PC_SORT(rank->totals, compare_cell_keys);
    PC_SORT(rank->facts, compare_cell_keys);
    PC_SORT(rank->series, compare_series);
}

static uint64_t hash_array(uint64_t seed, const void *items, size_t len, size_t width) {
    return pc_hash_bytes((pc_bytes){items, len * width}, seed);
}

static uint64_t hash_content(const pc_rank *rank) {
    int64_t head[] = {rank->state,      rank->files,      rank->detail,    rank->traits,
                      rank->axis.first, rank->axis.count, rank->axis.level};
    uint64_t hash = hash_array(rank->block_hash, head, 1, sizeof head);
    hash = hash_array(hash, rank->totals.items, rank->totals.len, sizeof(pc_cell));
    hash = hash_array(hash, rank->facts.items, rank->facts.len, sizeof(pc_cell));
    for (size_t i = 0; i < rank->units.len; i++) {
        const pc_unit *u = &rank->units.items[i];
        int64_t unit[] = {u->process, u->thread, u->name, u->flags, u->stack,
                          u->since,   u->seen,   u->peer, u->tag};
        hash = hash_array(hash, unit, 1, sizeof unit);
    }
    for (size_t i = 0; i < rank->series.len; i++) {
        const pc_series *series = &rank->series.items[i];
        hash = hash_array(hash + series->name, series->points.items, series->points.len,
                          sizeof(pc_point));
    }
    return hash;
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
