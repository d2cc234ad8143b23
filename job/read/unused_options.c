#include "job/read/unused_options.h"

#include "base/log.h"
#include "merge/annotations.h"
#include "merge/lookup.h"

static bool has_timeline(const pc_profile *profile) {
    for (size_t row = 0; row < profile->rows.len; row++)
        if (pc_rank_series(&profile->rows.items[row], &profile->dictionary, PC_SERIES_TIMELINE))
            return true;
    return false;
}

static void review_labels(const pc_input_files *sources, const pc_profile *profile) {
    size_t i = 0;
    while (i < sources->len && !sources->items[i].merged)
        i++;
    if (!pc_profile_had_format(profile, "pprof"))
        pc_log_warning("--label has no effect, since no input is a pprof profile");
    else if (i < sources->len)
        pc_log_warning("%s: a merged file has no labels for --label to select by; give the dumps",
                       sources->items[i].path);
}

void pc_diagnose_unused_options(const pc_merge_options *options, const pc_input_files *sources,
                                const pc_profile *profile) {
    if (options->read.labels.len)
        review_labels(sources, profile);
    if (options->read.input_metric && !pc_profile_had_format(profile, "folded") &&
        !pc_profile_had_format(profile, "speedscope"))
        pc_log_note(options->quiet,
                    "--input-metric has no effect, since every input says what its numbers are");
    /* A report that needs the order says by itself that it is missing. */
    if (options->read.timeline && options->outputs.len && !has_timeline(profile))
        pc_log_note(options->quiet,
                    "--timeline has no effect, since no input has its samples in time order");
}
