/* Reads a body's head and summary. Checks every id against its table, so that nothing later need
 * distrust a profile. */
#include "base/varint.h"
#include "merge/builder.h"
#include "merge/overflow.h"
#include "merge/store/save.h"
#include "proto/pcprof/pcprof.h"

#include <inttypes.h>

/* Far above any real sum, and low enough that adding a few cannot overflow. */
#define SUM_LIMIT ((pc_value)1 << 124)
#define RANK_LIMIT ((size_t)PC_RANK_MAX + 1)

enum { VERSION_1_KEYS = 14, VERSION_1_ROW_KEYS = 11 };

typedef struct {
    pc_unpacker *in;
    pc_bytes table; /* what is left of the table at hand */
    const pc_dictionary *dictionary;
    pc_value magnitude; /* of the values so far; it stays at PC_SUM_LIMIT */
    bool skips_values;  /* those of functions, edges and nodes */

    /* For version 1, whose rows hold their own values. */
    bool is_version_1;
    pc_block_writer writer;
    pc_error store_failure;
} decoder;

static void open_table(decoder *d, const char *key) {
    if (key)
        pc_unpack_key(d->in, key);
    d->table = pc_unpack_bytes(d->in);
}

static bool has_row(const decoder *d) {
    return d->table.len && !d->in->failure;
}

static inline pc_uvalue get(decoder *d) {
    pc_uint128 value;
    if (pc_varint_take(&d->table, &value))
        return value;
    pc_unpack_fail(d->in, PC_ERR_MALFORMED);
    return 0;
}

static pc_value get_signed(decoder *d) {
    pc_value value = pc_varint_signed(get(d));
    pc_unpack_require(d->in, value < SUM_LIMIT && value > -SUM_LIMIT);
    return d->in->failure ? 0 : value;
}

static int64_t get_int64(decoder *d) {
    pc_value value = get_signed(d);
    pc_unpack_require(d->in, value == (int64_t)value);
    return (int64_t)value;
}

static uint32_t checked(decoder *d, pc_uvalue id, size_t limit) {
    pc_unpack_require(d->in, id < limit);
    return d->in->failure ? 0 : (uint32_t)id;
}

static uint32_t get_below(decoder *d, size_t limit) {
    return checked(d, get(d), limit);
}

static uint32_t get_step(decoder *d, uint32_t *previous, size_t limit) {
    return *previous = checked(d, (pc_uvalue)(*previous + get_signed(d)), limit);
}

static uint32_t get_field(decoder *d, const char *key, size_t limit) {
    pc_unpack_key(d->in, key);
    return pc_unpack_below(d->in, limit);
}

static size_t open_list(decoder *d, const char *key) {
    pc_unpack_key(d->in, key);
    return pc_unpack_array(d->in);
}

static bool has_fixed_ids(const pc_dictionary *dictionary) {
    return dictionary->metrics.len >= PC_FIXED_METRICS &&
           dictionary->metrics.len <= PC_PCPROF_METRICS_MAX &&
           pc_dictionary_text(dictionary, PC_EMPTY).len == 0 &&
           pc_bytes_is(pc_metric_name(dictionary, PC_TIME), "time") &&
           pc_bytes_is(pc_metric_unit(dictionary, PC_TIME), "seconds") &&
           pc_bytes_is(pc_metric_name(dictionary, PC_CALLS), "calls") &&
           pc_bytes_is(pc_metric_unit(dictionary, PC_CALLS), "count");
}

static void get_names(decoder *d, pc_dictionary *dictionary) {
    for (size_t left = open_list(d, "strings"); left && !d->in->failure; left--)
        pc_unpack_allocated(
            d->in, pc_strings_append(&dictionary->strings, pc_unpack_bytes(d->in)) != PC_NONE);
    for (open_table(d, "metrics"); has_row(d);) {
        pc_metric metric;
        metric.name = get_below(d, dictionary->strings.len);
        metric.unit = get_below(d, dictionary->strings.len);
        pc_unpack_allocated(d->in, PC_PUSH(dictionary->metrics, metric));
    }
    pc_unpack_require(d->in, !d->in->failure && has_fixed_ids(dictionary));
    pc_frame frame = {0};
    for (open_table(d, "frames"); has_row(d);) {
        get_step(d, &frame.file, dictionary->strings.len);
        frame.line = get_int64(d);
        frame.name = get_below(d, dictionary->strings.len);
        pc_unpack_allocated(d->in, PC_PUSH(dictionary->frames, frame));
    }
}

static void get_structure(decoder *d, pc_dictionary *dictionary) {
    pc_edge edge = {0};
    for (open_table(d, "edges"); has_row(d);) {
        get_step(d, &edge.callee, dictionary->frames.len);
        edge.caller = get_below(d, dictionary->frames.len);
        pc_unpack_allocated(d->in, PC_PUSH(dictionary->edges, edge));
    }
    pc_node node = {PC_NONE, PC_NONE};
    pc_unpack_allocated(d->in, PC_PUSH(dictionary->nodes, node));
    for (open_table(d, "nodes"); has_row(d);) {
        node.parent = (uint32_t)dictionary->nodes.len - 1 - get_below(d, dictionary->nodes.len);
        node.frame = get_below(d, dictionary->frames.len);
        pc_unpack_allocated(d->in, PC_PUSH(dictionary->nodes, node));
    }
    pc_note note = {0};
    for (open_table(d, "notes"); has_row(d);) {
        get_step(d, &note.node, dictionary->nodes.len);
        note.name = get_below(d, dictionary->strings.len);
        note.text = get_below(d, dictionary->strings.len);
        note.number = get_int64(d);
        note.rule = get_below(d, PC_GREATEST + 1);
        pc_unpack_allocated(d->in, PC_PUSH(dictionary->notes, note));
    }
}

static void store(decoder *d, pc_sparse_array *column, uint32_t id, const void *cell,
                  size_t width) {
    pc_unpack_require(d->in, !pc_sparse_array_find(column, id, width));
    void *place = d->in->failure ? NULL : pc_sparse_array_touch(column, id, width);
    pc_unpack_allocated(d->in, place);
    if (place)
        memcpy(place, cell, width);
}

static void weigh(decoder *d, pc_value magnitude) {
    d->magnitude = PC_MIN(d->magnitude + magnitude, PC_SUM_LIMIT);
}

/* Files may also hold sums of pyinstrument's -1. In version 1, the only mark of an edge without
 * times may be the lack of a trait. */
static void settle_unknown(const decoder *d, pc_stat *stat, bool is_edge, unsigned traits) {
    if (stat->calls < 0 || stat->primitive_calls < -(is_edge ? PC_UNKNOWN_ALL : PC_UNKNOWN_CALLS)) {
        stat->calls = 0;
        stat->primitive_calls = -PC_UNKNOWN_CALLS;
    }
    bool may_lack_times = d->is_version_1 && is_edge && !(traits & PC_TIMED_EDGES);
    if (may_lack_times && !stat->self && !stat->cumulative)
        stat->primitive_calls = -(pc_value)(pc_stat_unknown(stat) | PC_UNKNOWN_TIMES);
}

static void get_stats(decoder *d, const char *key, pc_sparse_array *column, size_t limit,
                      bool is_edge, unsigned traits) {
    uint32_t id = 0;
    for (open_table(d, key); !d->skips_values && has_row(d);) {
        get_step(d, &id, limit);
        pc_stat stat;
        stat.calls = get_signed(d);
        stat.primitive_calls = stat.calls - get_signed(d);
        stat.self = get_signed(d);
        stat.cumulative = stat.self + get_signed(d);
        pc_unpack_require(d->in, pc_value_abs(stat.calls) < SUM_LIMIT / PC_ONE &&
                                     pc_value_abs(stat.primitive_calls) < SUM_LIMIT / PC_ONE);
        settle_unknown(d, &stat, is_edge, traits);
        weigh(d, d->in->failure ? 0 : pc_stat_magnitude(&stat, is_edge));
        store(d, column, id, &stat, sizeof stat);
    }
}

static void get_column(decoder *d, const char *key, pc_sparse_array *column, size_t limit,
                       bool of_notes) {
    uint32_t id = 0;
    for (open_table(d, key); (of_notes || !d->skips_values) && has_row(d);) {
        get_step(d, &id, limit);
        pc_value value = get_signed(d);
        weigh(d, of_notes ? pc_minor_magnitude(value) : pc_value_abs(value));
        store(d, column, id, &value, sizeof value);
    }
}

static void get_values(decoder *d, pc_values *values) {
    size_t metrics = d->dictionary->metrics.len;
    pc_unpack_require(d->in, pc_unpack_map(d->in) == PC_PCPROF_VALUES_KEYS);
    values->traits = get_field(d, "traits", PC_ALL_TRAITS + 1);
    get_stats(d, "functions", &values->functions, d->dictionary->frames.len, false, values->traits);
    get_stats(d, "edges", &values->edges, d->dictionary->edges.len, true, values->traits);
    pc_unpack_require(d->in, open_list(d, "trees") == metrics);
    pc_unpack_allocated(d->in, d->in->failure || PC_EXTEND(values->trees, metrics));
    for (size_t metric = 0; metric < values->trees.len; metric++)
        get_column(d, NULL, &values->trees.items[metric], d->dictionary->nodes.len, false);
    get_column(d, "notes", &values->notes, d->dictionary->notes.len, true);
}

static pc_spread get_spread(decoder *d, size_t sets) {
    pc_spread entry = {.count = get_below(d, RANK_LIMIT)};
    if (entry.count == 0)
        return (pc_spread){.count = PC_SPREAD_LOST};
    entry.set = get_below(d, sets);
    entry.min = entry.max = get_signed(d);
    entry.min_rank = entry.max_rank = get_below(d, RANK_LIMIT);
    if (entry.count == 1) {
        entry.squares = pc_u256_square(entry.min);
        return entry;
    }
    entry.max = get_signed(d);
    entry.max_rank = get_below(d, RANK_LIMIT);
    entry.squares.low = get(d);
    entry.squares.high = get(d);
    return entry;
}

static void get_rank_set(decoder *d, pc_rankset *ranks) {
    if (d->is_version_1) {
        pc_unpack_ranks(d->in, ranks);
        return;
    }
    for (open_table(d, NULL); has_row(d);) {
        uint32_t next = pc_rankset_end(ranks);
        uint32_t first = next + get_below(d, RANK_LIMIT - next);
        uint32_t last = first + get_below(d, RANK_LIMIT - first);
        pc_unpack_allocated(d->in, d->in->failure || pc_rankset_add_range(ranks, first, last));
    }
}

static void get_spreads(decoder *d, pc_spreads *spreads) {
    for (size_t left = open_list(d, "rank_sets"); left && !d->in->failure; left--) {
        pc_unpack_allocated(d->in, PC_PUSH(spreads->pool, (pc_shared_ranks){0}));
        if (!d->in->failure)
            get_rank_set(d, &spreads->pool.items[spreads->pool.len - 1].ranks);
    }
    size_t metrics = d->dictionary->metrics.len;
    pc_unpack_require(d->in, open_list(d, "spreads") == metrics);
    pc_unpack_allocated(d->in, d->in->failure || PC_EXTEND(spreads->metrics, metrics));
    for (size_t metric = 0; metric < spreads->metrics.len; metric++) {
        pc_unpack_require(d->in, pc_unpack_array(d->in) == PC_SPREAD_KINDS);
        for (int kind = 0; kind < PC_SPREAD_KINDS; kind++) {
            uint32_t id = 0;
            for (open_table(d, NULL); has_row(d);) {
                get_step(d, &id,
                         kind == PC_BY_NODE ? d->dictionary->nodes.len : d->dictionary->frames.len);
                pc_spread entry = get_spread(d, spreads->pool.len);
                store(d, &spreads->metrics.items[metric].of[kind], id, &entry, sizeof entry);
            }
        }
    }
}

static void get_cells(decoder *d, const char *key, pc_cells *cells, size_t id_limit) {
    for (open_table(d, key); has_row(d);) {
        pc_cell cell;
        cell.metric = get_below(d, d->dictionary->metrics.len);
        cell.id = get_below(d, id_limit);
        cell.value = get_signed(d);
        pc_unpack_allocated(d->in, PC_PUSH(*cells, cell));
    }
}

static void get_series(decoder *d, pc_series_list *list) {
    pc_unpack_require(d->in, pc_unpack_array(d->in) == 2);
    pc_series *series = pc_series_named(list, pc_unpack_below(d->in, d->dictionary->strings.len));
    pc_unpack_allocated(d->in, series);
    for (open_table(d, NULL); series && has_row(d);) {
        pc_point point;
        point.at = get_int64(d);
        point.value = get_signed(d);
        point.node = get_below(d, d->dictionary->nodes.len);
        point.count = get_below(d, UINT32_MAX);
        pc_unpack_allocated(d->in, PC_PUSH(series->points, point));
    }
}

static void get_all_series(decoder *d, pc_series_list *list) {
    for (size_t left = open_list(d, "series"); left && !d->in->failure; left--)
        get_series(d, list);
}

static void get_units(decoder *d, pc_units *units) {
    for (open_table(d, "units"); has_row(d);) {
        pc_unit unit = {.peer = -1, .tag = -1};
        unit.process = get_int64(d);
        unit.thread = get_int64(d);
        unit.name = get_below(d, d->dictionary->strings.len);
        unit.flags = get_below(d, PC_UNIT_ALL_FLAGS + 1);
        unit.stack = get_below(d, d->dictionary->nodes.len + 1) - 1;
        if (unit.stack != PC_NONE) {
            unit.since = get_int64(d);
            unit.seen = get_int64(d);
            unit.peer = (int32_t)get_int64(d);
            unit.tag = (int32_t)get_int64(d);
        }
        pc_unpack_allocated(d->in, PC_PUSH(*units, unit));
    }
}

static void get_axis(decoder *d, pc_time_axis *axis) {
    open_table(d, "axis");
    if (!has_row(d))
        return;
    axis->level = get_below(d, PC_INTERVAL_LEVEL_MAX + 1);
    pc_uvalue first = get(d);
    axis->count = get_below(d, PC_INTERVALS_MAX + 1);
    uint64_t last = (uint64_t)pc_interval_at(PC_LATEST_TIME, axis->level);
    pc_unpack_require(d->in, first <= last && first + axis->count <= last + 1);
    axis->first = d->in->failure ? 0 : (int64_t)first;
}

/* The cells are sorted by metric. */
static bool save_largest(decoder *d, pc_rank *row, const pc_cells *largest) {
    for (size_t i = 0; i < largest->len; i++) {
        pc_cell cell = largest->items[i];
        pc_block_add(&d->writer, cell.id, cell.value);
        if (i + 1 == largest->len || largest->items[i + 1].metric != cell.metric)
            pc_block_end_slice(&d->writer,
                               pc_slice_of_rank(PC_OF_FRAMES, PC_FIELD_SELF, cell.metric));
    }
    return pc_rank_take_block(row, &d->writer, &d->store_failure);
}

static void get_version_1_values(decoder *d, pc_rank *row) {
    pc_cells largest = {0};
    pc_values values = {0};
    get_cells(d, "largest", &largest, d->dictionary->frames.len);
    get_all_series(d, &row->series);
    pc_unpack_key(d->in, "values");
    row->detail = d->in->failure || pc_unpack_nil(d->in) ? PC_DETAIL_SOME : PC_DETAIL_ALL;
    if (row->detail == PC_DETAIL_ALL)
        get_values(d, &values);
    if (!pc_rank_has_data(row))
        row->detail = PC_DETAIL_NONE;
    else if (!d->in->failure && row->detail == PC_DETAIL_SOME)
        pc_unpack_allocated(d->in, save_largest(d, row, &largest));
    else if (!d->in->failure)
        pc_unpack_allocated(d->in, pc_rank_save(row, &values, true, &d->writer, &d->store_failure));
    pc_values_free(&values);
    free(largest.items);
}

static void get_row(decoder *d, pc_rank *row) {
    size_t keys = d->is_version_1 ? VERSION_1_ROW_KEYS : PC_PCPROF_ROW_KEYS;
    pc_unpack_require(d->in, pc_unpack_map(d->in) == keys);
    row->number = get_field(d, "rank", RANK_LIMIT);
    row->state = get_field(d, "state", PC_RANK_UNREADABLE + 1);
    row->host = get_field(d, "host", d->dictionary->strings.len);
    row->job = get_field(d, "job", d->dictionary->strings.len);
    row->files = get_field(d, "files", UINT32_MAX);
    row->detail = get_field(d, d->is_version_1 ? "complete" : "detail", PC_DETAIL_ALL + 1);
    get_cells(d, "totals", &row->totals, 1);
    get_cells(d, "facts", &row->facts, d->dictionary->notes.len);
    if (d->is_version_1) {
        get_version_1_values(d, row);
        return;
    }
    get_all_series(d, &row->series);
    row->traits = get_field(d, "traits", PC_ALL_TRAITS + 1);
    get_units(d, &row->units);
    get_axis(d, &row->axis);
}

static bool explain(const pc_unpacker *in, size_t offset, pc_error *err) {
    if (in->failure == PC_ERR_NOMEM)
        return pc_fail_nomem(err);
    return !in->failure ||
           pc_fail_at(err, in->failure, offset, "the .pcprof data %s",
                      in->failure == PC_ERR_TRUNCATED ? "ends early" : "is damaged");
}

bool pc_pcprof_decode_head(pc_unpacker *in, pc_rankset *ranks, size_t *summary_len, pc_error *err) {
    size_t len = in->rest.len;
    size_t keys = pc_unpack_map(in);
    pc_unpack_key(in, "format");
    pc_unpack_key(in, PC_PCPROF_NAME);
    pc_unpack_key(in, "version");
    uint64_t version = pc_unpack_uint(in);
    if (version > PC_PCPROF_VERSION)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       ".pcprof version %" PRIu64
                       " is newer than this profconcat, which reads up to "
                       "version %d; upgrade profconcat",
                       version, PC_PCPROF_VERSION);
    pc_unpack_require(in,
                      version > 0 && keys == (version == 1 ? VERSION_1_KEYS : PC_PCPROF_HEAD_KEYS));
    pc_unpack_key(in, "ranks");
    pc_unpack_ranks(in, ranks);
    *summary_len = 0;
    if (version > 1) {
        pc_unpack_key(in, "summary_size");
        *summary_len = pc_unpack_uint(in);
        pc_unpack_require(in, *summary_len > 0);
    }
    return explain(in, len - in->rest.len, err);
}

static void get_summary(decoder *d, pc_profile *profile) {
    pc_unpacker *in = d->in;
    if (!d->is_version_1)
        pc_unpack_require(in, pc_unpack_map(in) == PC_PCPROF_SUMMARY_KEYS);
    get_names(d, &profile->dictionary);
    get_structure(d, &profile->dictionary);
    pc_unpack_key(in, "values");
    get_values(d, &profile->values);
    pc_value of_sums = d->magnitude;
    d->magnitude = 0; /* the rows' own values are added in place of the sums, or not at all */
    get_spreads(d, &profile->spreads);
    for (size_t left = open_list(d, "rows"); left && !in->failure; left--) {
        pc_unpack_allocated(in, PC_PUSH(profile->rows, (pc_rank){0}));
        if (!in->failure)
            get_row(d, &profile->rows.items[profile->rows.len - 1]);
    }
    profile->magnitude = PC_MAX(of_sums, d->magnitude);
}

static bool decode_summary(pc_unpacker *in, bool skips_values, pc_profile *profile,
                           bool *has_blocks, pc_error *err) {
    const pc_bytes body = in->rest;
    size_t summary_len;
    if (!pc_pcprof_decode_head(in, &profile->ranks, &summary_len, err))
        return false;
    *has_blocks = summary_len > 0;
    decoder d = {.in = in,
                 .dictionary = &profile->dictionary,
                 .skips_values = skips_values,
                 .is_version_1 = !*has_blocks};
    get_summary(&d, profile);
    pc_block_writer_free(&d.writer);
    if (d.store_failure.code) {
        *err = d.store_failure;
        return false;
    }
    pc_bytes covered = pc_bytes_slice(body, 0, body.len - in->rest.len);
    if (d.is_version_1)
        pc_unpack_key(in, "checksum");
    uint64_t checksum = pc_unpack_uint(in);
    if (!explain(in, covered.len, err))
        return false;
    if (checksum != pc_pcprof_checksum(0, covered))
        return pc_fail(err, PC_ERR_MALFORMED, "the .pcprof data is damaged: its checksum is wrong");
    return profile->magnitude < PC_SUM_LIMIT || pc_fail_too_large(err);
}

bool pc_pcprof_decode_summary(pc_unpacker *in, pc_profile *profile, bool *has_blocks,
                              pc_error *err) {
    return decode_summary(in, false, profile, has_blocks, err);
}

bool pc_pcprof_decode_without_values(pc_unpacker *in, pc_profile *profile, pc_error *err) {
    bool has_blocks;
    if (!decode_summary(in, true, profile, &has_blocks, err))
        return false;
    if (has_blocks)
        pc_pcprof_drop_blocks(profile);
    in->rest.len = 0;
    return true;
}
