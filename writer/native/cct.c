#include "writer/native/cct.h"

#include "base/hash_index.h"

enum {
    BUCKETS = 1 << 16,
    BUCKETS_FOR_SIBLINGS = 1 << 11,
    CODE_NODES_MAX = PC_CCT_NODES_MAX / 8 * 7
};

/* Pages that are never touched take no memory. */
pc_cct_node pc_cct[PC_CCT_NODES_MAX];
static _Atomic uint32_t buckets[BUCKETS];
static _Atomic uint32_t last_id;
static atomic_bool has_overflowed;

uint32_t pc_cct_count(void) {
    return last_id + 1;
}

static uint32_t take_id(uint32_t limit) {
    uint32_t last = last_id;
    while (last + 1 < limit)
        if (atomic_compare_exchange_weak(&last_id, &last, last + 1))
            return last + 1;
    has_overflowed = true;
    return PC_NONE;
}

uint32_t pc_cct_find(pc_cct_kind kind, pc_cct_key key) {
    /* A child that directly follows its parent, as most do, is in no bucket: a look into the table
     * misses the caches, which the program has filled since the last sample. */
    uint32_t next = key.parent + 1;
    if (next < PC_CCT_NODES_MAX && pc_cct_node_is(next, kind, key))
        return next;
    /* The buckets in use grow with the tree, so that a small tree touches few pages. */
    uint32_t place = key.parent / (PC_CCT_NODES_MAX / BUCKETS) +
                     pc_hash_key(&key, sizeof key) % BUCKETS_FOR_SIBLINGS;
    _Atomic uint32_t *bucket = &buckets[place % BUCKETS];
    for (uint32_t id = next > last_id ? 0 : *bucket; id; id = pc_cct[id].next_in_bucket)
        if (pc_cct_node_is(id, kind, key))
            return id;
    uint32_t id =
        take_id(kind == PC_CCT_CODE || kind == PC_CCT_PYTHON ? CODE_NODES_MAX : PC_CCT_NODES_MAX);
    if (id == PC_NONE)
        return PC_NONE;
    pc_cct_node *node = &pc_cct[id];
    node->key = key;
    node->kind = kind;
    while (id != next && !atomic_compare_exchange_weak(bucket, &node->next_in_bucket, id))
        continue;
    return id;
}

bool pc_cct_overflowed(void) {
    return has_overflowed;
}
