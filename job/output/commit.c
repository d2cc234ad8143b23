#include "job/output/commit.h"

#include "base/env/launcher.h"
#include "base/env/path_pattern.h"
#include "base/log.h"
#include "base/watchdog.h"
#include "job/input/mark.h"
#include "job/input/remote_stat.h"
#include "job/output/formats.h"

static bool is_locked(const pc_merge_options *options) {
    return options->append || options->remove;
}

static bool name_output(pc_commit *commit, pc_output *output, const char *pattern, uint32_t rank,
                        pc_error *err) {
    pc_buffer path = {0};
    bool ok = pc_pattern_fill(pattern, rank, &path, err) &&
              ((output->path = pc_arena_copy(&commit->arena, pc_buffer_bytes(&path))) ||
               pc_fail_nomem(err));
    pc_buffer_free(&path);
    if (!ok || !(output->format = pc_output_format(commit->job, output->path, err)))
        return false;
    if (!pc_file_is_stream(output->path))
        return pc_path_resolve(output->path, &output->target, err);
    return !is_locked(commit->job) ||
           pc_fail(err, PC_ERR_USAGE, "%s: --append and --remove need a regular file as the output",
                   output->path);
}

static int compare_targets(const void *a, const void *b) {
    return strcmp(((const pc_output *)a)->target.text, ((const pc_output *)b)->target.text);
}

static bool take_lock(pc_output *output, double timeout, pc_error *err) {
    pc_watchdog dog;
    pc_watchdog_start(&dog, timeout, "timed out after %g s: another process holds the lock on %s",
                      timeout, output->path);
    bool ok = pc_lock_take(&output->lock, output->target.text, err);
    pc_watchdog_stop(&dog);
    return ok;
}

bool pc_commit_open(pc_commit *commit, pc_topology *topology, const pc_merge_options *options,
                    uint32_t rank, pc_error *err) {
    *commit = (pc_commit){.topology = topology,
                          .job = options,
                          .outputs = PC_NEW_ARRAY(pc_output, options->outputs.len)};
    if (!commit->outputs)
        return pc_fail_nomem(err);
    pc_output *outputs = commit->outputs;
    for (; commit->count < options->outputs.len; commit->count++) {
        outputs[commit->count].file.fd = -1;
        if (!name_output(commit, &outputs[commit->count], options->outputs.items[commit->count],
                         rank, err))
            return false;
    }
    /* Locks taken in one order cannot deadlock. */
    qsort(outputs, commit->count, sizeof *outputs, compare_targets);
    for (size_t i = 0; i < commit->count; i++) {
        if (i > 0 && outputs[i].target.text[0] &&
            compare_targets(&outputs[i - 1], &outputs[i]) == 0)
            return pc_fail(err, PC_ERR_USAGE, "%s: named twice as an output", outputs[i].path);
        if (is_locked(options) && !take_lock(&outputs[i], topology->timeout, err))
            return false;
    }
    if (is_locked(options) &&
        !pc_journal_open(&commit->journal, outputs[commit->count - 1].target.text, topology,
                         options->quiet, err))
        return false;
    if (commit->journal.resumes && !options->append) {
        pc_log_note(options->quiet,
                    "%s: an earlier --remove did not finish, so this run adds to it",
                    outputs[commit->count - 1].path);
        commit->resumed = *options;
        commit->resumed.append = true;
        commit->job = &commit->resumed;
    }
    for (size_t i = 0; commit->job->append && i < commit->count; i++)
        if (!pc_append_peek(&outputs[i].old, outputs[i].path, err))
            return false;
    return true;
}

void pc_commit_free(pc_commit *commit) {
    for (size_t i = 0; i < commit->count; i++) {
        pc_new_file_discard(&commit->outputs[i].file);
        pc_lock_release(&commit->outputs[i].lock);
        pc_rankset_free(&commit->outputs[i].old.ranks);
    }
    free(commit->outputs);
    pc_journal_free(&commit->journal);
    pc_arena_free(&commit->arena);
}

/* The output whose old content --append adds to: for a picture or a page, which cannot be read
 * again, a sibling. No output is published yet. */
static const pc_output *basis_of(const pc_commit *commit, const pc_output *output) {
    if (pc_format_is_readable(output->format))
        return output;
    const pc_output *basis = output;
    for (size_t i = 0; i < commit->count && !basis->format->read_profile; i++) {
        const pc_output *other = &commit->outputs[i];
        if (other->format->read_profile || (other->format->read && basis == output))
            basis = other;
    }
    return basis;
}

bool pc_commit_ranks(const pc_commit *commit, pc_rankset *taken, pc_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < commit->count; i++) {
        const pc_old_output *old = &basis_of(commit, &commit->outputs[i])->old;
        ok = pc_rankset_unite(taken, &old->ranks) &&
             (taken->len || !old->has_content || pc_rankset_add(taken, 0));
    }
    return ok || pc_fail_nomem(err);
}

static bool write_output(const pc_commit *commit, pc_output *output, const pc_merge_result *result,
                         pc_error *err) {
    const pc_merge_options *options = commit->job;
    const pc_profile *profile = &result->profile;
    const pc_output *basis = basis_of(commit, output);
    pc_profile sum = {0};
    pc_new_file *file = &output->file;
    bool ok = !options->append ||
              (profile = pc_append_to(options, &basis->old, basis->format, profile, &sum, err));
    ok = ok && pc_new_file_open(file, output->path, is_locked(options), err) &&
         pc_output_write_with(options, output->format, output->path, profile,
                              pc_merge_result_closeup(result), &file->out, err) &&
         (pc_buffer_finish(&file->out, err) || pc_fail_in(err, "%s", file->name));
    uint32_t metric;
    if (ok && output->target.text[0] && output->format->read && !output->format->peek)
        ok = pc_output_metric(options, output->format, profile, &metric, err) &&
             (pc_mark_write(file->fd, output->path, profile, metric, err) ||
              pc_fail_in(err, "%s", output->path));
    pc_profile_free(&sum);
    return ok && pc_new_file_close(file, err);
}

static bool add_claim(pc_removal_items *claims, const pc_file_list *listing,
                      const pc_input_file *source, pc_file_id stamp, pc_disposal disposal,
                      const char *own_host) {
    bool is_listed = source->directory < listing->directories.len;
    const char *host = is_listed ? listing->directories.items[source->directory].host : own_host;
    return !stamp.modified ||
           PC_PUSH(*claims, (pc_removal_item){source->real, host, stamp, disposal});
}

static bool list_claims(pc_topology *topology, const pc_merge_result *result, const char *own_host,
                        pc_removal_items *claims, pc_error *err) {
    const pc_file_list *listing = &result->listing;
    pc_file_id *stamps = pc_remote_stat(topology, &listing->directories, &listing->left_out, err);
    if (!stamps)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < result->statuses.list.len; i++) {
        const pc_file_status *file_status = &result->statuses.list.items[i];
        const pc_input_file *source = &listing->sources.items[file_status->index];
        pc_disposal deletion = source->has_origin_file ? PC_DELETE_WITH_ORIGIN : PC_DELETE;
        if (file_status->outcome == PC_SELECTED)
            pc_log_warning("%s: not removed: --ranks takes only a part of it, and would again",
                           source->path);
        ok = file_status->outcome > PC_PARTIAL ||
             add_claim(claims, listing, source, file_status->stamp,
                       file_status->outcome == PC_PARTIAL ? PC_SET_ASIDE : deletion, own_host);
    }
    for (size_t i = 0; ok && i < listing->left_out.len; i++) {
        const pc_input_file *source = &listing->left_out.items[i];
        ok = add_claim(claims, listing, source, stamps[i],
                       source->merged ? PC_PASS_OVER : PC_OLDER_JOB, own_host);
    }
    free(stamps);
    return ok || pc_fail_nomem(err);
}

static void warn_of_lost_ranks(const pc_commit *commit) {
    for (size_t i = 0; i < commit->count; i++)
        if (commit->outputs[i].format->holds & PC_HOLDS_RANKS)
            return;
    if (!pc_pattern_has_rank(pc_bytes_of(commit->job->outputs.items[0])))
        pc_log_warning("--remove discards the only per-rank data, which no output here can hold; a "
                       ".pcprof output would keep the spread across ranks");
}

static bool may_remove(const pc_commit *commit, const pc_profile *profile, pc_error *err) {
    for (size_t i = 0; i < commit->count; i++)
        if (pc_output_has_all_inputs(commit->job, commit->outputs[i].format, profile))
            return true;
    return pc_fail(err, PC_ERR_USAGE,
                   "--remove would lose data: no output can be read again and holds what every "
                   "input measured, as a .pcprof file does");
}

static bool close_journal(pc_journal *journal, pc_topology *topology, bool quiet) {
    pc_error cause;
    bool ok = (!topology || pc_removal(topology, &journal->open, quiet, &cause)) &&
              pc_journal_close(journal, &cause);
    if (!ok)
        pc_log_warning("the next run will finish removing the inputs: %s", cause.text);
    return ok;
}

bool pc_commit_finish_earlier(pc_commit *commit) {
    return commit->journal.resumes && close_journal(&commit->journal, NULL, true);
}

/* Once an output stands, nothing is a failure: a script would try again, and append twice. */
static bool publish(pc_output *output, bool *durable, pc_error *err) {
    if (pc_new_file_publish(&output->file, err))
        return true;
    if (output->file.temporary.text[0])
        return false;
    pc_log_warning("%s is written, but may not survive a power cut: %s", output->path, err->text);
    *durable = false;
    return true;
}

bool pc_commit_finish(pc_commit *commit, const pc_merge_result *result, pc_error *err) {
    const pc_merge_options *options = commit->job;
    pc_journal *journal = &commit->journal;
    char host[PC_HOST_NAME_SIZE];
    pc_removal_items claims = {0};
    bool ok = !options->remove ||
              (may_remove(commit, &result->profile, err) &&
               list_claims(commit->topology, result, pc_host_name(host), &claims, err));
    for (size_t i = 0; ok && i < commit->count; i++)
        ok = write_output(commit, &commit->outputs[i], result, err);
    if (ok && options->remove)
        warn_of_lost_ranks(commit);
    if (ok && (options->remove || journal->exists))
        ok = pc_journal_prepare(journal, commit->outputs[commit->count - 1].file.temporary.text,
                                &claims, !options->append, err);
    bool durable = true;
    while (ok && commit->published < commit->count) {
        ok = publish(&commit->outputs[commit->published], &durable, err);
        commit->published += ok;
    }
    for (size_t i = 0; !ok && i < commit->published; i++)
        pc_log_warning("%s is written, though a later output is not", commit->outputs[i].path);
    if (ok && durable && journal->exists)
        close_journal(journal, options->remove ? commit->topology : NULL, options->quiet);
    free(claims.items);
    return ok;
}
