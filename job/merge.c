#include "job/merge.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/pattern.h"
#include "base/sort.h"
#include "base/text.h"
#include "job/delivery.h"
#include "job/outputs.h"
#include "job/peek.h"
#include "job/per_rank.h"
#include "merge/totals.h"

#include <unistd.h>

static bool check_outputs(const pc_job *job, bool *per_rank, pc_error *err) {
    *per_rank = pc_pattern_has_rank(pc_bytes_of(job->outputs.items[0]));
    for (size_t i = 0; i < job->outputs.len; i++) {
        if (pc_pattern_has_rank(pc_bytes_of(job->outputs.items[i])) != *per_rank)
            return pc_fail(err, PC_ERR_USAGE, "either every output has %%d, or none");
    }
    if (job->append && job->remove && job->outputs.len > 1)
        return pc_fail(err, PC_ERR_USAGE,
                       "--append with --remove takes one output, since two files cannot be "
                       "replaced in one step; append to a .pcprof file and convert that");
    if (job->remove && (job->filters.focus || job->filters.ignore || job->read.labels.len))
        return pc_fail(err, PC_ERR_USAGE,
                       "--remove takes only inputs that are merged whole, and --focus, --ignore "
                       "and --label leave samples out");
    return true;
}

/* Whether the shell, and not profconcat, may have expanded the inputs. */
static bool names_only_files(const pc_job *job, const pc_listing *listing) {
    for (size_t i = 0; i < job->inputs.len; i++)
        if (job->inputs.items[i][0] == '@')
            return false;
    for (size_t i = 0; i < listing->findings.len; i++)
        if (listing->findings.items[i].is_pattern)
            return false;
    return true;
}

/* Refuses an output that is a dump and is named like the inputs, as after `-o prof.*`. */
static bool check_is_no_dump(const pc_output *output, const pc_listing *listing, pc_error *err) {
    if (!pc_differ_in_digits_only(output->path, listing->sources.items[0].path))
        return true;
    bool is_dump;
    return pc_peek_is_dump(output->target.text, &is_dump, err) &&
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
    pc_glimpse seen = {0};
    bool ok = pc_peek_file(path, &seen, err) || pc_fail_in(err, "%s", output->path);
    pc_rankset_free(&seen.ranks);
    return ok && (seen.flaw.code != PC_ERR_FOREIGN ||
                  pc_fail(err, PC_ERR_USAGE, "%s seems to be a program; give --force to replace it",
                          output->path));
}

static bool may_be_output(const pc_listing *listing, const pc_source *source,
                          const pc_output *output) {
    const char *name = pc_path_base(source->real);
    return source->directory != PC_NONE &&
           listing->directories.items[source->directory].node == 0 &&
           (strcmp(name, pc_path_base(output->path)) == 0 ||
            strcmp(name, pc_path_base(output->target.text)) == 0 || source->merged);
}

bool pc_job_drop_output(const pc_job *job, pc_listing *listing, const pc_output *output,
                        pc_error *err) {
    for (size_t i = 0; i < listing->sources.len; i++) {
        pc_source *source = &listing->sources.items[i];
        bool is_output = false;
        if (may_be_output(listing, source, output) &&
            !pc_path_leads_to(source->real, &output->target, &is_output, err))
            return false;
        if (!is_output)
            continue;
        bool may_be_dump = !job->append && !job->force &&
                           (!source->caught || (source->numbered && !source->merged));
        if (may_be_dump && !pc_source_is_known(source, err))
            return false;
        if (may_be_dump)
            return pc_fail(err, PC_ERR_USAGE,
                           "%s is both an input and the output; --append adds the other "
                           "inputs to it, and --force replaces it without reading it",
                           output->path);
        pc_log_note(job->quiet || job->append, "%s: left out: it is the output", source->path);
        source->path = NULL;
    }
    pc_sources_sweep(&listing->sources);
    return true;
}

static bool choose_sources(const pc_delivery *delivery, pc_listing *listing,
                           bool last_word_is_output, pc_error *err) {
    const pc_job *job = delivery->job;
    const pc_output *first = &delivery->outputs[0];
    bool is_guarded = !job->force && !job->append && names_only_files(job, listing);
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
    if (last_word_is_output && !job->force && !job->append && !check_is_no_program(first, err))
        return false;
    for (size_t i = 0; i < delivery->count; i++)
        if (!pc_job_drop_output(job, listing, &delivery->outputs[i], err) ||
            (!job->force &&
             !pc_collect_spare_unfound(listing, delivery->outputs[i].target.text, err)))
            return false;
    return !job->append || pc_journal_leave_out(&delivery->journal, delivery->team, listing, err);
}

static void summarise(const pc_delivery *delivery, const pc_collection *collection,
                      double seconds) {
    const pc_profile *profile = &collection->profile;
    size_t ranks = pc_rankset_size(&profile->ranks);
    size_t rows = 0;
    for (size_t i = 0; i < profile->rows.len; i++)
        rows += pc_rank_has_data(&profile->rows.items[i]);
    ranks = PC_MAX(ranks, rows);
    size_t functions = pc_profile_function_count(profile);
    if (!functions)
        pc_log_note(
            delivery->job->quiet,
            "the inputs hold no functions, and viewers such as pstats refuse an empty profile");
    pc_buffer names = {0};
    for (size_t i = 0; i < delivery->count; i++)
        pc_buffer_printf(&names, "%s%s", i ? ", " : "", delivery->outputs[i].file.name);
    pc_log_info(delivery->job->quiet, "%s %zu rank%s, %zu file%s, %zu function%s %s %s in %.2f s",
                delivery->job->append ? "added" : "merged", ranks, pc_plural(ranks),
                collection->files, pc_plural(collection->files), functions, pc_plural(functions),
                delivery->job->append ? "to" : "into", pc_message_part(&names), seconds);
    pc_buffer_free(&names);
}

static pc_exit merge_all(pc_team *team, const pc_job *job, bool last_word_is_output) {
    double started = pc_clock_now();
    pc_delivery delivery;
    pc_collection collection = {0};
    pc_error err;
    bool ok = pc_delivery_open(&delivery, team, job, 0, &err) &&
              pc_collect_find(team, job, &collection, &err) &&
              choose_sources(&delivery, &collection.listing, last_word_is_output, &err) &&
              pc_delivery_ranks(&delivery, &collection.taken, &err) &&
              pc_collect_plan(team, job, &collection, &err) &&
              pc_collect_read(team, job, &collection, &err) &&
              pc_delivery_finish(&delivery, &collection, &err);
    pc_exit status = PC_EXIT_OK;
    if (ok) {
        if (job->remove && !job->append && collection.incomplete)
            pc_log_warning("add what was left out with --append; --remove alone would replace "
                           "the only copy of the rest");
        summarise(&delivery, &collection, pc_clock_now() - started);
        status = pc_collection_exit(&collection);
    } else if (err.code == PC_ERR_EMPTY && pc_delivery_finish_earlier(&delivery)) {
        pc_log_info(job->quiet, "finished an interrupted run; there is nothing new to add");
        bool has_found_files = collection.receipts.list.len || collection.listing.left_out.len;
        status = has_found_files ? pc_collection_exit(&collection) : PC_EXIT_OK;
    } else {
        status = pc_job_fail_late(job, delivery.published > 0, &err);
    }
    pc_delivery_free(&delivery);
    pc_collection_free(&collection);
    return status;
}

pc_exit pc_job_merge(pc_team *team, pc_job *job, bool last_word_is_output) {
    pc_error err;
    bool per_rank;
    if (!pc_output_prepare_job(job, &err) || !check_outputs(job, &per_rank, &err))
        return pc_job_fail(&err);
    return per_rank ? pc_per_rank(team, job) : merge_all(team, job, last_word_is_output);
}
