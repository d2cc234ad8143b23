#include "writer/common/dump_times.h"

#include "base/lower_bound.h"

enum { METRIC_COUNT = 4 };

typedef struct {
    uint32_t metric;
    pc_value value;
} measurement;

static uint32_t declare(pc_builder *dump, const char *name) {
    return pc_builder_metric(dump, pc_bytes_of(name), pc_bytes_of("seconds"), &(int64_t){0});
}

bool pc_dump_declare_times(pc_builder *dump, pc_time_metrics *metrics, pc_error *err) {
    metrics->time = declare(dump, "time");
    metrics->cpu = declare(dump, "cpu");
    metrics->blocked = declare(dump, "blocked");
    metrics->ready = declare(dump, "ready");
    if (metrics->time == PC_NONE || metrics->cpu == PC_NONE || metrics->blocked == PC_NONE ||
        metrics->ready == PC_NONE)
        return pc_fail_nomem(err);
    return true;
}

/* Lists those that are wanted and not zero, and returns how many. */
static size_t list(const pc_time_metrics *metrics, pc_times times, measurement out[METRIC_COUNT]) {
    const measurement all[METRIC_COUNT] = {{metrics->time, times.time},
                                           {metrics->cpu, times.cpu},
                                           {metrics->blocked, times.blocked},
                                           {metrics->ready, times.ready}};
    size_t count = 0;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (all[i].metric != PC_NONE && all[i].value)
            out[count++] = (measurement){all[i].metric, all[i].value * PC_NANOSECOND};
    return count;
}

bool pc_dump_add_times(pc_builder *dump, const pc_time_metrics *metrics, uint32_t node,
                       pc_times times, pc_error *err) {
    measurement found[METRIC_COUNT];
    for (size_t i = list(metrics, times, found); i-- > 0;)
        if (!pc_builder_add(dump, found[i].metric, node, found[i].value, err))
            return false;
    return true;
}

bool pc_dump_add_intervals(pc_builder *dump, const pc_time_metrics *metrics,
                           const pc_intervals *table, uint32_t unit, const uint32_t *nodes,
                           pc_error *err) {
    if (!pc_builder_set_interval_level(dump, PC_INTERVAL_LEVEL_TENTH + table->doublings, err))
        return false;
    for (size_t index = 0; index < table->intervals.len; index++) {
        const pc_interval_cells *cells = &table->intervals.items[index];
        int64_t from = pc_intervals_start(table, index);
        int64_t to = pc_intervals_start(table, index + 1);
        size_t first = PC_LOWER_BOUND(cells->len, at, cells->items[at].unit < unit);
        for (size_t at = first; at < cells->len && cells->items[at].unit == unit; at++) {
            const pc_interval_cell *cell = &cells->items[at];
            uint32_t node = nodes ? nodes[cell->node] : cell->node;
            measurement found[METRIC_COUNT];
            for (size_t i = list(metrics, cell->times, found); i-- > 0;)
                if (!pc_builder_add_timed(dump, found[i].metric, node, found[i].value, from, to,
                                          err))
                    return false;
        }
    }
    return true;
}
