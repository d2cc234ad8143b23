#include "job/batch_merge.h"

#include "base/clock.h"
#include "base/env/path_pattern.h"
#include "base/log.h"
#include "base/sort.h"
#include "base/text.h"
#include "job/input/probe.h"
#include "job/output/commit.h"
#include "job/output/formats.h"
#include "job/output/split_by_rank.h"
#include "merge/lookup.h"

#include <unistd.h>

static bool check_outputs(const pc_merge_options *options, bool *per_rank, pc_error *err) {
    *per_rank = pc_pattern_has_rank(pc_bytes_of(options->outputs.items[0]));
    for (size_t i = 0; i < options->outputs.len; i++) {
        if (pc_pattern_has_rank(pc_bytes_of(options->outputs.items[i])) != *per_rank)
            return pc_fail(err, PC_ERR_USAGE, "either every output has %%d, or none");
    }
    if (options->append && options->remove && options->outputs.len > 1)
        return pc_fail(err, PC_ERR_USAGE,
                       "--append with --remove takes one output, since two files cannot be "
                       "replaced in one step; append to a .pcprof file and convert that");
    if (options->remove &&
        (options->filters.focus || options->filters.ignore || options->read.labels.len))
        return pc_fail(err, PC_ERR_USAGE,
                       "--remove takes only inputs that are merged whole, and --focus, --ignore "
                       "and --label leave samples out");
    return true;
}

/* Whether the shell, and not profconcat, may have expanded the inputs. */
static bool names_only_files(const pc_merge_options *options, const pc_file_list *listing) {
    for (size_t i = 0; i < options->inputs.len; i++)
        if (options->inputs.items[i][0] == '@')
            return false;
    for (size_t i = 0; i < listing->findings.len; i++)
        if (listing->findings.items[i].is_pattern)
            return false;
    return true;
}

/* Refuses an output that is a dump and is named like the inputs, as after `-o prof.*`. */
static bool check_is_no_dump(const pc_output *output, const pc_file_list *listing, pc_error *err) {
    if (!pc_differ_in_digits_only(output->path, listing->sources.items[0].path))
        return true;
    bool is_dump;
    return pc_probe_is_dump(output->target.text, &is_dump, err) &&
           (!is_dump || pc_fail(err, PC_ERR_USAGE,
                                "%s seems to be one of the dumps; give --force to replace it or "
                                "--append to add to it",
                                output->path));
}

/* As when the command line that started a job is edited into the merge. */
static bool check_is_no_program(const pc_output *output, pc_error *err) {
    const char *path = output->target.text;
    /* Some file systems call every file executable, and an earlier picture is no profile either. */
    bool is_readable = pc_format_is_readable(output->format);
    if (!pc_bytes_ends(pc_bytes_of(path), ".py") && !(is_readable && access(path, X_OK) == 0))
        return true;
    pc_probe_result seen = {0};
    bool ok = pc_probe_file(path, &seen, err) || pc_fail_in(err, "%s", output->path);
    pc_rankset_free(&seen.ranks);
    return ok && (seen.flaw.code != PC_ERR_FOREIGN ||
                  pc_fail(err, PC_ERR_USAGE, "%s seems to be a program; give --force to replace it",
                          output->path));
}

static bool may_be_output(const pc_file_list *listing, const pc_input_file *source,
                          const pc_output *output) {
    const char *name = pc_path_base(source->real);
    return source->directory != PC_NONE &&
           listing->directories.items[source->directory].node == 0 &&
           (strcmp(name, pc_path_base(output->path)) == 0 ||
            strcmp(name, pc_path_base(output->target.text)) == 0 || source->merged);
}

bool pc_job_drop_output(const pc_merge_options *options, pc_file_list *listing,
                        const pc_output *output, pc_error *err) {
    for (size_t i = 0; i < listing->sources.len; i++) {
        pc_input_file *source = &listing->sources.items[i];
        bool is_output = false;
        if (may_be_output(listing, source, output) &&
            !pc_path_leads_to(source->real, &output->target, &is_output, err))
            return false;
        if (!is_output)
            continue;
        bool may_be_dump = !options->append && !options->force &&
                           (!source->caught || (source->numbered && !source->merged));
        if (may_be_dump && !pc_input_file_is_known(source, err))
            return false;
        if (may_be_dump)
            return pc_fail(err, PC_ERR_USAGE,
                           "%s is both an input and the output; --append adds the other "
                           "inputs to it, and --force replaces it without reading it",
                           output->path);
        pc_log_note(options->quiet || options->append, "%s: left out: it is the output",
                    source->path);
        source->path = NULL;
    }
    pc_input_files_sweep(&listing->sources);
    return true;
}

static bool choose_sources(const pc_commit *commit, pc_file_list *listing, bool last_word_is_output,
                           pc_error *err) {
    const pc_merge_options *options = commit->job;
    const pc_output *first = &commit->outputs[0];
    bool is_guarded = !options->force && !options->append && names_only_files(options, listing);
    bool exists = false;
    if (is_guarded && last_word_is_output && !pc_path_exists(first->target.text, &exists, err))
        return false;
    if (exists)
        return pc_fail(err, PC_ERR_USAGE,
                       "%s exists, and may be the last of the dumps; name the output "
                       "with -o, or give --force to replace it or --append to add to it",
                       first->path);
    if (is_guarded && !check_is_no_dump(first, listing, err))
        return false;
    if (last_word_is_output && !options->force && !options->append &&
        !check_is_no_program(first, err))
        return false;
    for (size_t i = 0; i < commit->count; i++)
        if (!pc_job_drop_output(options, listing, &commit->outputs[i], err) ||
            (!options->force &&
             !pc_collect_spare_unfound(listing, commit->outputs[i].target.text, err)))
            return false;
    return !options->append ||
           pc_journal_leave_out(&commit->journal, commit->topology, listing, err);
}

static void summarise(const pc_commit *commit, const pc_merge_result *result, double seconds) {
    const pc_profile *profile = &result->profile;
    size_t ranks = pc_rankset_size(&profile->ranks);
    size_t rows = 0;
    for (size_t i = 0; i < profile->rows.len; i++)
        rows += pc_rank_has_data(&profile->rows.items[i]);
    ranks = PC_MAX(ranks, rows);
    size_t functions = pc_profile_function_count(profile);
    if (!functions)
        pc_log_note(
            commit->job->quiet,
            "the inputs hold no functions, and viewers such as pstats refuse an empty profile");
    pc_buffer names = {0};
    for (size_t i = 0; i < commit->count; i++)
        pc_buffer_printf(&names, "%s%s", i ? ", " : "", commit->outputs[i].file.name);
    pc_log_info(commit->job->quiet, "%s %zu rank%s, %zu file%s, %zu function%s %s %s in %.2f s",
                commit->job->append ? "added" : "merged", ranks, pc_plural(ranks), result->files,
                pc_plural(result->files), functions, pc_plural(functions),
                commit->job->append ? "to" : "into", pc_message_part(&names), seconds);
    pc_buffer_free(&names);
}

static pc_exit merge_all(pc_topology *topology, const pc_merge_options *options,
                         bool last_word_is_output) {
    double started = pc_clock_now();
    pc_commit commit;
    pc_merge_result result = {0};
    pc_error err;
    bool ok = pc_commit_open(&commit, topology, options, 0, &err) &&
              pc_collect_find(topology, options, &result, &err) &&
              choose_sources(&commit, &result.listing, last_word_is_output, &err) &&
              pc_commit_ranks(&commit, &result.taken, &err) &&
              pc_collect_plan(topology, options, &result, &err) &&
              pc_collect_read(topology, options, &result, &err) &&
              pc_commit_finish(&commit, &result, &err);
    pc_exit status = PC_EXIT_OK;
    if (ok) {
        if (options->remove && !options->append && result.incomplete)
            pc_log_warning("add what was left out with --append; --remove alone would replace "
                           "the only copy of the rest");
        summarise(&commit, &result, pc_clock_now() - started);
        status = pc_merge_result_exit(&result);
    } else if (err.code == PC_ERR_EMPTY && pc_commit_finish_earlier(&commit)) {
        pc_log_info(options->quiet, "finished an interrupted run; there is nothing new to add");
        bool has_found_files = result.statuses.list.len || result.listing.left_out.len;
        status = has_found_files ? pc_merge_result_exit(&result) : PC_EXIT_OK;
    } else {
        status = pc_job_fail_late(options, commit.published > 0, &err);
    }
    pc_commit_free(&commit);
    pc_merge_result_free(&result);
    return status;
}

pc_exit pc_batch_merge(pc_topology *topology, pc_merge_options *options, bool last_word_is_output) {
    pc_error err;
    bool per_rank;
    if (!pc_output_prepare_job(options, &err) || !check_outputs(options, &per_rank, &err))
        return pc_job_fail(&err);
    return per_rank ? pc_split_by_rank(topology, options)
                    : merge_all(topology, options, last_word_is_output);
}
