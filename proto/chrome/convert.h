/* Adds a sorted trace to its dump. */
#pragma once

#include "proto/chrome/trace.h"

/* Sets `ranks` and each track's `flags` and `rank`, and adds each rank's start and duration. */
bool pc_chrome_add_processes(pc_trace *trace, pc_error *err);
/* Adds the threads' stacks. Sets `launchers`, by launch, to the node that made each launch. */
bool pc_chrome_add_threads(const pc_trace *trace, uint32_t *launchers, pc_error *err);
/* Adds each kernel beneath its launcher, and the facts on how the devices spent their time. */
bool pc_chrome_add_devices(const pc_trace *trace, const uint32_t *launchers, pc_error *err);

/* Adds the time from `from` to `to`, which are on the trace's clock, to a stack. */
static inline bool pc_chrome_add_time(const pc_trace *trace, uint32_t metric, uint32_t node,
                                      int64_t from, int64_t to, pc_error *err) {
    pc_value value = (pc_value)(to - from) * PC_NANOSECOND;
    if (!pc_builder_add(trace->dump, metric, node, value, err))
        return false;
    return trace->dump->skips_breakdown || !value ||
           pc_builder_add_timed(trace->dump, metric, node, value, from + trace->offset,
                                to + trace->offset, err);
}
