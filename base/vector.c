#include "base/vector.h"

#include "base/bytes.h"

void *pc_vector_grow(void *items, size_t *cap, size_t need, size_t item_size) {
    /* Each rank has several short lists of large items. */
    size_t first = item_size < 32 ? 4 : 2;
    size_t count = PC_MAX(need, *cap ? *cap * 2 : first);
    void *grown = reallocarray(items, count, item_size);
    if (!grown)
        return items;
    *cap = count;
    return grown;
}
