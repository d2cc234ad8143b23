#include "writer/native/time_table.h"

void pc_time_table_free(pc_time_table *table) {
    PC_KEYS_FREE(table->keys);
    free(table->totals.items);
    pc_intervals_free(&table->intervals);
    *table = (pc_time_table){.intervals = table->intervals};
}

static bool add_to_total(pc_time_table *table, pc_time_key key, pc_time_total more) {
    if (!PC_RESERVE(table->totals, table->keys.len + 1))
        return false;
    uint32_t id = PC_INTERN(table->keys, &key);
    if (id == PC_NONE)
        return false;
    if (id == table->totals.len)
        table->totals.items[table->totals.len++] = (pc_time_total){0};
    pc_times_add(&table->totals.items[id].times, more.times);
    table->totals.items[id].samples += more.samples;
    return true;
}

void pc_time_table_add(pc_time_table *table, pc_time_key key, pc_time_total more, int64_t from,
                       int64_t to) {
    if (!more.samples && !more.times.time && !pc_times_wall(more.times))
        return;
    pc_interval_cell cell = {key.unit, key.node, more.times};
    if (!add_to_total(table, key, more) || !pc_intervals_add(&table->intervals, cell, from, to))
        table->is_incomplete = true;
}

void pc_time_table_add_totals(pc_time_table *table, const pc_time_table *more,
                              const uint32_t *nodes) {
    table->is_incomplete |= more->is_incomplete;
    table->sampled_cpu += more->sampled_cpu;
    table->squared_cpu += more->squared_cpu;
    for (size_t id = 0; id < more->keys.len; id++) {
        pc_time_key key = more->keys.items[id];
        key.node = nodes ? nodes[key.node] : key.node;
        table->is_incomplete |= !add_to_total(table, key, more->totals.items[id]);
    }
}

void pc_time_table_add_all(pc_time_table *table, const pc_time_table *more, const uint32_t *nodes) {
    pc_time_table_add_totals(table, more, nodes);
    const pc_intervals *source = &more->intervals;
    for (size_t index = 0; index < source->intervals.len; index++) {
        const pc_interval_cells *cells = &source->intervals.items[index];
        int64_t from = pc_intervals_start(source, index);
        int64_t to = pc_intervals_start(source, index + 1);
        for (size_t i = 0; i < cells->len; i++) {
            pc_interval_cell cell = cells->items[i];
            cell.node = nodes[cell.node];
            table->is_incomplete |= !pc_intervals_add(&table->intervals, cell, from, to);
        }
    }
}
