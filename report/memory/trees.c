/* Runs the general tree and flame reports on the memory metrics. */
#include "analysis/memory/allocations.h"
#include "report/flame/flame.h"
#include "report/memory/memory.h"
#include "report/tree.h"

static const char *name_of(const pc_profile *profile, uint32_t metric) {
    return (const char *)pc_metric_name(&profile->dictionary, metric).data;
}

bool pc_report_memory_tree(const pc_profile *profile, const pc_render_options *view,
                           const pc_memory_options *options, pc_buffer *out, pc_error *err) {
    pc_memory_metrics metrics;
    if (!pc_memory_metrics_of(profile, options->leaks, &metrics, err))
        return false;
    pc_tree_options tree = {
        .metrics = {name_of(profile, metrics.bytes), name_of(profile, metrics.count)},
        .metric_count = 2};
    return pc_report_tree(profile, view, &tree, out, err);
}

bool pc_report_memory_flame(const pc_profile *profile, const pc_memory_options *options,
                            pc_buffer *out, pc_error *err) {
    pc_memory_metrics metrics;
    if (!pc_memory_metrics_of(profile, options->leaks, &metrics, err))
        return false;
    pc_render_options view = {.metric = name_of(profile, metrics.bytes)};
    pc_flame_options flame = {.title = options->leaks ? "Leaked memory" : "Peak memory"};
    return pc_report_flame(profile, &view, &flame, out, err);
}
