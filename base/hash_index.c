#include "base/hash_index.h"

enum { FIRST_BUCKETS = 64, MOST_TO_QUADRUPLE = 1 << 13 };

void pc_hash_index_free(pc_hash_index *index) {
    free(index->buckets);
    *index = (pc_hash_index){0};
}

static void place(pc_hash_index *index, pc_hash_bucket bucket) {
    size_t at = bucket.hash & index->mask;
    while (index->buckets[at].id_plus_one)
        at = (at + 1) & index->mask;
    index->buckets[at] = bucket;
}

bool pc_hash_index_reserve(pc_hash_index *index, size_t count) {
    if (count * 2 < index->mask)
        return true;
    if (count >= INT32_MAX)
        return false;
    /* A reader fills a small table anew for each file, so small ones skip every other size. */
    size_t old_size = index->buckets ? index->mask + 1 : 0;
    size_t size = PC_MAX(FIRST_BUCKETS, old_size <= MOST_TO_QUADRUPLE ? 4 * old_size : 0);
    while (size <= count * 2 + 1)
        size *= 2;
    pc_hash_index grown = {calloc(size, sizeof(pc_hash_bucket)), size - 1, index->len};
    if (!grown.buckets)
        return false;
    /* The used buckets are gathered first, since a branch on each would be unpredictable. */
    size_t used = 0;
    for (size_t at = 0; at < old_size; at++) {
        index->buckets[used] = index->buckets[at];
        used += index->buckets[at].id_plus_one != 0;
    }
    for (size_t at = 0; at < used; at++)
        place(&grown, index->buckets[at]);
    free(index->buckets);
    *index = grown;
    return true;
}

void pc_hash_index_append(pc_hash_index *index, uint32_t hash) {
    place(index, (pc_hash_bucket){hash, (uint32_t)++index->len});
}

bool pc_keys_catch_up(const void *items, size_t len, pc_hash_index *index, size_t size) {
    if (!pc_hash_index_reserve(index, len))
        return false;
    const uint8_t *keys = items;
    while (index->len < len) {
        size_t soon = PC_MIN(index->len + PC_PREFETCH_DISTANCE, len - 1);
        pc_hash_index_prefetch(index, pc_hash_key(keys + soon * size, size));
        pc_hash_index_append(index, pc_hash_key(keys + index->len * size, size));
    }
    return true;
}
