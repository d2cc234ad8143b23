/* A number is a byte that counts its significant bytes, and then those. The bytes never leave the
 * process, so nothing here checks them. */
#include "daemon/live/cached_dump.h"

#include "proto/pcprof/pcprof.h"

enum { NUMBER_MAX = 1 + sizeof(pc_uvalue), STAT_NUMBERS = sizeof(pc_stat) / sizeof(pc_value) };

void pc_cached_dump_free(pc_cached_dump *cached) {
    pc_blob_release(cached->bytes);
    *cached = (pc_cached_dump){0};
}

bool pc_cached_dump_equal(const pc_cached_dump *a, const pc_cached_dump *b) {
    return a->state == b->state && a->failure == b->failure && a->is_profile == b->is_profile &&
           pc_origin_equal(&a->origin, &b->origin) &&
           pc_blob_len(a->bytes) == pc_blob_len(b->bytes) && a->hash == b->hash;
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

static void put_breakdown(pc_buffer *out, const pc_breakdown *breakdown) {
    put(out, breakdown->units.len);
    for (size_t i = 0; i < breakdown->units.len; i++) {
        const pc_unit *u = &breakdown->units.items[i];
        const int64_t fields[] = {u->process, u->thread, u->name, u->flags, u->stack,
                                  u->since,   u->seen,   u->peer, u->tag};
        pc_buffer_add(out, fields, sizeof fields);
    }
    put(out, breakdown->axis.level);
    put(out, breakdown->values.len);
    for (size_t at = 0; at < breakdown->values.len; at++) {
        pc_buffer_add(out, &breakdown->keys.items[at], sizeof(pc_breakdown_key));
        put(out, breakdown->values.items[at]);
    }
}

static bool get_breakdown(const uint8_t **at, pc_breakdown *breakdown) {
    for (size_t left = (size_t)get(at); left; left--) {
        int64_t f[9];
        memcpy(f, *at, sizeof f);
        *at += sizeof f;
        pc_unit unit = {f[0], f[1], (uint32_t)f[2], (uint32_t)f[3], (uint32_t)f[4],
                        f[5], f[6], (int32_t)f[7],  (int32_t)f[8]};
        if (pc_breakdown_unit(breakdown, &unit) == PC_NONE)
            return false;
    }
    unsigned level = (unsigned)get(at);
    for (size_t left = (size_t)get(at); left; left--) {
        pc_breakdown_key key;
        memcpy(&key, *at, sizeof key);
        *at += sizeof key;
        if (!pc_breakdown_add_cell(breakdown, key, level, get(at)))
            return false;
    }
    return true;
}

static void put_values(pc_buffer *out, const pc_values *values) {
    put(out, values->traits);
    put_array(out, &values->functions, STAT_NUMBERS);
    put_unsettled(out, &values->unsettled_functions);
    put_array(out, &values->edges, STAT_NUMBERS);
    put_array(out, &values->notes, 1);
    put_unsettled(out, &values->unsettled_edges);
    size_t metrics = values->trees.len;
    while (metrics && !values->trees.items[metrics - 1].len)
        metrics--;
    put(out, metrics);
    for (size_t metric = 0; metric < metrics; metric++)
        put_array(out, &values->trees.items[metric], 1);
    put_breakdown(out, &values->breakdown);
}

static bool get_functions(const uint8_t **at, pc_values *values) {
    values->traits = (unsigned)get(at);
    return get_array(at, &values->functions, STAT_NUMBERS) &&
           get_unsettled(at, &values->unsettled_functions);
}

static bool get_values(const uint8_t **at, pc_values *values) {
    if (!get_functions(at, values) || !get_array(at, &values->edges, STAT_NUMBERS) ||
        !get_array(at, &values->notes, 1) || !get_unsettled(at, &values->unsettled_edges))
        return false;
    size_t metrics = (size_t)get(at);
    if (!PC_EXTEND(values->trees, metrics))
        return false;
    for (size_t metric = 0; metric < metrics; metric++)
        if (!get_array(at, &values->trees.items[metric], 1))
            return false;
    return get_breakdown(at, &values->breakdown);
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

/* Takes `packed` over. */
static bool keep_bytes(pc_cached_dump *cached, pc_buffer *packed, pc_error *err) {
    if (pc_buffer_finish(packed, err)) {
        cached->bytes = pc_blob_create(pc_buffer_bytes(packed), err);
        cached->hash = pc_hash_bytes(pc_buffer_bytes(packed), 0);
    }
    pc_buffer_free(packed);
    return cached->bytes;
}

bool pc_cached_dump_of_builder(pc_cached_dump *cached, const pc_builder *dump, pc_error *err) {
    pc_buffer packed = {0};
    pc_buffer *out = &packed;
    cached->state = dump->partial ? PC_CACHED_CUT : PC_CACHED_WHOLE;
    cached->is_merged = dump->merged_from.len;
    cached->has_only_stats = !cached->is_merged && pc_values_have_stats(&dump->values, PC_TIME) &&
                             !pc_values_have_tree(&dump->values);
    put_values(out, &dump->values); /* first, since add_self_times reads only their start */
    put(out, dump->magnitude);
    put(out, dump->splits_threads_later);
    put(out, dump->series.len);
    for (size_t i = 0; i < dump->series.len; i++)
        put_series(out, &dump->series.items[i]);
    put(out, dump->merged_from.len);
    for (size_t i = 0; i < dump->merged_from.len; i++) {
        put(out, dump->merged_from.items[i].first);
        put(out, dump->merged_from.items[i].last);
    }
    pc_buffer_add(out, (uint8_t[NUMBER_MAX]){0}, NUMBER_MAX); /* get() loads past a short number */
    return keep_bytes(cached, out, err);
}

bool pc_cached_dump_of_profile(pc_cached_dump *cached, const pc_profile *profile, pc_error *err) {
    cached->state = PC_CACHED_WHOLE;
    cached->is_profile = cached->is_merged = true;
    pc_buffer packed = {0};
    pc_pcprof_encode(profile, &packed);
    return keep_bytes(cached, &packed, err);
}

static bool get_dump(const uint8_t *at, pc_builder *dump, pc_error *err) {
    if (!get_values(&at, &dump->values))
        return pc_fail_nomem(err);
    dump->magnitude = get(&at);
    dump->splits_threads_later = get(&at);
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

static bool add_self_times(const uint8_t *at, int sign, pc_sparse_array *self) {
    pc_values values = {0};
    bool ok = get_functions(&at, &values);
    for (size_t slot = 0; ok && slot < values.functions.len; slot++)
        ok = pc_column_add(self, values.functions.ids[slot],
                           sign * PC_CELLS(&values.functions, pc_stat)[slot].self);
    const pc_small_stats *small = &values.unsettled_functions;
    for (size_t i = 0; ok && i < small->len; i++)
        ok = pc_column_add(self, small->items[i].id, sign * (pc_value)small->items[i].self);
    pc_values_free(&values);
    return ok;
}

bool pc_cached_dump_add_self_times(const pc_cached_dump *cached, int sign, pc_sparse_array *self,
                                   pc_error *err) {
    pc_buffer scratch = {0};
    pc_bytes bytes;
    bool ok = pc_blob_read(cached->bytes, &scratch, &bytes, err);
    if (ok && !add_self_times(bytes.data, sign, self))
        ok = pc_fail_nomem(err);
    pc_buffer_free(&scratch);
    return ok;
}

bool pc_cached_dump_restore(const pc_cached_dump *cached, pc_builder *dump, pc_profile *profile,
                            pc_error *err) {
    if (cached->state < PC_CACHED_CUT)
        return pc_fail(err, cached->failure, "it could not be read");
    dump->origin = cached->origin;
    dump->partial = cached->state == PC_CACHED_CUT;
    pc_buffer scratch = {0};
    pc_bytes bytes;
    bool ok = pc_blob_read(cached->bytes, &scratch, &bytes, err);
    if (ok && cached->is_profile)
        ok = pc_pcprof_decode(&(pc_unpacker){.rest = bytes}, profile, err);
    else if (ok)
        ok = get_dump(bytes.data, dump, err);
    pc_buffer_free(&scratch);
    return ok;
}
