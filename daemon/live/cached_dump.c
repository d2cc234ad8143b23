/* A number is a byte that counts its significant bytes, and then those. The bytes never leave the
 * process, so nothing here checks them. */
#include "daemon/live/cached_dump.h"

#include "proto/pcprof/pcprof.h"

enum { NUMBER_MAX = 1 + sizeof(pc_uvalue), STAT_NUMBERS = sizeof(pc_stat) / sizeof(pc_value) };

void pc_cached_dump_free(pc_cached_dump *cached) {
    pc_buffer_free(&cached->bytes);
    *cached = (pc_cached_dump){0};
}

bool pc_cached_dump_equal(const pc_cached_dump *a, const pc_cached_dump *b) {
    return a->state == b->state && a->failure == b->failure && a->is_profile == b->is_profile &&
           pc_origin_equal(&a->origin, &b->origin) &&
           pc_bytes_equal(pc_buffer_bytes(&a->bytes), pc_buffer_bytes(&b->bytes));
}

static inline void put(pc_buffer *out, pc_value value) {
    uint8_t *room = pc_buffer_room(out, NUMBER_MAX);
    if (!room)
        return;
    uint64_t low = (uint64_t)value;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it has 128 bits */
    uint64_t high = (uint64_t)((pc_uvalue)value >> 64);
    int bits = high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
    uint64_t halves[] = {htole64(low), htole64(high)};
    room[0] = (uint8_t)((bits + 7) / 8);
    memcpy(room + 1, halves, sizeof halves);
    out->len += 1U + room[0];
}

static inline pc_value get(const uint8_t **at) {
    unsigned len = **at;
    pc_uvalue value = pc_load_le64(*at + 1);
    if (len < 8)
        value = (uint64_t)value & ((1ULL << 8 * len) - 1);
    else if (len > 8)
        value |= (pc_uvalue)(pc_load_le64(*at + 9) & UINT64_MAX >> 8 * (16 - len)) << 64;
    *at += 1 + len;
    return (pc_value)value;
}

static void put_array(pc_buffer *out, const pc_sparse_array *array, size_t numbers) {
    const pc_value *cells = array->cells;
    put(out, array->len);
    for (size_t slot = 0; slot < array->len; slot++) {
        put(out, array->ids[slot]);
        for (size_t i = 0; i < numbers; i++)
            put(out, *cells++);
    }
}

static inline bool get_array(const uint8_t **at, pc_sparse_array *array, size_t numbers) {
    for (size_t left = (size_t)get(at); left; left--) {
        pc_value *cell = pc_sparse_array_touch(array, (uint32_t)get(at), numbers * sizeof *cell);
        if (!cell)
            return false;
        for (size_t i = 0; i < numbers; i++)
            cell[i] = get(at);
    }
    return true;
}

static void put_unsettled(pc_buffer *out, const pc_small_stats *stats) {
    put(out, stats->len);
    for (size_t i = 0; i < stats->len; i++) {
        put(out, stats->items[i].id);
        put(out, stats->items[i].calls);
        put(out, stats->items[i].primitive_calls);
        put(out, stats->items[i].self);
        put(out, stats->items[i].cumulative);
    }
}

static bool get_unsettled(const uint8_t **at, pc_small_stats *stats) {
    size_t len = (size_t)get(at);
    if (!PC_RESERVE(*stats, len))
        return false;
    for (stats->len = 0; stats->len < len; stats->len++) {
        pc_small_stat *stat = &stats->items[stats->len];
        stat->id = (uint32_t)get(at);
        stat->calls = (uint32_t)get(at);
        stat->primitive_calls = (uint32_t)get(at);
        stat->self = (uint64_t)get(at);
        stat->cumulative = (uint64_t)get(at);
    }
    return true;
}

static void put_values(pc_buffer *out, const pc_values *values) {
    put(out, values->traits);
    put_array(out, &values->functions, STAT_NUMBERS);
    put_array(out, &values->edges, STAT_NUMBERS);
    put_array(out, &values->notes, 1);
    put_unsettled(out, &values->unsettled_functions);
    put_unsettled(out, &values->unsettled_edges);
    size_t metrics = values->trees.len;
    while (metrics && !values->trees.items[metrics - 1].len)
        metrics--;
    put(out, metrics);
    for (size_t metric = 0; metric < metrics; metric++)
        put_array(out, &values->trees.items[metric], 1);
}

static bool get_values(const uint8_t **at, pc_values *values) {
    values->traits = (unsigned)get(at);
    if (!get_array(at, &values->functions, STAT_NUMBERS) ||
        !get_array(at, &values->edges, STAT_NUMBERS) || !get_array(at, &values->notes, 1) ||
        !get_unsettled(at, &values->unsettled_functions) ||
        !get_unsettled(at, &values->unsettled_edges))
        return false;
    size_t metrics = (size_t)get(at);
    if (!PC_EXTEND(values->trees, metrics))
        return false;
    for (size_t metric = 0; metric < metrics; metric++)
        if (!get_array(at, &values->trees.items[metric], 1))
            return false;
    return true;
}

static void put_series(pc_buffer *out, const pc_series *series) {
    put(out, series->name);
    put(out, series->points.len);
    pc_buffer_add(out, series->points.items, series->points.len * sizeof(pc_point));
}

static bool get_series(const uint8_t **at, pc_series_list *list) {
    pc_series *series = pc_series_named(list, (uint32_t)get(at));
    size_t len = (size_t)get(at);
    if (!series || !PC_EXTEND(series->points, len))
        return false;
    if (len)
        memcpy(series->points.items, *at, len * sizeof(pc_point));
    *at += len * sizeof(pc_point);
    return true;
}

/* Gives back the room that growing left over. */
static bool shrink_to_fit(pc_cached_dump *cached, pc_error *err) {
    pc_buffer *bytes = &cached->bytes;
    if (!pc_buffer_finish(bytes, err))
        return false;
    uint8_t *exact = realloc(bytes->data, bytes->len);
    if (exact)
        *bytes = (pc_buffer){exact, bytes->len, bytes->len};
    return true;
}

bool pc_cached_dump_of_builder(pc_cached_dump *cached, const pc_builder *dump, pc_error *err) {
    pc_buffer *out = &cached->bytes;
    cached->state = dump->partial ? PC_CACHED_CUT : PC_CACHED_WHOLE;
    cached->is_merged = dump->merged_from.len;
    put(out, dump->magnitude);
    put_values(out, &dump->values);
    put(out, dump->series.len);
    for (size_t i = 0; i < dump->series.len; i++)
        put_series(out, &dump->series.items[i]);
    put(out, dump->merged_from.len);
    for (size_t i = 0; i < dump->merged_from.len; i++) {
        put(out, dump->merged_from.items[i].first);
        put(out, dump->merged_from.items[i].last);
    }
    pc_buffer_add(out, (uint8_t[NUMBER_MAX]){0}, NUMBER_MAX); /* get() loads past a short number */
    return shrink_to_fit(cached, err);
}

bool pc_cached_dump_of_profile(pc_cached_dump *cached, const pc_profile *profile, pc_error *err) {
    cached->state = PC_CACHED_WHOLE;
    cached->is_profile = cached->is_merged = true;
    pc_pcprof_encode(profile, &cached->bytes);
    return shrink_to_fit(cached, err);
}

bool pc_cached_dump_restore(const pc_cached_dump *cached, pc_builder *dump, pc_profile *profile,
                            pc_error *err) {
    if (cached->state < PC_CACHED_CUT)
        return pc_fail(err, cached->failure, "it could not be read");
    dump->origin = cached->origin;
    if (cached->is_profile)
        return pc_pcprof_decode(&(pc_unpacker){.rest = pc_buffer_bytes(&cached->bytes)}, profile,
                                err);
    const uint8_t *at = cached->bytes.data;
    dump->partial = cached->state == PC_CACHED_CUT;
    dump->magnitude = get(&at);
    if (!get_values(&at, &dump->values))
        return pc_fail_nomem(err);
    for (size_t left = (size_t)get(&at); left; left--)
        if (!get_series(&at, &dump->series))
            return pc_fail_nomem(err);
    for (size_t left = (size_t)get(&at); left; left--) {
        uint32_t first = (uint32_t)get(&at);
        if (!pc_rankset_add_range(&dump->merged_from, first, (uint32_t)get(&at)))
            return pc_fail_nomem(err);
    }
    return true;
}
