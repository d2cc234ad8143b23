/* Adds a trace's kernels, and divides its devices' time by what they were doing. */
#include "merge/annotations.h"
#include "proto/chrome/convert.h"

typedef struct {
    int64_t device, start, end;
    pc_event_role role;
} activity;

typedef PC_VECTOR(activity) activities;

static int compare_activities(const void *left, const void *right) {
    const activity *a = left;
    const activity *b = right;
    return a->device != b->device ? PC_ORDER(a->device, b->device) : PC_ORDER(a->start, b->start);
}

/* In the order in which one hides the next. */
enum { COMPUTE, COMMUNICATION, MEMORY, IDLE, PARTS };

/* Sets `covered[part]` to the time in which that part or an earlier one went on. Streams run side
 * by side, so that is a union of intervals. Idle time goes on between a device's activities. */
static void measure_unions(const activities *all, pc_value covered[PARTS]) {
    int64_t reached[PARTS] = {0};
    for (size_t i = 0; i < all->len; i++) {
        const activity *a = &all->items[i];
        for (size_t part = 0; part < PARTS && (i == 0 || a[-1].device != a->device); part++)
            reached[part] = a->start;
        for (size_t part = a->role - PC_EVENT_COMPUTE; part < PARTS; part++) {
            int64_t from = part == IDLE ? reached[part] : PC_MAX(reached[part], a->start);
            covered[part] += PC_MAX(a->end - from, 0);
            reached[part] = PC_MAX(reached[part], a->end);
        }
    }
}

static bool add_facts(pc_builder *dump, activities *all, pc_error *err) {
    static const char *const facts[PARTS] = {PC_NOTE_DEVICE_COMPUTE, PC_NOTE_DEVICE_COMMUNICATION,
                                             PC_NOTE_DEVICE_MEMORY, PC_NOTE_DEVICE_IDLE};
    pc_value covered[PARTS] = {0};
    PC_SORT(*all, compare_activities);
    measure_unions(all, covered);
    for (size_t part = 0; part < PARTS; part++) {
        pc_value own = covered[part] - (part ? covered[part - 1] : 0);
        if (!pc_builder_fact(dump, facts[part], PC_SUM, own * PC_NANOSECOND, err))
            return false;
    }
    return true;
}

static bool add_kernels(const pc_trace *trace, const pc_trace_track *track,
                        const uint32_t *launchers, activities *all, pc_error *err) {
    pc_builder *dump = trace->dump;
    int64_t scale;
    uint32_t metric =
        pc_builder_metric(dump, pc_bytes_of(PC_METRIC_DEVICE), pc_bytes_of("seconds"), &scale);
    if (metric == PC_NONE || !PC_RESERVE(*all, all->len + track->kernels.len))
        return pc_fail_nomem(err);
    for (size_t i = 0; i < track->kernels.len; i++) {
        const pc_trace_event *kernel = &track->kernels.items[i];
        pc_trace_function function = trace->functions.items[kernel->function];
        uint32_t launcher = kernel->launch == PC_NONE ? PC_ROOT : launchers[kernel->launch];
        uint32_t node = pc_dictionary_node(dump->dictionary, launcher, function.frame);
        if (node == PC_NONE)
            return pc_fail_nomem(err);
        if (!pc_chrome_add_time(trace, metric, node, kernel->start, kernel->end, err) ||
            !pc_builder_add(dump, PC_CALLS, node, PC_ONE, err))
            return false;
        all->items[all->len++] =
            (activity){track->process, kernel->start, kernel->end, function.role};
    }
    return true;
}

bool pc_chrome_add_devices(const pc_trace *trace, const uint32_t *launchers, pc_error *err) {
    activities all = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < trace->tracks.len; i++)
        if (trace->tracks.items[i].kernels.len)
            ok = add_kernels(trace, &trace->tracks.items[i], launchers, &all, err);
    if (ok && all.len)
        ok = add_facts(trace->dump, &all, err);
    free(all.items);
    return ok;
}
