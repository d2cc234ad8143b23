/* Reads Caliper's .cali files: profiles, which have a snapshot for each path of regions, and event
 * traces, which have one wherever a region begins or ends. Both give the values since the snapshot
 * before, so both are added up alike. */
#include "merge/annotations.h"
#include "proto/caliper/inclusive.h"
#include "proto/caliper/metrics.h"
#include "proto/caliper/records.h"
#include "proto/format.h"

#include <inttypes.h>

/* What an attribute's values are added to. */
typedef struct {
    bool is_decided, is_inclusive;
    uint32_t metric; /* or PC_NONE */
    int64_t scale;
} column;

typedef struct {
    pc_builder *dump;
    pc_cali_records records;
    PC_VECTOR(column) columns; /* by attribute */
    pc_ids owners;             /* by metric: the name of the attribute that gives it, or PC_EMPTY */
    pc_cali_inclusive inclusive;
    uint32_t rank, first_rank, world_size; /* or PC_NONE */
    bool has_ranks;                        /* several */
    bool has_regions, has_globals;
} reader;

static pc_bytes text_of(const reader *r, uint32_t text) {
    return r->records.texts.items[text];
}

/* Metrics */

/* Several attributes can give one metric, as time does in two units, and only the first counts. */
static bool decide_column(reader *r, uint32_t id, bool is_inclusive) {
    pc_cali_attribute attribute = r->records.attributes.items[id];
    pc_cali_metric meaning = pc_cali_metric_of(
        text_of(r, attribute.name), text_of(r, attribute.unit), text_of(r, attribute.alias));
    column *own = &r->columns.items[id];
    if (meaning.is_inclusive != is_inclusive)
        return true;
    *own = (column){.is_decided = true, .is_inclusive = is_inclusive, .metric = PC_NONE};
    if (!meaning.name.len)
        return true;
    uint32_t metric = pc_builder_metric(r->dump, meaning.name, meaning.unit, &own->scale);
    if (metric == PC_NONE || !PC_EXTEND(r->owners, (size_t)metric + 1))
        return false;
    if (r->owners.items[metric] == PC_EMPTY)
        r->owners.items[metric] = attribute.name;
    if (r->owners.items[metric] == attribute.name)
        own->metric = metric;
    /* A time with no unit is still what a user wants to see first. */
    return !pc_bytes_is(meaning.name, "time.duration") ||
           pc_builder_note(r->dump, PC_ROOT, PC_NOTE_DEFAULT_METRIC, meaning.name, 0, PC_SUM,
                           PC_ONE, &(pc_error){0});
}

/* Self values go first, since they are exact. */
static bool decide_columns(reader *r) {
    const pc_cali_records *records = &r->records;
    if (!PC_EXTEND(r->columns, records->attributes.len))
        return false;
    bool has_new = true;
    for (int is_inclusive = 0; has_new && is_inclusive <= 1; is_inclusive++) {
        has_new = false;
        for (size_t i = 0; i < records->values.len; i++) {
            uint32_t id = records->values.items[i].attribute;
            if (r->columns.items[id].is_decided)
                continue;
            has_new = true;
            if (!decide_column(r, id, is_inclusive))
                return false;
        }
    }
    return true;
}

/* Snapshots */

/* Snapshots from before MPI started have no rank, and stay with the one at hand. */
static bool go_to_rank(reader *r, uint32_t rank, pc_error *err) {
    uint32_t last = r->rank;
    if (rank == PC_NONE || rank == last)
        return true;
    r->rank = rank;
    if (last == PC_NONE) {
        r->first_rank = rank;
        return true;
    }
    if (!r->has_ranks && !pc_builder_begin_rank(r->dump, last, err))
        return false;
    r->has_ranks = true;
    return pc_builder_begin_rank(r->dump, rank, err);
}

/* The start is known only from the globals, which come last, so times count from it. */
static bool add_to_interval(reader *r, pc_value time, pc_error *err) {
    const pc_cali_records *records = &r->records;
    for (size_t i = 0; i < records->values.len; i++) {
        pc_cali_value value = records->values.items[i];
        uint64_t end;
        if (records->attributes.items[value.attribute].role != PC_CALI_TIME_OFFSET ||
            !pc_parse_decimal(value.text, &end) || end > INT64_MAX / 2 || time <= 0)
            continue;
        int64_t start = (int64_t)PC_MAX((pc_value)end - time / PC_NANOSECOND, 0);
        return pc_builder_add_timed(r->dump, PC_TIME, records->context.path, time, start,
                                    (int64_t)end, err);
    }
    return true;
}

/* Counts and nanoseconds are whole numbers, which are much faster to parse. */
static bool parse_value(pc_bytes text, int64_t scale, pc_value *value) {
    uint64_t whole;
    if (!pc_parse_decimal(text, &whole))
        return pc_value_parse(text, scale, value);
    *value = (pc_value)whole * scale;
    return *value < PC_VALUE_LIMIT;
}

static bool add_value(reader *r, pc_cali_value text, pc_error *err) {
    column own = r->columns.items[text.attribute];
    uint32_t node = r->records.context.path;
    pc_value value;
    if (own.metric == PC_NONE)
        return true;
    if (!parse_value(text.text, own.scale, &value))
        return pc_fail(err, PC_ERR_MALFORMED, "line %" PRIu64 ": its %s is no number, or too large",
                       r->records.lines.number,
                       (const char *)pc_metric_name(r->dump->dictionary, own.metric).data);
    if (own.is_inclusive)
        return pc_cali_inclusive_add(&r->inclusive, (pc_cali_cell){r->rank, own.metric, node},
                                     value) ||
               pc_fail_nomem(err);
    return pc_builder_add(r->dump, own.metric, node, value, err) &&
           (own.metric != PC_TIME || add_to_interval(r, value, err));
}

/* Spot's time series repeat what its profile of regions has. */
static bool read_snapshot(reader *r, pc_error *err) {
    const pc_cali_records *records = &r->records;
    if (records->context.is_time_series)
        return true;
    if (!go_to_rank(r, records->context.rank, err))
        return false;
    if (!decide_columns(r))
        return pc_fail_nomem(err);
    if (records->context.path == PC_ROOT)
        return true;
    r->has_regions = true;
    for (size_t i = 0; i < records->values.len; i++)
        if (!add_value(r, records->values.items[i], err))
            return false;
    return true;
}

static bool add_inclusive_values(reader *r, pc_error *err) {
    if (!pc_cali_inclusive_subtract(&r->inclusive, r->dump->dictionary))
        return pc_fail_nomem(err);
    for (size_t id = 0; id < r->inclusive.cells.len; id++) {
        pc_cali_cell cell = r->inclusive.cells.items[id];
        if (!go_to_rank(r, cell.rank != PC_NONE ? cell.rank : r->first_rank, err) ||
            !pc_builder_add(r->dump, cell.metric, cell.node, r->inclusive.sums.items[id].self, err))
            return false;
    }
    return true;
}

/* The file */

static void state_rank(pc_origin *origin, uint32_t rank, uint32_t world_size) {
    if (rank != PC_NONE)
        pc_origin_state_rank(origin, rank, world_size == PC_NONE ? 0 : world_size, pc_bytes_of(""));
}

static bool check_end(reader *r, pc_error *err) {
    pc_error *remark = &r->dump->remark;
    bool has_metrics = r->owners.len;
    if (r->has_regions && !has_metrics)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "a Caliper file with no values that can be added up, such as times or sums; "
                       "record it with runtime-profile(output.format=cali)");
    r->dump->partial = !r->has_globals;
    if (r->dump->partial)
        pc_error_set(remark, PC_ERR_TRUNCATED,
                     "line %" PRIu64 ": file ends before the globals, which Caliper writes last",
                     r->records.lines.number);
    else if (!r->has_regions)
        pc_error_set(remark, PC_OK, "none of its records is in a region");
    if (r->has_regions || !r->dump->partial)
        return true;
    *err = *remark;
    return false;
}

static bool read_records(reader *r, pc_error *err) {
    pc_cali_records *records = &r->records;
    for (;;) {
        uint64_t last_line = records->lines.number;
        if (!pc_cali_records_next(records, err))
            return false;
        if (records->kind == PC_CALI_END) {
            r->has_globals &= !records->lines.is_open || records->lines.number == last_line;
            return true;
        }
        r->has_globals = records->kind == PC_CALI_GLOBALS;
        r->world_size = PC_MIN(r->world_size, records->context.world_size);
        if (records->kind == PC_CALI_SNAPSHOT && !read_snapshot(r, err))
            return false;
    }
}

static bool read_file(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                      pc_error *err) {
    (void)options;
    reader r = {.dump = dump, .rank = PC_NONE, .first_rank = PC_NONE, .world_size = PC_NONE};
    bool ok = pc_cali_records_init(&r.records, in, dump, err) && read_records(&r, err) &&
              check_end(&r, err) && add_inclusive_values(&r, err);
    if (!r.has_ranks)
        state_rank(&dump->origin, r.rank, r.world_size);
    else if (ok && r.world_size != PC_NONE)
        ok = pc_builder_fact(dump, PC_NOTE_WORLD_SIZE, PC_GREATEST, (pc_value)r.world_size * PC_ONE,
                             err);
    pc_cali_records_free(&r.records);
    free(r.columns.items);
    free(r.owners.items);
    pc_cali_inclusive_free(&r.inclusive);
    return ok;
}

/* Only a second rank or the end tells whether the file is of one rank. */
static bool peek_rank(pc_stream *in, pc_origin *origin, pc_error *err) {
    pc_cali_records records;
    uint32_t rank = PC_NONE;
    uint32_t world_size = PC_NONE;
    bool has_several = false;
    bool ok = pc_cali_records_init(&records, in, NULL, err);
    while (ok && !has_several) {
        ok = pc_cali_records_next(&records, err);
        if (!ok || records.kind == PC_CALI_END)
            break;
        world_size = PC_MIN(world_size, records.context.world_size);
        if (records.kind == PC_CALI_SNAPSHOT && records.context.rank != PC_NONE) {
            has_several = rank != PC_NONE && rank != records.context.rank;
            rank = records.context.rank;
        }
    }
    if (has_several)
        *origin = (pc_origin){.is_stated = true, .rank = PC_NONE};
    else
        state_rank(origin, rank, world_size);
    pc_cali_records_free(&records);
    return ok || err->code != PC_ERR_NOMEM;
}

static bool sniff(pc_bytes head) {
    return pc_bytes_starts(pc_without_byte_order_mark(head), "__rec=");
}

const pc_format pc_format_caliper = {
    .name = "caliper", .sniff = sniff, .read = read_file, .peek_rank = peek_rank};
