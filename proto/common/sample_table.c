#include "proto/common/sample_table.h"

#include "merge/annotations.h"
#include "merge/annotations_memory.h"

#include <stdio.h>

void pc_sample_table_free(pc_sample_table *table) {
    PC_KEYS_FREE(table->keys);
    free(table->sums.items);
}

static int64_t interval_of(const pc_sample_table *table, int64_t time) {
    return pc_interval_at(time, PC_INTERVAL_LEVEL_TENTH) >> table->doublings;
}

static bool add_sum(pc_sample_table *table, const pc_sample_key *key, pc_sample_sum more) {
    uint32_t id = PC_INTERN(table->keys, key);
    if (id == PC_NONE || !PC_EXTEND(table->sums, table->keys.len))
        return false;
    table->sums.items[id].count += more.count;
    table->sums.items[id].weight += more.weight;
    return true;
}

static bool spans_too_many(const pc_sample_table *table) {
    return interval_of(table, table->last) - interval_of(table, table->first) >= PC_INTERVALS_MAX;
}

static bool join_intervals(pc_sample_table *table) {
    pc_sample_table old = *table;
    *table = (pc_sample_table){
        .has_times = true, .first = old.first, .last = old.last, .doublings = old.doublings};
    while (spans_too_many(table))
        table->doublings++;
    bool ok = true;
    for (size_t id = 0; ok && id < old.keys.len; id++) {
        pc_sample_key key = old.keys.items[id];
        key.time >>= table->doublings - old.doublings;
        ok = add_sum(table, &key, old.sums.items[id]);
    }
    pc_sample_table_free(&old);
    return ok;
}

bool pc_sample_table_add(pc_sample_table *table, pc_sample_key key, uint64_t weight) {
    if (key.is_timed) {
        table->first = table->has_times ? PC_MIN(table->first, key.time) : key.time;
        table->last = PC_MAX(table->last, key.time);
        table->has_times = true;
        key.is_timed = !table->skips_intervals;
        if (key.is_timed && spans_too_many(table) && !join_intervals(table))
            return false;
    }
    key.time = key.is_timed ? interval_of(table, key.time) : 0;
    return add_sum(table, &key, (pc_sample_sum){1, weight});
}

/* Where a sum goes. It has no time if `to` is 0. */
typedef struct {
    uint32_t node;
    int64_t from, to;
} place;

static bool add_value(pc_builder *dump, uint32_t metric, place at, pc_value number, pc_value scale,
                      pc_error *err) {
    pc_value value;
    if (!pc_value_from_integer(number, scale, &value))
        return pc_fail_too_large(err);
    return pc_builder_add(dump, metric, at.node, value, err) &&
           (!at.to || pc_builder_add_timed(dump, metric, at.node, value, at.from, at.to, err));
}

static bool add_sums(const pc_sample_table *table, const pc_sample_meanings *meanings,
                     pc_builder *dump, pc_error *err) {
    int64_t one;
    uint32_t samples = pc_builder_metric(dump, pc_bytes_of("samples"), pc_bytes_of("count"), &one);
    if (samples == PC_NONE)
        return pc_fail_nomem(err);
    int64_t width = pc_interval_width(PC_INTERVAL_LEVEL_TENTH + table->doublings);
    int64_t origin = interval_of(table, meanings->origin);
    uint32_t thread = PC_NONE;
    for (size_t id = 0; id < table->keys.len; id++) {
        pc_sample_key key = table->keys.items[id];
        pc_sample_sum sum = table->sums.items[id];
        pc_sample_event event = meanings->events[key.event];
        place at = {.node = meanings->nodes ? meanings->nodes[key.stack] : key.stack};
        if (at.node == PC_NONE)
            continue;
        if (key.is_timed) {
            at.from = (key.time - origin) * width;
            at.to = at.from + width;
        }
        if (key.thread != thread &&
            !pc_builder_begin_unit(dump, &meanings->threads[key.thread], err))
            return false;
        thread = key.thread;
        if (event.is_counted && !add_value(dump, samples, at, sum.count, one, err))
            return false;
        if (event.metric != PC_NONE &&
            !add_value(dump, event.metric, at, sum.weight, event.scale, err))
            return false;
    }
    return pc_builder_begin_unit(dump, NULL, err);
}

bool pc_sample_table_finish(const pc_sample_table *table, const pc_sample_meanings *meanings,
                            pc_builder *dump, pc_error *err) {
    if (table->has_times && !table->skips_intervals &&
        !pc_builder_set_interval_level(dump, PC_INTERVAL_LEVEL_TENTH + table->doublings, err))
        return false;
    pc_value duration = (pc_value)(table->last - table->first) * PC_NANOSECOND;
    return add_sums(table, meanings, dump, err) &&
           (!duration || pc_builder_fact(dump, PC_NOTE_DURATION, PC_SUM, duration, err));
}

uint32_t pc_sample_thread_node(pc_builder *dump, uint32_t index) {
    char name[sizeof PC_THREAD_PREFIX "4294967295"];
    snprintf(name, sizeof name, PC_THREAD_PREFIX "%u", index + 1);
    uint32_t frame = pc_builder_frame(dump, pc_bytes_of(""), 0, pc_bytes_of(name));
    return pc_dictionary_node(dump->dictionary, PC_ROOT, frame);
}
