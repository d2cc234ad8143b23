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

static bool add_line(pc_builder *dump, uint32_t node, uint32_t line, pc_times times,
                     pc_error *err) {
    const struct {
        const char *name;
        int64_t nanoseconds;
    } metrics[] = {{"time", times.time}, {"cpu", times.cpu}, {"blocked", times.blocked}};
    for (size_t i = 0; i < PC_COUNT(metrics); i++)
        if (metrics[i].nanoseconds > 0 &&
            !pc_builder_note(dump, node, PC_NOTE_LINE, pc_bytes_of(metrics[i].name), line, PC_SUM,
                             (pc_value)metrics[i].nanoseconds * PC_NANOSECOND, err))
            return false;
    return true;
}

static bool add_node(pc_builder *dump, const pc_line_source *source, uint32_t id, pc_times times,
                     pc_error *err) {
    uint32_t node = source->named->items[id];
    if (pc_cct_is_label(id) || node == source->named->items[pc_cct[id].key.parent])
        return true;
    pc_node_frames found;
    if (!source->sampling->frames(dump->dictionary, id, &found))
        return pc_fail_nomem(err);
    for (size_t i = found.len; i-- > 0; node = dump->dictionary->nodes.items[node].parent)
        if (found.lines[i] && !add_line(dump, node, found.lines[i], times, err))
            return false;
    return true;
}

bool pc_dump_add_lines(pc_builder *dump, const pc_line_source *source, pc_error *err) {
    pc_times *sums = cumulative_times(source);
    bool ok = sums || pc_fail_nomem(err);
    for (uint32_t id = 1; sums && ok && id < source->named->len; id++)
        if (sums[id].time || pc_times_wall(sums[id]))
            ok = add_node(dump, source, id, sums[id], err);
    free(sums);
    return ok;
}
