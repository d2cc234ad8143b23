/* Stores the sets of ranks that ran each function and node.
 *
 * Most functions ran on the same ranks as many others, so they share a set. When ranks are added,
 * a set that all of its users grow alike is changed in place; otherwise those users move to a
 * copy. No set is ever left without a user, and the cost for each user is constant.
 *
 * A profile is copied several times on its way to a report, so the copies share a long set's ranges
 * until one of them changes it. */
#pragma once

#include "base/rankset.h"

typedef struct {
    pc_rankset ranks;
    uint32_t users;
    _Atomic size_t *share_count; /* of pools that have these ranges; NULL if they are not shared */
} pc_shared_ranks;

/* A zeroed pool is valid. Set 0 is the empty set. */
typedef PC_VECTOR(pc_shared_ranks) pc_rankset_pool;

/* Asks that the set whose id is at `set` gain the ranks of set `gains` of another pool. */
typedef struct {
    uint32_t *set;
    uint32_t gains;
} pc_union;

typedef PC_VECTOR(pc_union) pc_unions;

void pc_rankset_pool_free(pc_rankset_pool *pool);
/* Carries out `unions`, no two of which name the same place, and empties it. False if memory ran
 * out. */
bool pc_rankset_pool_unite(pc_rankset_pool *pool, pc_unions *unions, const pc_rankset_pool *from);
