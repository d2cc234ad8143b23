#include "base/sparse_array.h"

void pc_sparse_array_free(pc_sparse_array *array) {
    free(array->slot_of.items);
    free(array->ids);
    free(array->cells);
    *array = (pc_sparse_array){0};
}

void pc_sparse_array_clear(pc_sparse_array *array) {
    for (size_t slot = 0; slot < array->len; slot++)
        array->slot_of.items[array->ids[slot]] = 0;
    array->len = 0;
}

bool pc_sparse_array_reserve(pc_sparse_array *array, size_t cells, size_t id_limit, size_t width) {
    if (id_limit > PC_NONE) /* the id was PC_NONE: an earlier allocation failed */
        return false;
    if (id_limit > array->slot_of.len) {
        size_t len = PC_MAX(id_limit, array->slot_of.len * 2);
        if (!PC_EXTEND(array->slot_of, len))
            return false;
    }
    if (cells <= array->cap)
        return true;
    size_t id_cap = array->cap;
    array->ids = pc_vector_grow(array->ids, &id_cap, cells, sizeof *array->ids);
    if (id_cap >= cells)
        array->cells = pc_vector_grow(array->cells, &array->cap, cells, width);
    return array->cap >= cells;
}

static int compare_ids(const void *a, const void *b) {
    return PC_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The index has them in order, but walking it pays only if enough of it is in use. */
static void sort_ids(pc_sparse_array *array) {
    enum { SPARSE = 64 };
    if (array->len < array->slot_of.len / SPARSE) {
        qsort(array->ids, array->len, sizeof *array->ids, compare_ids);
        return;
    }
    for (uint32_t id = 0, slot = 0; slot < array->len; id++)
        if (array->slot_of.items[id])
            array->ids[slot++] = id;
}

/* Moves each cell to its place, without a second array. Following one cycle at a time would wait
 * for memory at every step, so each pass makes independent swaps, which settle half of the rest. */
static void move_cells(pc_sparse_array *array, size_t width, uint32_t *places, uint8_t *spare) {
    uint8_t *cells = array->cells;
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (uint32_t slot = 0; slot < array->len; slot++) {
            uint32_t place = places[slot];
            if (place == slot)
                continue;
            memcpy(spare, cells + place * width, width);
            memcpy(cells + place * width, cells + slot * width, width);
            memcpy(cells + slot * width, spare, width);
            places[slot] = places[place];
            places[place] = place;
            has_moved = true;
        }
    }
}

bool pc_sparse_array_sort(pc_sparse_array *array, size_t width) {
    size_t in_order = 1;
    while (in_order < array->len && array->ids[in_order - 1] < array->ids[in_order])
        in_order++;
    if (in_order >= array->len)
        return true;
    uint32_t *places = PC_NEW_ARRAY(uint32_t, array->len);
    uint8_t *spare = places ? malloc(width) : NULL;
    bool ok = spare;
    if (ok) {
        sort_ids(array);
        for (uint32_t slot = 0; slot < array->len; slot++) {
            uint32_t *slot_of = &array->slot_of.items[array->ids[slot]];
            places[*slot_of - 1] = slot;
            *slot_of = slot + 1;
        }
        move_cells(array, width, places, spare);
    }
    free(places);
    free(spare);
    return ok;
}

void pc_sparse_array_drop_index(pc_sparse_array *array) {
    free(array->slot_of.items);
    array->slot_of = (pc_ids){0};
}
