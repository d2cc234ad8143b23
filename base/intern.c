#include "base/intern.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t pc_hash_bytes(pc_bytes bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.len, seed);
}

static uint32_t hash_text(pc_bytes text) {
    return (uint32_t)XXH3_64bits(text.data, text.len);
}

void pc_strings_free(pc_strings *strings) {
    PC_KEYS_FREE(*strings);
    pc_arena_free(&strings->arena);
    *strings = (pc_strings){0};
}

uint32_t pc_strings_append(pc_strings *strings, pc_bytes text) {
    pc_bytes copy = {(const uint8_t *)pc_arena_copy(&strings->arena, text), text.len};
    return copy.data && PC_PUSH(*strings, copy) ? (uint32_t)strings->len - 1 : PC_NONE;
}

static bool catch_up(pc_strings *strings, size_t room) {
    if (!pc_hash_index_reserve(&strings->index, PC_MAX(strings->len, room)))
        return false;
    while (strings->index.len < strings->len)
        pc_hash_index_append(&strings->index, hash_text(strings->items[strings->index.len]));
    return true;
}

static inline uint32_t place(pc_strings *strings, pc_bytes text, uint32_t hash) {
    pc_hash_index *index = &strings->index;
    for (size_t at = hash & index->mask; index->buckets[at].id_plus_one;
         at = (at + 1) & index->mask) {
        uint32_t id = index->buckets[at].id_plus_one - 1;
        if (index->buckets[at].hash == hash && pc_bytes_equal(strings->items[id], text))
            return id;
    }
    uint32_t id =
        pc_hash_index_reserve(index, strings->len + 1) ? pc_strings_append(strings, text) : PC_NONE;
    if (id != PC_NONE)
        pc_hash_index_append(index, hash);
    return id;
}

uint32_t pc_strings_intern(pc_strings *strings, pc_bytes text) {
    bool ready = pc_hash_index_ready(&strings->index, strings->len) || catch_up(strings, 0);
    return ready ? place(strings, text, hash_text(text)) : PC_NONE;
}

bool pc_strings_intern_all(pc_strings *strings, const pc_bytes *texts, size_t count,
                           uint32_t *ids) {
    if (!catch_up(strings, count))
        return false;
    for (size_t i = 0; i < count; i++)
        ids[i] = hash_text(texts[i]);
    for (size_t i = 0; i < count; i++) {
        pc_hash_index_prefetch(&strings->index, ids[PC_MIN(i + PC_PREFETCH_DISTANCE, count - 1)]);
        if ((ids[i] = place(strings, texts[i], ids[i])) == PC_NONE)
            return false;
    }
    return true;
}
