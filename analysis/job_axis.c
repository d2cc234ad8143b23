#include "analysis/job_axis.h"

#include "merge/annotations.h"
#include "merge/lookup.h"

static void cover_ranks(pc_job_axis *axis, const pc_profile *profile) {
    int64_t last = INT64_MIN;
    axis->first = INT64_MAX;
    for (size_t i = 0; i < profile->rows.len; i++) {
        pc_time_axis own = profile->rows.items[i].axis;
        if (!own.count)
            continue;
        axis->first = PC_MIN(axis->first, own.first >> (axis->level - own.level));
        last = PC_MAX(last, (own.first + own.count - 1) >> (axis->level - own.level));
    }
    axis->count = last < axis->first ? 0 : (size_t)(last - axis->first + 1);
}

/* The times of some formats count from a rank's first sample, whatever the others say. */
static int64_t find_start(const pc_profile *profile) {
    int64_t earliest = INT64_MAX;
    int64_t end = 0;
    for (size_t i = 0; i < profile->rows.len; i++) {
        pc_time_axis own = profile->rows.items[i].axis;
        if (own.count && own.first * pc_interval_width(own.level) < earliest) {
            earliest = own.first * pc_interval_width(own.level);
            end = (own.first + own.count) * pc_interval_width(own.level);
        }
    }
    uint32_t note = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_START);
    pc_value start = note == PC_NONE ? -1 : pc_profile_note_value(profile, note) / PC_NANOSECOND;
    return start >= 0 && start < end ? (int64_t)start : earliest;
}

pc_job_axis pc_job_axis_of(const pc_profile *profile, size_t most) {
    pc_job_axis axis = {0};
    for (size_t i = 0; i < profile->rows.len; i++)
        if (profile->rows.items[i].axis.count)
            axis.level = PC_MAX(axis.level, profile->rows.items[i].axis.level);
    cover_ranks(&axis, profile);
    if (!axis.count)
        return (pc_job_axis){0};
    while (axis.count > PC_MAX(most, 2)) {
        axis.level++;
        cover_ranks(&axis, profile);
    }
    int64_t width = pc_interval_width(axis.level);
    axis.start = find_start(profile);
    axis.width = (double)width / 1e9;
    axis.offset = (double)(axis.first * width - axis.start) / 1e9;
    return axis;
}

static bool note_slice(void *is_found, const pc_slice *slice, pc_error *err) {
    (void)slice;
    (void)err;
    *(bool *)is_found = true;
    return true;
}

bool pc_job_axis_require(const pc_profile *profile, const char *metric, pc_error *err) {
    bool is_found = false;
    pc_scan scan = {PC_SCAN_INTERVALS, PC_NONE, note_slice, &is_found};
    if (!pc_job_axis_of(profile, SIZE_MAX).count)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "the input does not say when its values were measured. The dumps of "
                       "`profconcat run` and `python -m profconcat` do, as do PyTorch's traces, "
                       "the files of most samplers, and a .pcprof file merged from any of them "
                       "without --per-rank top. A "
                       "cProfile dump gets times if the job rewrites it while `profconcat serve` "
                       "watches it");
    bool ok = pc_profile_choose_metric(profile, metric, &scan.metric, err);
    for (size_t i = 0; ok && !is_found && i < profile->rows.len; i++)
        ok = pc_store_scan(&profile->store, &profile->rows.items[i], &scan, err);
    uint32_t chosen = scan.metric;
    pc_scan_free(&scan);
    if (!ok || is_found)
        return ok;
    return pc_fail(err, PC_ERR_UNSUPPORTED,
                   "the metric '%.*s' is known only for the whole run, and not by interval",
                   PC_BYTES_ARGS(pc_metric_name(&profile->dictionary, chosen)));
}
