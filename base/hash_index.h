/* Maps a key to its place in an array that the index's owner keeps.
 *
 * The index catches up with the array on the next look-up, so a table that is only ever appended
 * to and read, such as a decoded or a sorted one, never pays for hashing. */
#pragma once

#include "base/bytes.h"
#include "base/vector.h"

typedef struct {
    uint32_t hash;
    uint32_t id_plus_one; /* 0 in a free bucket */
} pc_hash_bucket;

/* A zeroed index is empty. */
typedef struct {
    pc_hash_bucket *buckets;
    size_t mask; /* the number of buckets, less one */
    size_t len;  /* how many of the array's items are indexed */
} pc_hash_index;

void pc_hash_index_free(pc_hash_index *index);
/* Makes room for `count` items. False if memory ran out. */
bool pc_hash_index_reserve(pc_hash_index *index, size_t count);
/* Indexes the array's next item, for which there is room. */
void pc_hash_index_append(pc_hash_index *index, uint32_t hash);

/* Whether all `len` items are indexed, with room for one more. */
static inline bool pc_hash_index_ready(const pc_hash_index *index, size_t len) {
    return index->len == len && len * 2 < index->mask;
}

/* Tables of fixed-size keys. A key's size is a multiple of 8, and it has no padding. */

#define PC_KEYS(type)                                                                              \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t len, cap;                                                                           \
        pc_hash_index index;                                                                       \
    }

/* The id of `*key` in a PC_KEYS table, added if new; PC_NONE if memory ran out. */
#define PC_INTERN(table, key)                                                                      \
    (PC_RESERVE(table, (table).len + 1)                                                            \
         ? pc_keys_intern((table).items, &(table).len, &(table).index, key, sizeof *(table).items) \
         : PC_NONE)

/* Sets `ids` to those of `count` keys. False if memory ran out. */
#define PC_INTERN_ALL(table, keys, count, ids)                                                     \
    (PC_RESERVE(table, (table).len + (count)) &&                                                   \
     pc_keys_intern_all((table).items, &(table).len, &(table).index, keys, count, ids,             \
                        sizeof *(table).items))

#define PC_KEYS_FREE(table) (free((table).items), pc_hash_index_free(&(table).index))

static inline uint32_t pc_hash_key(const void *key, size_t size) {
    uint64_t hash = 0;
    for (size_t at = 0; at < size; at += 8) {
        hash = (hash ^ pc_load_le64((const uint8_t *)key + at)) * 0x9E3779B97F4A7C15U;
        hash ^= hash >> 32;
    }
    return (uint32_t)((hash * 0xD6E8FEB86659FD93U) >> 32);
}

bool pc_keys_catch_up(const void *items, size_t len, pc_hash_index *index, size_t size);

/* These are inlined so that hashing and comparing are compiled for the one key size. */

__attribute__((always_inline)) static inline uint32_t pc_keys_place(void *items, size_t *len,
                                                                    pc_hash_index *index,
                                                                    const void *key, uint32_t hash,
                                                                    size_t size) {
    size_t at = hash & index->mask;
    for (; index->buckets[at].id_plus_one; at = (at + 1) & index->mask) {
        uint32_t id = index->buckets[at].id_plus_one - 1;
        if (index->buckets[at].hash == hash && memcmp((uint8_t *)items + id * size, key, size) == 0)
            return id;
    }
    if (!pc_hash_index_reserve(index, *len + 1))
        return PC_NONE;
    memcpy((uint8_t *)items + *len * size, key, size);
    pc_hash_index_append(index, hash);
    return (uint32_t)(*len)++;
}

__attribute__((always_inline)) static inline uint32_t
pc_keys_intern(void *items, size_t *len, pc_hash_index *index, const void *key, size_t size) {
    if (!pc_hash_index_ready(index, *len) && !pc_keys_catch_up(items, *len, index, size))
        return PC_NONE;
    return pc_keys_place(items, len, index, key, pc_hash_key(key, size), size);
}

/* A look-up is a cache miss or two. Made in a batch, the misses overlap. */
enum { PC_PREFETCH_DISTANCE = 16 };

static inline void pc_hash_index_prefetch(const pc_hash_index *index, uint32_t hash) {
    __builtin_prefetch(&index->buckets[hash & index->mask]);
}

enum { PC_KEYS_BATCH = 64 };

/* Most keys are known and lie in their first bucket. Trying that for a whole batch takes no branch,
 * so no miss waits for another. Gives a bit for each key that it did not find. */
__attribute__((always_inline)) static inline uint64_t
pc_keys_try_batch(const void *items, const pc_hash_index *index, const uint8_t *keys, size_t count,
                  uint32_t *ids, size_t size) {
    const pc_hash_bucket *buckets = index->buckets;
    size_t mask = index->mask;
    for (size_t i = 0; i < count; i++) {
        uint32_t id_plus_one = buckets[pc_hash_key(keys + i * size, size) & mask].id_plus_one;
        ids[i] = id_plus_one - (id_plus_one > 0);
    }
    uint64_t missed = 0;
    for (size_t i = count; i-- > 0;) {
        uint64_t difference = 0;
        for (size_t at = 0; at < size; at += 8)
            difference |= pc_load_le64((const uint8_t *)items + ids[i] * size + at) ^
                          pc_load_le64(keys + i * size + at);
        missed = missed * 2 + (difference != 0);
    }
    return missed;
}

__attribute__((always_inline)) static inline bool pc_keys_intern_all(void *items, size_t *len,
                                                                     pc_hash_index *index,
                                                                     const void *keys, size_t count,
                                                                     uint32_t *ids, size_t size) {
    if (!pc_hash_index_reserve(index, PC_MAX(*len, count)) ||
        !pc_keys_catch_up(items, *len, index, size))
        return false;
    for (size_t first = 0; first < count; first += PC_KEYS_BATCH) {
        size_t batch = PC_MIN(count - first, PC_KEYS_BATCH);
        uint64_t missed =
            *len ? pc_keys_try_batch(items, index, (const uint8_t *)keys + first * size, batch,
                                     ids + first, size)
                 : UINT64_MAX >> (PC_KEYS_BATCH - batch);
        for (; missed; missed &= missed - 1) {
            size_t i = first + (size_t)__builtin_ctzll(missed);
            const uint8_t *key = (const uint8_t *)keys + i * size;
            ids[i] = pc_keys_place(items, len, index, key, pc_hash_key(key, size), size);
            if (ids[i] == PC_NONE)
                return false;
        }
    }
    return true;
}
