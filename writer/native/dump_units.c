#include "writer/native/dump_units.h"

#include "writer/common/dump_times.h"

#include <unistd.h>

typedef struct {
    pc_time_key key;
    const pc_time_total *total;
} entry;

typedef struct {
    pc_builder *dump;
    const pc_unit_source *source;
    pc_time_metrics metrics;
    uint32_t samples;         /* the metric, or PC_NONE */
    PC_VECTOR(entry) entries; /* by unit */
    size_t next_entry;
    pc_intervals intervals;
} unit_writer;

static int compare_units(const void *a, const void *b) {
    return PC_ORDER(((const entry *)a)->key.unit, ((const entry *)b)->key.unit);
}

static uint32_t declare(pc_builder *dump, const char *name, const char *unit) {
    return pc_builder_metric(dump, pc_bytes_of(name), pc_bytes_of(unit), &(int64_t){0});
}

/* The intervals are copied so that the last, which is still being filled, keeps its light paths. */
static bool prepare(unit_writer *writer, pc_error *err) {
    const pc_time_table *times = writer->source->times;
    if (!pc_dump_declare_times(writer->dump, &writer->metrics, err))
        return false;
    if (writer->source->has_sampler) {
        writer->samples = declare(writer->dump, "samples", "count");
        if (writer->samples == PC_NONE)
            return pc_fail_nomem(err);
    }
    for (size_t id = 0; id < times->keys.len; id++)
        if (!PC_PUSH(writer->entries, (entry){times->keys.items[id], &times->totals.items[id]}))
            return pc_fail_nomem(err);
    PC_SORT(writer->entries, compare_units);
    if (!pc_intervals_copy(&writer->intervals, &times->intervals))
        return pc_fail_nomem(err);
    return pc_intervals_prune(&writer->intervals) || pc_fail_nomem(err);
}

static bool begin_unit(const unit_writer *writer, uint32_t id, pc_error *err) {
    const pc_unit_source *source = writer->source;
    const pc_thread_unit *thread = &source->units->items[id];
    pc_unit unit = {
        .process = getpid(),
        .thread = thread->thread,
        .name = pc_dictionary_string(writer->dump->dictionary, pc_bytes_of(thread->name)),
        .flags = (thread->is_main ? PC_UNIT_MAIN : 0) | (source->is_worker ? PC_UNIT_WORKER : 0),
        .stack = source->stacks[id],
        .peer = -1,
        .tag = -1};
    if (unit.name == PC_NONE)
        return pc_fail_nomem(err);
    if (unit.stack != PC_NONE) {
        unit.flags |= thread->place.is_blocked ? PC_UNIT_BLOCKED : 0;
        unit.since = PC_MIN(thread->place.since, source->seen);
        unit.seen = source->seen;
        unit.peer = thread->place.peer;
        unit.tag = thread->place.tag;
    }
    return pc_builder_begin_unit(writer->dump, &unit, err);
}

/* The sleep of an idle thread is the metric `idle`, which has no intervals. */
static bool add_unit(unit_writer *writer, uint32_t id, pc_error *err) {
    pc_builder *dump = writer->dump;
    pc_time_metrics whole = writer->metrics;
    pc_time_metrics timed = writer->metrics;
    if (pc_thread_unit_is_idle(&writer->source->units->items[id])) {
        timed.blocked = PC_NONE;
        whole.blocked = declare(dump, "idle", "seconds");
        if (whole.blocked == PC_NONE)
            return pc_fail_nomem(err);
    }
    if (!begin_unit(writer, id, err))
        return false;
    for (; writer->next_entry < writer->entries.len; writer->next_entry++) {
        const entry *next = &writer->entries.items[writer->next_entry];
        if (next->key.unit != id)
            break;
        if (!pc_dump_add_times(dump, &whole, next->key.node, next->total->times, err))
            return false;
        pc_value samples = (pc_value)next->total->samples * PC_ONE;
        if (samples && !pc_builder_add(dump, writer->samples, next->key.node, samples, err))
            return false;
    }
    return pc_dump_add_intervals(dump, &timed, &writer->intervals, id, NULL, err);
}

bool pc_dump_add_units(pc_builder *dump, const pc_unit_source *source, pc_error *err) {
    unit_writer writer = {.dump = dump, .source = source, .samples = PC_NONE};
    bool ok = prepare(&writer, err);
    for (uint32_t id = 0; ok && id < source->units->len; id++)
        ok = add_unit(&writer, id, err);
    free(writer.entries.items);
    pc_intervals_free(&writer.intervals);
    return ok && pc_builder_begin_unit(dump, NULL, err);
}

bool pc_dump_resume_unit(pc_builder *dump, const pc_thread_unit *thread, pc_error *err) {
    return pc_builder_begin_unit(dump, &(pc_unit){.process = getpid(), .thread = thread->thread},
                                 err);
}
