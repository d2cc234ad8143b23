/* Writes a body's head and summary. */
#include "base/varint.h"
#include "proto/pcprof/pcprof.h"

#include <errno.h>

/* Rows of variable-length integers, gathered into one msgpack bin. */
typedef struct {
    pc_buffer *out;
    pc_buffer table;
} encoder;

static inline void put(encoder *e, pc_uvalue value) {
    pc_varint_put(&e->table, value);
}

static inline void put_signed(encoder *e, pc_value value) {
    pc_varint_put_signed(&e->table, value);
}

/* Sorted ids differ little from the one before, which compresses well. */
static void put_step(encoder *e, uint32_t id, uint32_t *previous) {
    put_signed(e, (int64_t)id - *previous);
    *previous = id;
}

static void end_table(encoder *e, const char *key) {
    if (key)
        pc_pack_text(e->out, key);
    pc_pack_bytes(e->out, pc_buffer_bytes(&e->table));
    e->table.len = 0;
}

static void put_field(encoder *e, const char *key, uint64_t value) {
    pc_pack_text(e->out, key);
    pc_pack_uint(e->out, value);
}

static void begin_list(encoder *e, const char *key, size_t len) {
    pc_pack_text(e->out, key);
    pc_pack_array(e->out, len);
}

static void put_shape(encoder *e, const pc_dictionary *dictionary) {
    begin_list(e, "strings", dictionary->strings.len);
    for (uint32_t id = 0; id < dictionary->strings.len; id++)
        pc_pack_bytes(e->out, pc_dictionary_text(dictionary, id));
    for (uint32_t id = 0; id < dictionary->metrics.len; id++) {
        put(e, dictionary->metrics.items[id].name);
        put(e, dictionary->metrics.items[id].unit);
    }
    end_table(e, "metrics");
    for (uint32_t id = 0, file = 0; id < dictionary->frames.len; id++) {
        put_step(e, dictionary->frames.items[id].file, &file);
        put_signed(e, dictionary->frames.items[id].line);
        put(e, dictionary->frames.items[id].name);
    }
    end_table(e, "frames");
    for (uint32_t id = 0, callee = 0; id < dictionary->edges.len; id++) {
        put_step(e, dictionary->edges.items[id].callee, &callee);
        put(e, dictionary->edges.items[id].caller);
    }
    end_table(e, "edges");
    for (uint32_t id = PC_ROOT + 1; id < dictionary->nodes.len; id++) {
        put(e, id - 1 - dictionary->nodes.items[id].parent);
        put(e, dictionary->nodes.items[id].frame);
    }
    end_table(e, "nodes");
    for (uint32_t id = 0, node = 0; id < dictionary->notes.len; id++) {
        pc_note note = dictionary->notes.items[id];
        put_step(e, note.node, &node);
        put(e, note.name);
        put(e, note.text);
        put_signed(e, note.number);
        put(e, note.rule);
    }
    end_table(e, "notes");
}

static void put_stats(encoder *e, const char *key, const pc_sparse_array *column) {
    for (uint32_t slot = 0, id = 0; slot < column->len; slot++) {
        const pc_stat *stat = &PC_CELLS(column, pc_stat)[slot];
        put_step(e, column->ids[slot], &id);
        put_signed(e, stat->calls);
        put_signed(e, stat->calls - stat->primitive_calls);
        put_signed(e, stat->self);
        put_signed(e, stat->cumulative - stat->self);
    }
    end_table(e, key);
}

static void put_column(encoder *e, const char *key, const pc_sparse_array *column) {
    for (uint32_t slot = 0, id = 0; slot < column->len; slot++) {
        put_step(e, column->ids[slot], &id);
        put_signed(e, PC_CELLS(column, pc_value)[slot]);
    }
    end_table(e, key);
}

static void put_values(encoder *e, const pc_values *values, size_t metrics) {
    pc_pack_map(e->out, PC_PCPROF_VALUES_KEYS);
    put_field(e, "traits", values->traits);
    put_stats(e, "functions", &values->functions);
    put_stats(e, "edges", &values->edges);
    begin_list(e, "trees", metrics);
    for (uint32_t metric = 0; metric < metrics; metric++)
        put_column(e, NULL, pc_values_tree(values, metric));
    put_column(e, "notes", &values->notes);
}

static void put_spread(encoder *e, const pc_spread *entry) {
    put(e, entry->count == PC_SPREAD_LOST ? 0 : entry->count);
    if (entry->count == PC_SPREAD_LOST)
        return;
    put(e, entry->set);
    put_signed(e, entry->min);
    put(e, entry->min_rank);
    if (entry->count == 1)
        return;
    put_signed(e, entry->max);
    put(e, entry->max_rank);
    put(e, entry->squares.low);
    put(e, entry->squares.high);
}

static void put_rank_set(encoder *e, const pc_rankset *ranks) {
    for (uint32_t i = 0, next = 0; i < ranks->len; next = ranks->items[i++].last + 1) {
        put(e, ranks->items[i].first - next);
        put(e, ranks->items[i].last - ranks->items[i].first);
    }
    end_table(e, NULL);
}

static void put_spreads(encoder *e, const pc_spreads *spreads, size_t metrics) {
    begin_list(e, "rank_sets", spreads->pool.len);
    for (size_t set = 0; set < spreads->pool.len; set++)
        put_rank_set(e, &spreads->pool.items[set].ranks);
    begin_list(e, "spreads", metrics);
    for (uint32_t metric = 0; metric < metrics; metric++) {
        pc_pack_array(e->out, PC_SPREAD_KINDS);
        for (int kind = 0; kind < PC_SPREAD_KINDS; kind++) {
            const pc_sparse_array *column = pc_spreads_column(spreads, metric, kind);
            for (uint32_t slot = 0, id = 0; slot < column->len; slot++) {
                put_step(e, column->ids[slot], &id);
                put_spread(e, &PC_CELLS(column, pc_spread)[slot]);
            }
            end_table(e, NULL);
        }
    }
}

static void put_cells(encoder *e, const char *key, const pc_cells *cells) {
    for (size_t i = 0; i < cells->len; i++) {
        put(e, cells->items[i].metric);
        put(e, cells->items[i].id);
        put_signed(e, cells->items[i].value);
    }
    end_table(e, key);
}

static void put_series(encoder *e, const pc_series *series) {
    pc_pack_array(e->out, 2);
    pc_pack_uint(e->out, series->name);
    for (size_t i = 0; i < series->points.len; i++) {
        pc_point point = series->points.items[i];
        put_signed(e, point.at);
        put_signed(e, point.value);
        put(e, point.node);
        put(e, point.count);
    }
    end_table(e, NULL);
}

static void put_units(encoder *e, const pc_units *units) {
    for (size_t i = 0; i < units->len; i++) {
        const pc_unit *unit = &units->items[i];
        put_signed(e, unit->process);
        put_signed(e, unit->thread);
        put(e, unit->name);
        put(e, unit->flags);
        put(e, unit->stack + 1);
        if (unit->stack == PC_NONE)
            continue;
        put_signed(e, unit->since);
        put_signed(e, unit->seen);
        put_signed(e, unit->peer);
        put_signed(e, unit->tag);
    }
    end_table(e, "units");
}

static void put_row(encoder *e, const pc_rank *row, bool only_largest) {
    pc_pack_map(e->out, PC_PCPROF_ROW_KEYS);
    put_field(e, "rank", row->number);
    put_field(e, "state", row->state);
    put_field(e, "host", row->host);
    put_field(e, "job", row->job);
    put_field(e, "files", row->files);
    put_field(e, "detail", only_largest ? PC_MIN(row->detail, PC_DETAIL_SOME) : row->detail);
    put_cells(e, "totals", &row->totals);
    put_cells(e, "facts", &row->facts);
    begin_list(e, "series", row->series.len);
    for (size_t i = 0; i < row->series.len; i++)
        put_series(e, &row->series.items[i]);
    put_field(e, "traits", only_largest ? 0 : row->traits);
    put_units(e, &row->units);
    if (row->axis.count && !only_largest) {
        put(e, row->axis.level);
        put(e, (uint64_t)row->axis.first);
        put(e, row->axis.count);
    }
    end_table(e, "axis");
}

static void put_summary(encoder *e, const pc_profile *profile, bool only_largest) {
    size_t metrics = profile->dictionary.metrics.len;
    pc_pack_map(e->out, PC_PCPROF_SUMMARY_KEYS);
    put_shape(e, &profile->dictionary);
    pc_pack_text(e->out, "values");
    put_values(e, &profile->values, metrics);
    put_spreads(e, &profile->spreads, metrics);
    begin_list(e, "rows", profile->rows.len);
    for (size_t i = 0; i < profile->rows.len; i++)
        put_row(e, &profile->rows.items[i], only_largest);
}

static void put_head(encoder *e, const pc_profile *profile, size_t summary_len) {
    pc_pack_map(e->out, PC_PCPROF_HEAD_KEYS);
    pc_pack_text(e->out, "format");
    pc_pack_text(e->out, PC_PCPROF_NAME);
    put_field(e, "version", PC_PCPROF_VERSION);
    pc_pack_text(e->out, "ranks");
    pc_pack_ranks(e->out, &profile->ranks);
    put_field(e, "summary_size", summary_len);
}

void pc_pcprof_encode_summary(const pc_profile *profile, bool only_largest, pc_buffer *out) {
    enum { PIECE = 1 << 16 }; /* so that a buffer with a drain stays small */
    pc_buffer head = {0};
    pc_buffer summary = {0};
    encoder e = {.out = &summary};
    put_summary(&e, profile, only_largest);
    e.out = &head;
    put_head(&e, profile, summary.len);
    uint32_t checksum = pc_pcprof_checksum(0, pc_buffer_bytes(&head));
    pc_buffer_add_bytes(out, pc_buffer_bytes(&head));
    for (size_t at = 0; at < summary.len; at += PIECE)
        pc_buffer_add(out, summary.data + at, PC_MIN(summary.len - at, PIECE));
    pc_pack_uint(out, pc_pcprof_checksum(checksum, pc_buffer_bytes(&summary)));
    if (e.table.failure || head.failure || summary.failure)
        out->failure = ENOMEM;
    pc_buffer_free(&e.table);
    pc_buffer_free(&head);
    pc_buffer_free(&summary);
}
