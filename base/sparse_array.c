#include "base/sparse_array.h"

void pc_sparse_array_free(pc_sparse_array *column) {
    free(column->slot_of.items);
    free(column->ids);
    free(column->cells);
    *column = (pc_sparse_array){0};
}

void pc_sparse_array_clear(pc_sparse_array *column) {
    for (size_t slot = 0; slot < column->len; slot++)
        column->slot_of.items[column->ids[slot]] = 0;
    column->len = 0;
}

bool pc_sparse_array_reserve(pc_sparse_array *column, size_t cells, size_t id_limit, size_t width) {
    if (id_limit > PC_NONE) /* the id was PC_NONE: an earlier allocation failed */
        return false;
    if (id_limit > column->slot_of.len) {
        size_t len = PC_MAX(id_limit, column->slot_of.len * 2);
        if (!PC_EXTEND(column->slot_of, len))
            return false;
    }
    if (cells <= column->cap)
        return true;
    size_t id_cap = column->cap;
    column->ids = pc_vector_grow(column->ids, &id_cap, cells, sizeof *column->ids);
    if (id_cap >= cells)
        column->cells = pc_vector_grow(column->cells, &column->cap, cells, width);
    return column->cap >= cells;
}

static int compare_ids(const void *a, const void *b) {
    return PC_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The index has them in order, but walking it pays only if enough of it is in use. */
static void sort_ids(pc_sparse_array *column) {
    enum { SPARSE = 64 };
    if (column->len < column->slot_of.len / SPARSE) {
        qsort(column->ids, column->len, sizeof *column->ids, compare_ids);
        return;
    }
    for (uint32_t id = 0, slot = 0; slot < column->len; id++)
        if (column->slot_of.items[id])
            column->ids[slot++] = id;
}

bool pc_sparse_array_sort(pc_sparse_array *column, size_t width) {
    size_t in_order = 1;
    while (in_order < column->len && column->ids[in_order - 1] < column->ids[in_order])
        in_order++;
    if (in_order >= column->len)
        return true;
    uint8_t *sorted = malloc(column->len * width);
    if (!sorted)
        return false;
    sort_ids(column);
    for (uint32_t slot = 0; slot < column->len; slot++) {
        uint32_t *slot_of = &column->slot_of.items[column->ids[slot]];
        memcpy(sorted + slot * width, (uint8_t *)column->cells + (*slot_of - 1) * width, width);
        *slot_of = slot + 1;
    }
    free(column->cells);
    column->cells = sorted;
    column->cap = column->len;
    return true;
}

bool pc_sparse_array_copy_bare(pc_sparse_array *copy, const pc_sparse_array *column, size_t width) {
    if (!column->len)
        return true;
    copy->ids = malloc(column->len * sizeof *column->ids);
    copy->cells = malloc(column->len * width);
    if (!copy->ids || !copy->cells)
        return false;
    memcpy(copy->ids, column->ids, column->len * sizeof *column->ids);
    memcpy(copy->cells, column->cells, column->len * width);
    copy->len = copy->cap = column->len;
    return true;
}

void pc_sparse_array_drop_index(pc_sparse_array *column) {
    free(column->slot_of.items);
    column->slot_of = (pc_ids){0};
}
