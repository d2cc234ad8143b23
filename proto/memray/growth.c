#include "proto/memray/growth.h"

enum { NS_PER_MS = 1000000 };

void pc_growth_free(pc_growth *growth) {
    free(growth->held.items);
    free(growth->steps.items);
}

bool pc_growth_sample(pc_growth *growth, pc_heap *heap, int64_t ms) {
    if (ms - growth->seen_ms <= ms / PC_INTERVALS_MAX)
        return true;
    if (!PC_EXTEND(growth->held, heap->sites.len))
        return false;
    for (uint32_t site; (site = pc_heap_take_changed(heap)) != PC_NONE;) {
        uint64_t bytes = heap->sites.items[site].live.bytes;
        pc_growth_step step = {(int64_t)(bytes - growth->held.items[site]), growth->seen_ms, ms,
                               site};
        if (step.bytes && !PC_PUSH(growth->steps, step))
            return false;
        growth->held.items[site] = bytes;
    }
    growth->seen_ms = ms;
    return true;
}

static int64_t unix_time(const pc_holdings *holdings, int64_t ms) {
    pc_value time = ((pc_value)holdings->start_ms + ms) * NS_PER_MS;
    return (int64_t)PC_MIN(PC_MAX(time, 0), INT64_MAX / 2);
}

static bool place_step(const pc_holdings *holdings, pc_growth_step step, pc_builder *dump,
                       pc_error *err) {
    if (!step.bytes || holdings->nodes[step.site] == PC_NONE)
        return true;
    holdings->bytes[step.site] -= step.bytes;
    return pc_builder_add_timed(dump, holdings->metric, holdings->nodes[step.site],
                                (pc_value)step.bytes * PC_ONE, unix_time(holdings, step.from_ms),
                                unix_time(holdings, step.to_ms), err);
}

bool pc_growth_place(const pc_growth *growth, const pc_holdings *holdings, pc_builder *dump,
                     pc_error *err) {
    enum { SAMPLE_LEVEL = 5 }; /* 12.5 ms, since memray samples every 10 */
    bool ok = pc_builder_set_interval_level(dump, SAMPLE_LEVEL, err);
    int64_t last_ms = 0;
    for (size_t i = 0; ok && i < growth->steps.len; i++) {
        pc_growth_step step = growth->steps.items[i];
        if (step.to_ms > holdings->ms)
            break;
        last_ms = step.to_ms;
        ok = place_step(holdings, step, dump, err);
    }
    /* The rest came after the last look before the moment. */
    last_ms = PC_MAX(last_ms, holdings->ms - holdings->ms / PC_INTERVALS_MAX - 1);
    for (uint32_t site = 0; ok && site < holdings->sites; site++)
        ok = place_step(holdings,
                        (pc_growth_step){holdings->bytes[site], last_ms, holdings->ms, site}, dump,
                        err);
    return ok;
}
