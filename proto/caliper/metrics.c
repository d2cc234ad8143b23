#include "proto/caliper/metrics.h"

#include "merge/builder.h"
#include "proto/common/text_lines.h"

static bool is_duration(pc_bytes name) {
    return pc_bytes_is(name, "time.duration") || pc_bytes_is(name, "time.duration.ns");
}

static bool is_calls(pc_bytes name) {
    return pc_bytes_is(name, "region.count") || pc_bytes_is(name, "rc.count");
}

/* The others that a snapshot has are mostly states, such as a message's tag or the memory in use.
 */
static bool counts_since_last_snapshot(pc_bytes name) {
    return is_duration(name) || is_calls(name) || pc_bytes_is(name, "count") ||
           pc_bytes_is(name, "scount") || pc_bytes_starts(name, "papi.");
}

/* Caliper also sums ratios, the inclusive times of single visits, and high-water marks. */
static bool has_meaningful_sum(pc_bytes name) {
    return name.len && !pc_bytes_find(name, "#") && !pc_bytes_find(name, "/") &&
           !pc_bytes_find(name, "inclusive") && !pc_bytes_find(name, "highwatermark") &&
           !pc_bytes_is(name, "aggregate.slot");
}

pc_cali_metric pc_cali_metric_of(pc_bytes attribute, pc_bytes unit, pc_bytes alias) {
    pc_cali_metric metric = {.unit = unit};
    pc_bytes name = attribute;
    bool is_scaled = false;
    for (;;) {
        if (pc_take_prefix(&name, "inclusive#"))
            metric.is_inclusive = true;
        else if (pc_take_prefix(&name, "iscale#"))
            metric.is_inclusive = is_scaled = true;
        else if (pc_take_prefix(&name, "scale#"))
            is_scaled = true;
        else if (!pc_take_prefix(&name, "sum#"))
            break;
    }
    if (!(name.len < attribute.len ? has_meaningful_sum(name) : counts_since_last_snapshot(name)))
        return (pc_cali_metric){0};
    if (!unit.len && !is_scaled && pc_bytes_ends(name, ".ns"))
        metric.unit = pc_bytes_of("ns");
    /* The unit of time.duration has changed between releases, so it is time only if it has one. */
    bool is_in_seconds = pc_bytes_is(pc_base_unit(metric.unit, &(int64_t){0}), "seconds");
    bool is_time = is_in_seconds && (is_duration(name) || pc_bytes_is(alias, "time"));
    metric.name = is_time ? pc_bytes_of("time") : is_calls(name) ? pc_bytes_of("calls") : name;
    return metric;
}
