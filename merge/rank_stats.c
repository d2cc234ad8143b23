#include "merge/rank_stats.h"

static const pc_spread lost = {.count = PC_SPREAD_LOST};

void pc_spreads_free(pc_spreads *spreads) {
    for (size_t metric = 0; metric < spreads->metrics.len; metric++)
        for (int kind = 0; kind < PC_SPREAD_KINDS; kind++)
            pc_sparse_array_free(&spreads->metrics.items[metric].of[kind]);
    free(spreads->metrics.items);
    pc_rankset_pool_free(&spreads->pool);
    *spreads = (pc_spreads){0};
}

const pc_sparse_array *pc_spreads_column(const pc_spreads *spreads, uint32_t metric,
                                         pc_spread_kind kind) {
    static const pc_sparse_array none;
    return metric < spreads->metrics.len ? &spreads->metrics.items[metric].of[kind] : &none;
}

/* The column, with room for `more` entries, so that pointers into it stay valid meanwhile. */
static pc_sparse_array *open_column(pc_spreads *spreads, uint32_t metric, pc_spread_kind kind,
                                    size_t more) {
    if (!PC_EXTEND(spreads->metrics, (size_t)metric + 1))
        return NULL;
    pc_sparse_array *column = &spreads->metrics.items[metric].of[kind];
    return pc_sparse_array_reserve(column, column->len + more, 0, sizeof(pc_spread)) ? column
                                                                                     : NULL;
}

/* Adds all of `more` but its set. */
static inline void combine(pc_spread *entry, const pc_spread *more) {
    if (entry->count == PC_SPREAD_LOST || more->count == PC_SPREAD_LOST) {
        entry->count = PC_SPREAD_LOST;
        return;
    }
    if (!entry->count || more->min < entry->min ||
        (more->min == entry->min && more->min_rank < entry->min_rank)) {
        entry->min = more->min;
        entry->min_rank = more->min_rank;
    }
    if (!entry->count || more->max > entry->max ||
        (more->max == entry->max && more->max_rank < entry->max_rank)) {
        entry->max = more->max;
        entry->max_rank = more->max_rank;
    }
    pc_u256_add(&entry->squares, more->squares);
    entry->count += more->count;
}

/* As `combine` with one rank, but the common case of no new extreme takes one branch. */
static inline void add_value(pc_spread *entry, pc_value value, uint32_t rank) {
    bool is_low = (value < entry->min) | ((value == entry->min) & (rank < entry->min_rank));
    bool is_high = (value > entry->max) | ((value == entry->max) & (rank < entry->max_rank));
    if (is_low | is_high | !entry->count | (entry->count == PC_SPREAD_LOST)) {
        combine(entry, &(pc_spread){value, value, pc_u256_square(value), rank, rank, 1, 0});
        return;
    }
    pc_u256_add(&entry->squares, pc_u256_square(value));
    entry->count++;
}

static inline pc_spread *entry_of(pc_union request) {
    return (pc_spread *)((char *)request.set - offsetof(pc_spread, set));
}

bool pc_spreads_add_rank(pc_spreads *spreads, uint32_t metric, pc_spread_kind kind, uint32_t rank,
                         const pc_sparse_array *values, pc_unions *unions) {
    pc_sparse_array *column = open_column(spreads, metric, kind, values->len);
    if (!column || !PC_RESERVE(*unions, unions->len + values->len + 1))
        return false;
    /* The entries are too many for the cache, so they are found first and fetched ahead. */
    pc_union *added = unions->items + unions->len;
    for (size_t slot = 0; slot < values->len; slot++) {
        pc_spread *entry = PC_TOUCH(column, pc_spread, values->ids[slot]);
        if (!entry)
            return false;
        added[slot] = (pc_union){&entry->set, 0};
    }
    unions->len += values->len;
    for (size_t slot = 0; slot < values->len; slot++) {
        pc_union soon = added[PC_MIN(slot + PC_PREFETCH_DISTANCE, values->len - 1)];
        __builtin_prefetch(entry_of(soon), 1);
        __builtin_prefetch(soon.set, 1);
        add_value(entry_of(added[slot]), PC_CELLS(values, pc_value)[slot], rank);
    }
    return true;
}

bool pc_spreads_end_rank(pc_spreads *spreads, uint32_t rank, pc_unions *unions) {
    pc_shared_ranks alone = {.ranks = {&(pc_range){rank, rank}, 1, 1}};
    return pc_rankset_pool_unite(&spreads->pool, unions, &(pc_rankset_pool){&alone, 1, 1});
}

static bool add_column(pc_sparse_array *column, const pc_sparse_array *entries, const uint32_t *map,
                       pc_unions *unions) {
    bool *reached = PC_NEW_ARRAY(bool, column->len + entries->len); /* by slot */
    bool ok = reached && PC_RESERVE(*unions, unions->len + entries->len);
    for (size_t slot = 0; ok && slot < entries->len; slot++) {
        const pc_spread *source = &PC_CELLS(entries, pc_spread)[slot];
        pc_spread *entry = PC_TOUCH(column, pc_spread, map[entries->ids[slot]]);
        ok = entry;
        if (!ok)
            break;
        bool *is_reached = &reached[entry - PC_CELLS(column, pc_spread)];
        combine(entry, *is_reached ? &lost : source);
        *is_reached = true;
        if (entry->count != PC_SPREAD_LOST)
            unions->items[unions->len++] = (pc_union){&entry->set, source->set};
    }
    free(reached);
    return ok;
}

static bool add_metric(pc_spreads *spreads, const pc_spreads *more, uint32_t metric,
                       const pc_remap *remap, pc_unions *unions) {
    for (int kind = 0; kind < PC_SPREAD_KINDS; kind++) {
        const pc_sparse_array *entries = pc_spreads_column(more, metric, kind);
        if (!entries->len)
            continue;
        pc_sparse_array *column = open_column(spreads, remap->metrics[metric], kind, entries->len);
        if (!column ||
            !add_column(column, entries, kind == PC_BY_NODE ? remap->nodes : remap->frames, unions))
            return false;
    }
    return true;
}

/* The metrics' sets are united together, so that those which are equal stay one. A file may list a
 * metric twice, and opening its columns again would move the entries that `unions` points to. */
bool pc_spreads_add(pc_spreads *spreads, const pc_spreads *more, const pc_remap *remap) {
    pc_unions unions = {0};
    bool ok = true;
    for (uint32_t metric = 0, highest = 0; ok && metric < more->metrics.len; metric++) {
        if (remap->metrics[metric] <= highest)
            ok = pc_rankset_pool_unite(&spreads->pool, &unions, &more->pool);
        if (remap->metrics[metric] != PC_NONE)
            highest = PC_MAX(highest, remap->metrics[metric]);
        ok = ok && add_metric(spreads, more, metric, remap, &unions);
    }
    ok = ok && pc_rankset_pool_unite(&spreads->pool, &unions, &more->pool);
    free(unions.items);
    return ok;
}

bool pc_spreads_lose_changed(pc_spreads *spreads, uint32_t metric, pc_spread_kind kind,
                             const pc_sparse_array *before, const pc_sparse_array *after) {
    if (!PC_EXTEND(spreads->metrics, (size_t)metric + 1))
        return false;
    pc_sparse_array *column = &spreads->metrics.items[metric].of[kind];
    pc_sparse_array old = *column;
    *column = (pc_sparse_array){0};
    bool ok = true;
    for (size_t slot = 0; ok && slot < after->len; slot++) {
        uint32_t id = after->ids[slot];
        const pc_value *was = PC_FIND(before, pc_value, id);
        const pc_spread *entry = PC_FIND(&old, pc_spread, id);
        pc_spread *copy = PC_TOUCH(column, pc_spread, id);
        ok = copy;
        if (ok)
            *copy = entry && was && *was == PC_CELLS(after, pc_value)[slot] ? *entry : lost;
    }
    pc_sparse_array_free(&old);
    return ok;
}

typedef struct {
    pc_rankset_pool *old;
    pc_rankset_pool pool;
    PC_KEYS(uint64_t) hashes; /* of each set of `pool` */
    uint32_t *renumbered;     /* by old id; 0 until it is met */
} set_numbering;

static pc_bytes ranges_of(const pc_rankset *ranks) {
    return (pc_bytes){(const uint8_t *)ranks->items, ranks->len * sizeof(pc_range)};
}

/* The id of an equal set, or else a new one, which takes the ranges over. */
static uint32_t number_set(set_numbering *numbering, pc_shared_ranks *set) {
    const pc_rankset *ranks = &set->ranks;
    for (uint64_t seed = 0;; seed++) { /* again only if two sets have one hash */
        uint64_t hash = pc_hash_bytes(ranges_of(ranks), seed);
        uint32_t id = PC_INTERN(numbering->hashes, &hash);
        if (id == PC_NONE)
            return PC_NONE;
        if (id == numbering->pool.len) {
            if (!PC_PUSH(numbering->pool, (pc_shared_ranks){set->ranks, 0, set->share_count}))
                return PC_NONE;
            *set = (pc_shared_ranks){0};
            return id;
        }
        if (pc_bytes_equal(ranges_of(&numbering->pool.items[id].ranks), ranges_of(ranks)))
            return id;
    }
}

static bool renumber(set_numbering *numbering, pc_spread *entry) {
    if (entry->count == PC_SPREAD_LOST) {
        *entry = lost;
        return true;
    }
    uint32_t *id = &numbering->renumbered[entry->set];
    if (!*id && (*id = number_set(numbering, &numbering->old->items[entry->set])) == PC_NONE)
        return false;
    entry->set = *id;
    numbering->pool.items[*id].users++;
    return true;
}

bool pc_spreads_sort(pc_spreads *spreads) {
    set_numbering numbering = {.old = &spreads->pool,
                               .renumbered = PC_NEW_ARRAY(uint32_t, spreads->pool.len)};
    bool ok = numbering.renumbered && number_set(&numbering, &(pc_shared_ranks){0}) == 0;
    for (size_t metric = 0; ok && metric < spreads->metrics.len; metric++) {
        for (int kind = 0; ok && kind < PC_SPREAD_KINDS; kind++) {
            pc_sparse_array *column = &spreads->metrics.items[metric].of[kind];
            ok = pc_sparse_array_sort(column, sizeof(pc_spread));
            for (size_t slot = 0; ok && slot < column->len; slot++)
                ok = renumber(&numbering, &PC_CELLS(column, pc_spread)[slot]);
        }
    }
    pc_rankset_pool_free(&spreads->pool);
    spreads->pool = numbering.pool;
    PC_KEYS_FREE(numbering.hashes);
    free(numbering.renumbered);
    return ok;
}
