#include "writer/native/dump_lines.h"

#include "merge/annotations.h"
#include "writer/native/cct.h"

/* By CCT node, with all that it calls. The caller frees it. NULL if memory ran out. */
static pc_times *cumulative_times(const pc_line_source *source) {
    const pc_time_table *times = source->times;
    pc_times *sums = PC_NEW_ARRAY(pc_times, source->named->len);
    if (!sums)
        return NULL;
    for (size_t id = 0; id < times->keys.len; id++) {
        pc_time_key key = times->keys.items[id];
        pc_times own = times->totals.items[id].times;
        if (pc_thread_unit_is_idle(&source->units->items[key.unit]))
            own.blocked = 0;
        pc_times_add(&sums[key.node], own);
    }
    for (size_t node = source->named->len; node-- > 1;)
        if (sums[node].time || pc_times_wall(sums[node]))
            pc_times_add(&sums[pc_cct[node].key.parent], sums[node]);
    return sums;
}

typedef struct {
    pc_builder *dump;
    const pc_line_source *source;
    uint32_t line, call_line, time, cpu, blocked; /* strings */
    uint32_t *last_lines; /* by CCT node: the line that runs in its innermost frame, or 0 */
} line_writer;

static bool add_note(const line_writer *writer, pc_note note, uint32_t metric,
                     int64_t nanoseconds) {
    if (!note.number || nanoseconds <= 0)
        return true;
    note.text = metric;
    note.rule = PC_SUM;
    pc_builder *dump = writer->dump;
    return pc_values_add_note(&dump->values, dump->dictionary,
                              pc_dictionary_note(dump->dictionary, note),
                              (pc_value)nanoseconds * PC_NANOSECOND);
}

/* The caller's line serves only to write pprof's stacks, for which one metric is enough. */
static bool add_frame(const line_writer *writer, uint32_t node, uint32_t line, uint32_t call_line,
                      pc_times times) {
    pc_note own = {.node = node, .name = writer->line, .number = line};
    pc_note call = {.node = node, .name = writer->call_line, .number = call_line};
    return add_note(writer, own, writer->time, times.time) &&
           add_note(writer, own, writer->cpu, times.cpu) &&
           add_note(writer, own, writer->blocked, times.blocked) &&
           add_note(writer, call, writer->time, times.time);
}

static bool add_node(const line_writer *writer, uint32_t id, pc_times times) {
    pc_dictionary *dictionary = writer->dump->dictionary;
    const uint32_t *named = writer->source->named->items;
    uint32_t parent = pc_cct[id].key.parent;
    if (named[id] == named[parent])
        return true;
    pc_node_frames found = {.len = 1};
    if (!pc_cct_is_label(id) && !writer->source->sampling->frames(dictionary, id, &found))
        return false;
    writer->last_lines[id] = found.lines[found.len - 1];
    uint32_t node = named[id];
    for (size_t i = found.len; i-- > 0; node = dictionary->nodes.items[node].parent)
        if (!add_frame(writer, node, found.lines[i],
                       i ? found.lines[i - 1] : writer->last_lines[parent], times))
            return false;
    return true;
}

static uint32_t string_of(pc_builder *dump, const char *text) {
    return pc_dictionary_string(dump->dictionary, pc_bytes_of(text));
}

bool pc_dump_add_lines(pc_builder *dump, const pc_line_source *source, pc_error *err) {
    line_writer writer = {.dump = dump,
                          .source = source,
                          .line = string_of(dump, PC_NOTE_LINE),
                          .call_line = string_of(dump, PC_NOTE_CALL_LINE),
                          .time = string_of(dump, "time"),
                          .cpu = string_of(dump, "cpu"),
                          .blocked = string_of(dump, "blocked"),
                          .last_lines = PC_NEW_ARRAY(uint32_t, source->named->len)};
    pc_times *sums = cumulative_times(source);
    bool ok = sums && writer.last_lines;
    for (uint32_t id = 1; ok && id < source->named->len; id++)
        if (sums[id].time || pc_times_wall(sums[id]))
            ok = add_node(&writer, id, sums[id]);
    free(sums);
    free(writer.last_lines);
    return ok || pc_fail_nomem(err);
}
