#include "merge/rankset_pool.h"

#include "base/hash_index.h"

typedef struct {
    uint32_t old, gains;
} set_pair;

typedef struct {
    PC_KEYS(set_pair) pairs;
    pc_ids sizes; /* by set_pair: how many unions ask for it, and later the set that they get */
} union_counts;

enum { FEWEST_RANGES_TO_SHARE = 64 };

static void release(pc_shared_ranks *set) {
    if (set->share_count && --*set->share_count)
        return;
    pc_rankset_free(&set->ranks);
    free((void *)set->share_count);
}

void pc_rankset_pool_free(pc_rankset_pool *pool) {
    for (size_t i = 0; i < pool->len; i++)
        release(&pool->items[i]);
    free(pool->items);
    *pool = (pc_rankset_pool){0};
}

/* Counts the unions by set_pair, and leaves the set_pair's id where each set's id was. */
static bool count_unions(union_counts *counts, const pc_unions *unions) {
    /* Few pairs serve most unions, but in no order. */
    struct {
        set_pair pair;
        uint32_t id_plus_one;
    } recent[64] = {0};
    for (size_t i = 0; i < unions->len; i++) {
        __builtin_prefetch(unions->items[PC_MIN(i + PC_PREFETCH_DISTANCE, unions->len - 1)].set, 1);
        set_pair wanted = {*unions->items[i].set, unions->items[i].gains};
        size_t at = (wanted.old + 7 * wanted.gains) % PC_COUNT(recent);
        if (!recent[at].id_plus_one || memcmp(&recent[at].pair, &wanted, sizeof wanted) != 0) {
            uint32_t id = PC_INTERN(counts->pairs, &wanted);
            if (id == PC_NONE || !PC_EXTEND(counts->sizes, (size_t)id + 1))
                return false;
            recent[at].pair = wanted;
            recent[at].id_plus_one = id + 1;
        }
        counts->sizes.items[recent[at].id_plus_one - 1]++;
        *unions->items[i].set = recent[at].id_plus_one - 1;
    }
    return true;
}

/* Gives the set ranges that no other pool has. */
static bool unshare(pc_shared_ranks *set) {
    if (!set->share_count || *set->share_count == 1)
        return true;
    pc_shared_ranks own = {.users = set->users};
    if (!pc_rankset_unite(&own.ranks, &set->ranks))
        return false;
    release(set);
    *set = own;
    return true;
}

static bool add_ranks(pc_shared_ranks *set, const pc_shared_ranks *more) {
    if (!set->ranks.items && more->share_count) {
        *set = (pc_shared_ranks){more->ranks, set->users, more->share_count};
        ++*set->share_count;
        return true;
    }
    if (!unshare(set) || !pc_rankset_unite(&set->ranks, &more->ranks))
        return false;
    if (set->share_count || set->ranks.len < FEWEST_RANGES_TO_SHARE)
        return true;
    set->share_count = malloc(sizeof *set->share_count);
    if (set->share_count)
        *set->share_count = 1;
    return set->share_count;
}

/* The set for `users` of the users of set `old` once they gain `gained`; PC_NONE without memory. */
static uint32_t grow(pc_rankset_pool *pool, uint32_t old, uint32_t users,
                     const pc_shared_ranks *gained) {
    uint32_t set = old;
    if (old == 0 || pool->items[old].users > users) {
        set = (uint32_t)pool->len;
        if (!PC_PUSH(*pool, (pc_shared_ranks){.users = users}) ||
            !add_ranks(&pool->items[set], &pool->items[old]))
            return PC_NONE;
        pool->items[old].users -= old ? users : 0;
    }
    return add_ranks(&pool->items[set], gained) ? set : PC_NONE;
}

bool pc_rankset_pool_unite(pc_rankset_pool *pool, pc_unions *unions, const pc_rankset_pool *from) {
    if (!unions->len)
        return true;
    union_counts counts = {0};
    bool ok = PC_EXTEND(*pool, 1) && count_unions(&counts, unions);
    for (size_t id = 0; ok && id < counts.sizes.len; id++) {
        set_pair wanted = counts.pairs.items[id];
        counts.sizes.items[id] =
            grow(pool, wanted.old, counts.sizes.items[id], &from->items[wanted.gains]);
        ok = counts.sizes.items[id] != PC_NONE;
    }
    for (size_t i = 0; ok && counts.sizes.len && i < unions->len; i++)
        *unions->items[i].set = counts.sizes.items[*unions->items[i].set];
    unions->len = 0;
    PC_KEYS_FREE(counts.pairs);
    free(counts.sizes.items);
    return ok;
}
