/* Keeps a cell for some of the ids of a table.
 *
 *     slot_of   [ 0  2  0  0  1 ]      by id: the slot plus one, or 0 for no cell
 *     ids       [ 4  1 ]               by slot, in the order of first use
 *     cells     [ .. .. ]              by slot
 *
 * Look-up is one step, and walking or clearing costs only as much as there are cells. A zeroed
 * array is empty. The cell's type is named at each use. */
#pragma once

#include "base/bytes.h"
#include "base/vector.h"

typedef struct {
    pc_ids slot_of;
    uint32_t *ids;
    void *cells;
    size_t len, cap;
} pc_sparse_array;

/* The cell of `id`, made and zeroed if absent; NULL if memory ran out. Valid until the next use. */
#define PC_TOUCH(array, type, id) ((type *)pc_sparse_array_touch(array, id, sizeof(type)))
/* The cell of `id`, or NULL. */
#define PC_FIND(array, type, id) ((type *)pc_sparse_array_find(array, id, sizeof(type)))
/* All cells, by slot. */
#define PC_CELLS(array, type) ((type *)(array)->cells)

void pc_sparse_array_free(pc_sparse_array *array);
/* Removes all cells and keeps the memory. */
void pc_sparse_array_clear(pc_sparse_array *array);
/* Makes room for `cells` cells in all, with ids below `id_limit`. */
bool pc_sparse_array_reserve(pc_sparse_array *array, size_t cells, size_t id_limit, size_t width);
/* Puts the slots in the order of their ids. */
bool pc_sparse_array_sort(pc_sparse_array *array, size_t width);
/* Gives up look-up to save memory. The array can then only be walked or freed. */
void pc_sparse_array_drop_index(pc_sparse_array *array);

static inline void *pc_sparse_array_find(const pc_sparse_array *array, uint32_t id, size_t width) {
    uint32_t slot = id < array->slot_of.len ? array->slot_of.items[id] : 0;
    return slot ? (uint8_t *)array->cells + (slot - 1) * width : NULL;
}

/* A new cell, not yet zeroed, for an id that has none; NULL if memory ran out. */
__attribute__((always_inline)) static inline void *
pc_sparse_array_append(pc_sparse_array *array, uint32_t id, size_t width) {
    if ((array->len == array->cap || id >= array->slot_of.len) &&
        !pc_sparse_array_reserve(array, array->len + 1, (size_t)id + 1, width))
        return NULL;
    size_t slot = array->len++;
    array->ids[slot] = id;
    array->slot_of.items[id] = (uint32_t)slot + 1;
    return (uint8_t *)array->cells + slot * width;
}

__attribute__((always_inline)) static inline void *
pc_sparse_array_touch(pc_sparse_array *array, uint32_t id, size_t width) {
    void *cell = pc_sparse_array_find(array, id, width);
    if (cell)
        return cell;
    cell = pc_sparse_array_append(array, id, width);
    return cell ? memset(cell, 0, width) : NULL;
}
