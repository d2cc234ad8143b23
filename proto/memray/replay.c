#include "proto/memray/replay.h"

#include "base/lower_bound.h"

enum { FIRST_SWEEP = 1 << 14 };

void pc_heap_free(pc_heap *heap) {
    free(heap->sites.items);
    free(heap->blocks.items);
    PC_KEYS_FREE(heap->strip_keys);
    free(heap->strips.items);
    for (size_t i = 0; i < PC_COUNT(heap->mappings); i++)
        free(heap->mappings[i].items);
}

static void drop_empty_strips(pc_heap *heap) {
    static const pc_strip empty;
    size_t kept = 0;
    for (size_t i = 0; i < heap->strips.len; i++) {
        if (memcmp(&heap->strips.items[i], &empty, sizeof empty) == 0)
            continue;
        heap->strips.items[kept] = heap->strips.items[i];
        heap->strip_keys.items[kept++] = heap->strip_keys.items[i];
    }
    if (kept < heap->strips.len)
        pc_hash_index_free(&heap->strip_keys.index);
    heap->strips.len = heap->strip_keys.len = kept;
    heap->sweep_at = PC_MAX(2 * kept, FIRST_SWEEP);
}

uint32_t pc_heap_find_strip(pc_heap *heap, uint64_t key) {
    if (heap->strips.len >= heap->sweep_at)
        drop_empty_strips(heap);
    uint32_t strip = PC_INTERN(heap->strip_keys, &key);
    return strip != PC_NONE && PC_EXTEND(heap->strips, heap->strip_keys.len) ? strip : PC_NONE;
}

/* The place of the first mapping that starts below `address`. */
static size_t first_below(const pc_mappings *list, uint64_t address) {
    return PC_LOWER_BOUND(list->len, i, list->items[i].address >= address);
}

static bool insert_mapping(pc_heap *heap, pc_mapping mapping) {
    pc_mappings *list = &heap->mappings[63 - __builtin_clzll(mapping.size)];
    if (!PC_RESERVE(*list, list->len + 1))
        return false;
    size_t at = first_below(list, mapping.address);
    memmove(list->items + at + 1, list->items + at, (list->len++ - at) * sizeof mapping);
    list->items[at] = mapping;
    return true;
}

static uint64_t size_that_fits(uint64_t address, uint64_t size) {
    return PC_MIN(size, UINT64_MAX - address);
}

bool pc_heap_map(pc_heap *heap, uint64_t address, uint64_t size, uint32_t site) {
    size = size_that_fits(address, size);
    if (!size) {
        heap->sites.items[site].all.count++;
        return true;
    }
    pc_heap_charge(heap, site, size);
    return insert_mapping(heap, (pc_mapping){address, size, site});
}

/* Takes the mappings that overlap the hole out of one list. */
static bool take_overlapping(pc_mappings *list, uint64_t longest, uint64_t start, uint64_t end,
                             pc_mappings *taken) {
    size_t kept = first_below(list, end);
    size_t at = kept;
    for (; at < list->len; at++) {
        pc_mapping mapping = list->items[at];
        if (mapping.address < start && start - mapping.address >= longest)
            break;
        if (mapping.address + mapping.size <= start)
            list->items[kept++] = mapping;
        else if (!PC_PUSH(*taken, mapping))
            return false;
    }
    if (kept < at)
        memmove(list->items + kept, list->items + at, (list->len - at) * sizeof *list->items);
    list->len -= at - kept;
    return true;
}

static bool keep_piece(pc_heap *heap, uint32_t site, uint64_t start, uint64_t end) {
    if (start >= end)
        return true;
    pc_amount_add(&pc_heap_usage(heap, site)->live, end - start, 1);
    heap->total += end - start;
    return insert_mapping(heap, (pc_mapping){start, end - start, site});
}

bool pc_heap_unmap(pc_heap *heap, uint64_t address, uint64_t size) {
    uint64_t end = address + size_that_fits(address, size);
    pc_mappings taken = {0};
    bool ok = true;
    for (size_t bit = 0; ok && end > address && bit < PC_COUNT(heap->mappings); bit++)
        if (heap->mappings[bit].len)
            ok = take_overlapping(&heap->mappings[bit], UINT64_MAX >> (63 - bit), address, end,
                                  &taken);
    for (size_t i = 0; ok && i < taken.len; i++) {
        pc_mapping mapping = taken.items[i];
        pc_heap_refund(heap, mapping.site, mapping.size);
        heap->total -= mapping.size;
        ok = keep_piece(heap, mapping.site, mapping.address, address) &&
             keep_piece(heap, mapping.site, end, mapping.address + mapping.size);
    }
    free(taken.items);
    return ok;
}
