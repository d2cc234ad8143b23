#include "merge/store/save.h"

static void add_column(pc_block_writer *writer, pc_id_kind kind, uint32_t metric,
                       const pc_sparse_array *column) {
    for (size_t slot = 0; slot < column->len; slot++)
        pc_block_add(writer, column->ids[slot], PC_CELLS(column, pc_value)[slot]);
    pc_block_end_slice(writer, pc_slice_of_rank(kind, PC_FIELD_SELF, metric));
}

static inline pc_value field_of(const pc_stat *stat, pc_slice_field field, uint32_t metric) {
    if (field == PC_FIELD_SELF)
        return pc_stat_self(stat, metric);
    if (field == PC_FIELD_NESTED)
        return metric == PC_TIME ? stat->cumulative - stat->self
                                 : (stat->calls - pc_stat_primitive_calls(stat)) * PC_ONE;
    bool is_known = metric == PC_TIME ? pc_stat_has_times(stat) : pc_stat_has_calls(stat);
    return is_known ? 0 : PC_ONE;
}

/* Only the self values say which ids are present, so the other fields leave out their zeros. */
__attribute__((always_inline)) static inline void add_field(pc_block_writer *writer,
                                                            pc_slice_key key,
                                                            const pc_sparse_array *stats,
                                                            const pc_small_stats *small) {
    for (size_t slot = 0; slot < stats->len; slot++) {
        pc_value value = field_of(&PC_CELLS(stats, pc_stat)[slot], key.field, key.metric);
        if (value || key.field == PC_FIELD_SELF)
            pc_block_add(writer, stats->ids[slot], value);
    }
    for (size_t i = 0; key.field != PC_FIELD_UNKNOWN && i < small->len; i++) {
        const pc_small_stat *s = &small->items[i];
        const pc_stat stat = {s->calls, s->primitive_calls, s->self, s->cumulative};
        pc_value value = field_of(&stat, key.field, key.metric);
        if (value || key.field == PC_FIELD_SELF)
            pc_block_add(writer, s->id, value);
    }
    pc_block_end_slice(writer, key);
}

static void add_stats(pc_block_writer *writer, pc_id_kind kind, const pc_sparse_array *stats,
                      const pc_small_stats *small) {
    for (uint32_t metric = 0; metric < PC_FIXED_METRICS; metric++) {
        add_field(writer, pc_slice_of_rank(kind, PC_FIELD_SELF, metric), stats, small);
        add_field(writer, pc_slice_of_rank(kind, PC_FIELD_NESTED, metric), stats, small);
        add_field(writer, pc_slice_of_rank(kind, PC_FIELD_UNKNOWN, metric), stats, small);
    }
}

static void add_whole_run(pc_block_writer *writer, pc_rank_detail detail, const pc_values *values,
                          bool with_calls) {
    if (detail == PC_DETAIL_ALL) {
        add_stats(writer, PC_OF_FRAMES, &values->functions, &values->unsettled_functions);
        add_stats(writer, PC_OF_EDGES, &values->edges, &values->unsettled_edges);
        add_column(writer, PC_OF_NOTES, PC_TIME, &values->notes);
    }
    uint32_t last = with_calls ? PC_CALLS : PC_TIME;
    for (uint32_t metric = 0; detail == PC_DETAIL_SELF && metric <= last; metric++)
        add_field(writer, pc_slice_of_rank(PC_OF_FRAMES, PC_FIELD_SELF, metric), &values->functions,
                  &values->unsettled_functions);
    for (uint32_t metric = 0; detail >= PC_DETAIL_SELF && metric < values->trees.len; metric++)
        add_column(writer, PC_OF_NODES, metric, &values->trees.items[metric]);
}

static int compare_units(const void *left, const void *right) {
    const pc_unit *a = left;
    const pc_unit *b = right;
    return a->process != b->process ? PC_ORDER(a->process, b->process)
                                    : PC_ORDER(a->thread, b->thread);
}

/* Sorts the row's units, so that their indexes do not depend on the order of reading, and fills
 * `places` with each one's new index. */
static bool take_units(pc_rank *row, const pc_units *units, uint32_t *places) {
    if (!PC_EXTEND(row->units, units->len))
        return false;
    for (size_t i = 0; i < units->len; i++) {
        pc_unit unit = units->items[i];
        if (unit.stack == PC_NONE)
            unit =
                (pc_unit){unit.process, unit.thread, unit.name, unit.flags, PC_NONE, 0, 0, -1, -1};
        row->units.items[i] = unit;
    }
    PC_SORT(row->units, compare_units);
    for (size_t i = 0; i < units->len; i++) {
        const pc_unit *found =
            bsearch(&units->items[i], row->units.items, units->len, sizeof *found, compare_units);
        places[i] = (uint32_t)(found - row->units.items);
    }
    return true;
}

/* Cells are linked by slice, which takes less time than sorting them. */
static bool add_breakdown(pc_block_writer *writer, const pc_breakdown *breakdown,
                          const uint32_t *places) {
    PC_KEYS(pc_breakdown_key) slices = {0};
    pc_ids last = {0}; /* by slice: a cell plus one */
    uint32_t *before = PC_NEW_ARRAY(uint32_t, breakdown->values.len); /* by cell: the same */
    bool ok = before;
    for (uint32_t at = 0; ok && at < breakdown->values.len; at++) {
        pc_breakdown_key key = breakdown->keys.items[at];
        key.node = 0;
        uint32_t slice = PC_INTERN(slices, &key);
        ok = slice < last.len || (slice != PC_NONE && PC_PUSH(last, 0));
        if (ok) {
            before[at] = last.items[slice];
            last.items[slice] = at + 1;
        }
    }
    for (size_t slice = 0; ok && slice < last.len; slice++) {
        for (uint32_t at = last.items[slice]; at; at = before[at - 1])
            pc_block_add(writer, (uint32_t)breakdown->keys.items[at - 1].node,
                         breakdown->values.items[at - 1]);
        pc_breakdown_key key = slices.items[slice];
        uint32_t unit = key.unit == PC_NONE ? PC_NONE : places[key.unit];
        pc_block_end_slice(
            writer, (pc_slice_key){PC_OF_NODES, PC_FIELD_SELF, key.metric, unit, key.interval});
    }
    PC_KEYS_FREE(slices);
    free(last.items);
    free(before);
    return ok;
}

bool pc_rank_take_block(pc_rank *row, pc_block_writer *writer, pc_error *err) {
    for (size_t i = 0; i < writer->slices.len; i++)
        row->id_kinds |= 1U << writer->slices.items[i].key.kind;
    pc_bytes block;
    if (!pc_block_finish(writer, row->axis.first, &block, err))
        return false;
    return !block.len || (row->block = pc_blob_create(block, err));
}

bool pc_rank_save(pc_rank *row, const pc_values *values, bool with_calls, pc_block_writer *writer,
                  pc_error *err) {
    const pc_breakdown *breakdown = &values->breakdown;
    row->traits = row->detail == PC_DETAIL_ALL ? values->traits : 0;
    row->axis = breakdown->axis.count ? breakdown->axis : (pc_time_axis){0};
    add_whole_run(writer, row->detail, values, with_calls);
    if (breakdown->units.len || breakdown->values.len) {
        uint32_t *places = PC_NEW_ARRAY(uint32_t, breakdown->units.len);
        writer->has_failed |= !places || !take_units(row, &breakdown->units, places) ||
                              !add_breakdown(writer, breakdown, places);
        free(places);
    }
    return pc_rank_take_block(row, writer, err);
}
