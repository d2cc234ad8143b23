/* Replays allocations and releases, and knows what each call site holds now and held at the high
 * watermark. It takes one pass, and memory only for what is live. */
#pragma once

#include "base/hash_index.h"

typedef struct {
    uint64_t bytes, count;
} pc_amount;

typedef struct {
    pc_amount live, all;
    pc_amount at_peak; /* out of date unless `peaks` is the heap's; see pc_heap_usage */
    uint64_t peaks;
    uint32_t next_changed; /* as `changed` of the heap */
    bool has_changed;
} pc_usage;

typedef struct {
    uint64_t size;
    uint32_t site;
    uint32_t next_spare; /* once it is released: as `spare` of the heap */
} pc_allocation;

/* Allocators hand out neighbouring addresses at about the same time. So blocks are found through
 * the strip of addresses that they start in, which is mostly in the cache already; a table with a
 * key for each address would miss the cache every time. */
enum { PC_STRIP_SLOTS = 32, PC_SLOT_BYTES = 16, PC_STRIP_GUESSES = 1 << 16 };

typedef struct {
    uint32_t slots[PC_STRIP_SLOTS]; /* a block's index plus one, or 0 */
} pc_strip;

typedef struct {
    uint64_t address, size;
    uint32_t site;
} pc_mapping;

typedef PC_VECTOR(pc_mapping) pc_mappings;

/* A zeroed heap is empty. */
typedef struct {
    PC_VECTOR(pc_usage) sites; /* the owner adds them */
    uint64_t total, peak;
    uint64_t peaks;   /* how often `total` has been at its highest so far */
    uint32_t changed; /* the first of a list of sites that may have changed, plus one; or 0 */

    PC_VECTOR(pc_allocation) blocks;
    uint32_t spare;               /* the index of a released block plus one, or 0 */
    PC_KEYS(uint64_t) strip_keys; /* an address less the bits that choose the slot */
    PC_VECTOR(pc_strip) strips;
    size_t sweep_at;                    /* how many strips there may be before the empty ones go */
    uint32_t guesses[PC_STRIP_GUESSES]; /* by the low bits of an address: the last strip found */
    /* Mappings may overlap. Those with sizes of one bit length are in one list, by falling address,
     * which bounds how far before a hole one that reaches into it can start. */
    pc_mappings mappings[64];
} pc_heap;

void pc_heap_free(pc_heap *heap);

/* Adds the strip if it is new; PC_NONE if memory ran out. */
uint32_t pc_heap_find_strip(pc_heap *heap, uint64_t key);

/* These are false if memory ran out. Releasing what was never allocated does nothing. */
bool pc_heap_map(pc_heap *heap, uint64_t address, uint64_t size, uint32_t site);
/* Trims or splits mappings. Each piece that is left counts as one allocation. */
bool pc_heap_unmap(pc_heap *heap, uint64_t address, uint64_t size);

/* A site's usage, brought up to date: if it has not changed since the latest peak, then what it
 * holds now is what it held then. So a new peak costs one increment, not a copy of every site. */
static inline pc_usage *pc_heap_usage(pc_heap *heap, uint32_t site) {
    pc_usage *usage = &heap->sites.items[site];
    if (usage->peaks != heap->peaks) {
        usage->at_peak = usage->live;
        usage->peaks = heap->peaks;
    }
    if (!usage->has_changed) {
        usage->has_changed = true;
        usage->next_changed = heap->changed;
        heap->changed = site + 1;
    }
    return usage;
}

/* Takes a site off the list of those that may have changed. PC_NONE if it is empty. */
static inline uint32_t pc_heap_take_changed(pc_heap *heap) {
    if (!heap->changed)
        return PC_NONE;
    uint32_t site = heap->changed - 1;
    heap->changed = heap->sites.items[site].next_changed;
    heap->sites.items[site].has_changed = false;
    return site;
}

/* Call after each event. Of several moments with the same total, the last is the high watermark. */
static inline void pc_heap_mark(pc_heap *heap) {
    heap->peaks += heap->total >= heap->peak;
    heap->peak = PC_MAX(heap->peak, heap->total);
}

static inline void pc_amount_add(pc_amount *amount, uint64_t bytes, uint64_t count) {
    amount->bytes += bytes;
    amount->count += count;
}

static inline void pc_heap_charge(pc_heap *heap, uint32_t site, uint64_t size) {
    pc_usage *usage = pc_heap_usage(heap, site);
    pc_amount_add(&usage->live, size, 1);
    pc_amount_add(&usage->all, size, 1);
    heap->total += size;
}

static inline void pc_heap_refund(pc_heap *heap, uint32_t site, uint64_t size) {
    pc_amount_add(&pc_heap_usage(heap, site)->live, -size, (uint64_t)-1);
}

/* NULL if memory ran out. */
__attribute__((always_inline)) static inline uint32_t *pc_heap_slot(pc_heap *heap,
                                                                    uint64_t address) {
    uint64_t slot = address / PC_SLOT_BYTES % PC_STRIP_SLOTS;
    uint64_t key = address - slot * PC_SLOT_BYTES;
    uint32_t *strip = &heap->guesses[address / PC_SLOT_BYTES / PC_STRIP_SLOTS % PC_STRIP_GUESSES];
    if (*strip >= heap->strips.len || heap->strip_keys.items[*strip] != key)
        *strip = pc_heap_find_strip(heap, key);
    return *strip == PC_NONE ? NULL : &heap->strips.items[*strip].slots[slot];
}

__attribute__((always_inline)) static inline bool pc_heap_allocate(pc_heap *heap, uint64_t address,
                                                                   uint64_t size, uint32_t site) {
    uint32_t *slot = pc_heap_slot(heap, address);
    if (!slot)
        return false;
    if (*slot) { /* Its release was missed. As in memray, the total keeps it. */
        pc_allocation lost = heap->blocks.items[*slot - 1];
        pc_heap_refund(heap, lost.site, lost.size);
    } else if (heap->spare) {
        *slot = heap->spare;
        heap->spare = heap->blocks.items[*slot - 1].next_spare;
    } else if (heap->blocks.len < UINT32_MAX && PC_RESERVE(heap->blocks, heap->blocks.len + 1)) {
        *slot = (uint32_t)++heap->blocks.len;
    } else {
        return false;
    }
    heap->blocks.items[*slot - 1] = (pc_allocation){size, site};
    pc_heap_charge(heap, site, size);
    return true;
}

__attribute__((always_inline)) static inline bool pc_heap_release(pc_heap *heap, uint64_t address) {
    uint32_t *slot = pc_heap_slot(heap, address);
    if (!slot || !*slot)
        return slot;
    pc_allocation *block = &heap->blocks.items[*slot - 1];
    pc_heap_refund(heap, block->site, block->size);
    heap->total -= block->size;
    block->next_spare = heap->spare;
    heap->spare = *slot;
    *slot = 0;
    return true;
}
