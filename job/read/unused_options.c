/* Finds the options that had no effect on the inputs at hand. */
#include "job/read/diagnostics.h"

#include "merge/annotations.h"
#include "merge/lookup.h"

static bool has_timeline(const pc_profile *profile) {
    for (size_t row = 0; row < profile->rows.len; row++)
        if (pc_rank_series(&profile->rows.items[row], &profile->dictionary, PC_SERIES_TIMELINE))
            return true;
    return false;
}

static void review_labels(const pc_resolution *resolution, const pc_profile *profile,
                          pc_warnings *warnings) {
    if (!pc_profile_had_format(profile, "pprof")) {
        pc_warn(warnings, PC_WARNING, "--label has no effect, since no input is a pprof profile");
        return;
    }
    for (size_t i = 0; i < resolution->sources->len; i++) {
        const pc_input_file *source = &resolution->sources->items[i];
        if (resolution->listing->files.items[source->index].is_merged) {
            pc_warn(warnings, PC_WARNING,
                    "%s: a merged file has no labels for --label to select by; give the dumps",
                    source->path);
            return;
        }
    }
}

void pc_diagnose_unused_options(const pc_merge_options *options, const pc_resolution *resolution,
                                const pc_profile *profile, pc_warnings *warnings) {
    if (options->read.labels.len)
        review_labels(resolution, profile, warnings);
    if (options->read.input_metric && !pc_profile_had_format(profile, "folded") &&
        !pc_profile_had_format(profile, "speedscope"))
        pc_warn(warnings, PC_NOTE,
                "--input-metric has no effect, since every input says what its numbers are");
    /* A report that needs the order says by itself that it is missing. */
    if (options->read.timeline && options->outputs.len && !has_timeline(profile))
        pc_warn(warnings, PC_NOTE,
                "--timeline has no effect, since no input has its samples in time order");
}
