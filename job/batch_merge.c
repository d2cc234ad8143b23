#include "job/batch_merge.h"

#include "base/clock.h"
#include "base/env/path_pattern.h"
#include "base/text.h"
#include "job/output/formats.h"
#include "job/output/split_by_rank.h"

static bool check_options(const pc_merge_options *options, bool by_rank, pc_error *err) {
    for (size_t i = 0; i < options->outputs.len; i++)
        if (pc_pattern_has_rank(pc_bytes_of(options->outputs.items[i])) != by_rank)
            return pc_fail(err, PC_ERR_USAGE, "either all output names must have %%d, or none");
    if (options->append && options->remove && options->outputs.len > 1)
        return pc_fail(err, PC_ERR_USAGE,
                       "--append with --remove takes one output, since two files cannot be "
                       "replaced in one step; append to a .pcprof file and convert that");
    if (options->remove &&
        (options->filters.focus || options->filters.ignore || options->read.labels.len))
        return pc_fail(err, PC_ERR_USAGE,
                       "--remove cannot be used with --focus, --ignore or --label, since the "
                       "samples that they leave out would be lost");
    return true;
}

static void summarise(const pc_merge_options *options, bool by_rank, pc_merge_outcome *outcome,
                      double seconds) {
    bool adds = outcome->has_added || options->append;
    if (!by_rank && !outcome->functions)
        pc_warn(&outcome->warnings, PC_NOTE,
                "the inputs hold no functions, and viewers such as pstats refuse an empty profile");
    pc_buffer text = {0};
    pc_buffer_printf(&text, "%s %zu rank%s, %zu file%s", adds ? "added" : "merged", outcome->ranks,
                     pc_plural(outcome->ranks), outcome->files, pc_plural(outcome->files));
    if (!by_rank)
        pc_buffer_printf(&text, ", %zu function%s", outcome->functions,
                         pc_plural(outcome->functions));
    for (size_t i = 0; i < options->outputs.len; i++) {
        const char *name = options->outputs.items[i];
        pc_buffer_add_text(&text, i ? ", " : adds ? " to " : " into ");
        if (by_rank || strcmp(name, "-") == 0)
            pc_buffer_add_text(&text, by_rank ? name : "standard output");
        else
            pc_pattern_fill(name, 0, &text, &(pc_error){0});
    }
    pc_buffer_printf(&text, " in %.2f s", seconds);
    if (outcome->not_final.len) {
        pc_buffer_add_text(&text, "; not final: ");
        pc_rankset_describe(&outcome->not_final, &text);
    }
    pc_warn(&outcome->warnings, PC_SUMMARY, "%s", pc_message_part(&text));
    pc_buffer_free(&text);
}

pc_exit pc_batch_merge(pc_topology *topology, pc_merge_options *options, bool last_word_is_output,
                       pc_warnings *warnings, pc_error *err) {
    double started = pc_clock_now();
    bool by_rank = pc_pattern_has_rank(pc_bytes_of(options->outputs.items[0]));
    if (!pc_output_prepare_options(options, err) || !check_options(options, by_rank, err))
        return pc_exit_of(err);
    options->read.stats_only = pc_outputs_need_only_stats(options);
    pc_merge_outcome outcome = {0};
    bool ok = by_rank ? pc_split_by_rank(topology, options, &outcome, err)
                      : pc_merge_group(topology, options,
                                       &(pc_group){.last_word_is_output = last_word_is_output},
                                       &outcome, err);
    if (ok && outcome.has_written)
        summarise(options, by_rank, &outcome, pc_clock_now() - started);
    pc_warnings_add_all(warnings, &outcome.warnings);
    /* A script that took this for a failure would try again, and add to an output twice. */
    bool is_partly_added = outcome.has_written && options->append && !options->remove;
    pc_merge_outcome_free(&outcome);
    if (!ok)
        return is_partly_added ? PC_EXIT_PARTIAL : pc_exit_of(err);
    err->code = PC_OK;
    return warnings->has_loss ? PC_EXIT_PARTIAL : PC_EXIT_OK;
}
