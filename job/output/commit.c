#include "job/output/commit.h"

#include "base/env/path_pattern.h"
#include "base/watchdog.h"
#include "job/input/side_file.h"
#include "job/io_error.h"
#include "job/output/formats.h"
#include "proto/common/merged_marker.h"

#include <stdio.h>

static bool name_output(pc_commit *commit, pc_output *output, const char *pattern, uint32_t rank,
                        pc_error *err) {
    pc_buffer path = {0};
    bool is_filled = pc_pattern_fill(pattern, rank, &path, err);
    output->path = is_filled ? pc_arena_copy(&commit->arena, pc_buffer_bytes(&path)) : NULL;
    pc_buffer_free(&path);
    if (!output->path)
        return is_filled && pc_fail_nomem(err);
    output->format = pc_output_format(commit->options, output->path, err);
    if (!output->format)
        return false;
    if (!pc_file_is_stream(output->path))
        return pc_path_resolve(output->path, &output->target, err);
    return !pc_merge_is_incremental(commit->options) ||
           pc_fail(err, PC_ERR_USAGE, "%s: --append and --remove need a regular file as the output",
                   output->path);
}

static int compare_targets(const void *a, const void *b) {
    return strcmp(((const pc_output *)a)->target.text, ((const pc_output *)b)->target.text);
}

static bool take_lock(pc_output *output, double timeout, pc_error *err) {
    pc_watchdog watchdog;
    pc_watchdog_start(&watchdog, timeout,
                      "timed out after %g s: another process holds the lock on %s", timeout,
                      output->path);
    bool ok = pc_lock_take(&output->lock, output->target.text, err);
    pc_watchdog_stop(&watchdog);
    return ok;
}

static bool probe_outputs(pc_commit *commit, pc_error *err) {
    for (size_t i = 0; i < commit->count && !commit->has_probed; i++) {
        pc_output *output = &commit->outputs[i];
        if (output->target.text[0] &&
            !pc_old_output_probe(&output->old, output->path, output->target.text, &commit->arena,
                                 err))
            return false;
        /* A file that names no ranks is read as rank 0. */
        if (commit->appends && pc_old_output_has_content(&output->old) &&
            !output->old.held.ranks.len && !pc_rankset_add(&output->old.held.ranks, 0))
            return pc_fail_nomem(err);
    }
    commit->has_probed = true;
    return true;
}

bool pc_commit_open(pc_commit *commit, pc_topology *topology, const pc_merge_options *options,
                    uint32_t rank, pc_warnings *warnings, pc_error *err) {
    pc_output *outputs = PC_NEW_ARRAY(pc_output, options->outputs.len);
    *commit = (pc_commit){topology, options, outputs};
    if (!outputs)
        return pc_fail_nomem(err);
    for (size_t i = 0; i < options->outputs.len; i++) {
        outputs[commit->count++].file.fd = -1;
        if (!name_output(commit, &outputs[i], options->outputs.items[i], rank, err))
            return false;
    }
    /* Locks taken in one order cannot deadlock. */
    qsort(outputs, commit->count, sizeof *outputs, compare_targets);
    for (size_t i = 0; i < commit->count; i++) {
        if (i > 0 && outputs[i].target.text[0] &&
            compare_targets(&outputs[i - 1], &outputs[i]) == 0)
            return pc_fail(err, PC_ERR_USAGE, "%s: named twice as an output", outputs[i].path);
        if (pc_merge_is_incremental(options) && !take_lock(&outputs[i], topology->timeout, err))
            return false;
    }
    if (!pc_merge_is_incremental(options))
        return true;
    const pc_output *last = &outputs[commit->count - 1];
    if (!pc_journal_open(&commit->journal, last->target.text, topology, warnings, err))
        return false;
    commit->appends = options->append || commit->journal.resumes;
    if (commit->appends && !options->append)
        pc_warn(warnings, PC_NOTE, "%s: an earlier --remove did not finish, so this run adds to it",
                last->path);
    return probe_outputs(commit, err);
}

static void end_write(pc_commit *commit) {
    for (size_t i = 0; i < commit->count; i++) {
        pc_new_file_discard(&commit->outputs[i].file);
        pc_profile_free(&commit->outputs[i].sum);
    }
}

void pc_commit_free(pc_commit *commit) {
    end_write(commit);
    for (size_t i = 0; i < commit->count; i++) {
        pc_lock_release(&commit->outputs[i].lock);
        pc_provenance_free(&commit->outputs[i].old.held);
    }
    free(commit->outputs);
    pc_journal_free(&commit->journal);
    pc_arena_free(&commit->arena);
}

/* The output that holds most. A picture or a page, which cannot be read again, is drawn from it. */
static const pc_output *main_output(const pc_commit *commit) {
    const pc_output *best = commit->outputs;
    for (size_t i = 1; i < commit->count && !best->format->read_profile; i++) {
        const pc_format *format = commit->outputs[i].format;
        if (format->read_profile || (format->read && !best->format->read))
            best = &commit->outputs[i];
    }
    return best;
}

pc_provenance pc_commit_held(const pc_commit *commit) {
    pc_provenance held = main_output(commit)->old.held;
    held.has_others = false;
    for (size_t i = 0; i < commit->count; i++)
        if (pc_format_is_readable(commit->outputs[i].format) &&
            !pc_provenance_covers(&commit->outputs[i].old.held, &held))
            held.processes.len = 0;
    held.has_others = main_output(commit)->old.held.has_others;
    return held;
}

/* After --remove, or after uploads to a daemon, an output may be the only copy of its data. */
static bool may_be_only_copy(const pc_commit *commit) {
    return (commit->options->remove || commit->is_live) && !commit->options->force;
}

/* Chooses the content of an output that can be read again. */
static bool choose_content(pc_commit *commit, pc_output *output, const pc_commit_content *content,
                           const pc_provenance *fresh, pc_warnings *warnings, pc_error *err) {
    const pc_old_output *old = &output->old;
    if (!pc_old_output_has_content(old) || (!commit->appends && old->file.kind == PC_FILE_FOREIGN))
        return true;
    bool continues = pc_provenance_continues(fresh, content->has_firm_ranks, &old->held);
    if (!commit->appends && !may_be_only_copy(commit)) {
        /* The pattern finds none of the dumps that the output has, so a --remove took them. */
        output->moves_old = continues && content->is_caught && !commit->options->force;
        return true;
    }
    const pc_profile *sum = NULL;
    bool replaces = pc_provenance_covers(fresh, &old->held);
    output->is_kept = !commit->is_live && pc_provenance_covers(&old->held, fresh) &&
                      (commit->appends || !replaces);
    if (commit->appends || continues || replaces || output->is_kept) {
        sum = pc_append_to(commit->options, old, output->format, content->profile,
                           output->is_kept ? NULL : fresh, &output->sum, warnings, err);
        output->is_kept &= sum != NULL;
        if (!sum && (commit->appends || pc_is_transient(err)))
            return false;
    }
    output->content = sum ? sum : content->profile;
    /* The daemon's next sum may have those ranks after all, so it keeps the old file too. */
    output->moves_old =
        (!sum || (commit->is_live && sum == &output->sum)) && old->file.real == output->target.text;
    return true;
}

static bool choose_contents(pc_commit *commit, const pc_commit_content *content,
                            pc_warnings *warnings, pc_error *err) {
    pc_provenance fresh = {0};
    bool ok = pc_provenance_of_profile(&fresh, content->profile) || pc_fail_nomem(err);
    if (ok && (commit->is_live ||
               (content->is_caught && (fresh.processes.len || content->has_firm_ranks))))
        ok = probe_outputs(commit, err);
    commit->has_added = commit->has_changed = false;
    for (size_t i = 0; i < commit->count; i++) {
        pc_output *output = &commit->outputs[i];
        output->content = content->profile;
        output->moves_old = output->is_kept = false;
        if (ok && pc_format_is_readable(output->format))
            ok = choose_content(commit, output, content, &fresh, warnings, err);
        commit->has_added |= output->content != content->profile;
        commit->has_changed |= !output->is_kept && pc_format_is_readable(output->format);
    }
    pc_provenance_free(&fresh);
    const pc_output *basis = main_output(commit);
    for (size_t i = 0; ok && i < commit->count; i++) {
        pc_output *output = &commit->outputs[i];
        if (pc_format_is_readable(output->format))
            continue;
        if (commit->appends && !pc_format_is_readable(basis->format) &&
            pc_old_output_has_content(&output->old))
            return pc_fail(err, PC_ERR_UNSUPPORTED,
                           "%s: cannot append to it; add a .pcprof output, from which this file "
                           "will be drawn again",
                           output->path);
        /* A picture cannot be added to, but may be all that is left of a daemon's uploads. */
        output->moves_old =
            commit->is_live && may_be_only_copy(commit) && !pc_format_is_readable(basis->format) &&
            pc_old_output_has_content(&output->old) && output->old.file.real == output->target.text;
        output->content = basis->content;
        commit->has_changed |= !basis->is_kept;
    }
    return ok;
}

static bool write_aside(const pc_commit *commit, pc_output *output,
                        const pc_commit_content *content, pc_warnings *warnings, pc_error *err) {
    const pc_merge_options *options = commit->options;
    pc_new_file *file = &output->file;
    if (!pc_new_file_open(file, output->path, pc_merge_is_incremental(options), err))
        return false;
    if (!pc_output_write(options, output->format, output->path, output->content, &file->out, err))
        return false;
    if (!content->is_repeat)
        pc_output_describe_losses(options, output->format, output->path, output->content, warnings);
    if (!pc_new_file_close(file, err))
        return false;
    if (!output->moves_old)
        return true;
    uint64_t before;
    uint64_t after;
    if (!pc_file_hash(output->target.text, &before, err) ||
        !pc_file_hash(file->temporary.text, &after, err))
        return false;
    output->moves_old = before != after;
    return true;
}

/* Folded stacks have no room for the marker. */
static bool write_side_file(const pc_commit *commit, const pc_output *output, pc_error *err) {
    uint32_t metric;
    if (!output->target.text[0] || !output->format->read || output->format->peek)
        return true;
    if (!pc_output_metric(commit->options, output->format, output->content, &metric, err))
        return false;
    pc_buffer marker = {0};
    pc_merged_marker_add(&marker, output->content, false);
    pc_add_metric_field(output->content, metric, &marker);
    bool ok = pc_buffer_finish(&marker, err) &&
              pc_side_file_write(&output->file, pc_buffer_bytes(&marker), err);
    pc_buffer_free(&marker);
    return ok || pc_fail_in(err, "%s", output->path);
}

static void report_moved(pc_output *output, const char *aside, pc_warnings *warnings) {
    pc_warn(warnings, PC_WARNING,
            "the old %s may be the only copy of its data, so it is kept as %s", output->path,
            aside);
    output->old.file.real = aside;
}

/* Once an output stands, nothing is a failure: a script would try again, and append twice. */
static bool publish(pc_commit *commit, pc_output *output, bool *durable, pc_warnings *warnings,
                    pc_error *err) {
    const char *target = output->target.text;
    pc_path *aside = &output->aside;
    if (!write_side_file(commit, output, err))
        return false;
    if (output->moves_old && !pc_file_move_aside(target, "old", aside, err))
        return pc_fail_in(err, "%s", output->path);
    bool is_synced = pc_new_file_publish(&output->file, err);
    bool stands = !output->file.temporary.text[0];
    if (output->moves_old && (stands || rename(aside->text, target) != 0)) {
        report_moved(output, aside->text, warnings);
        pc_side_file_copy(target, aside->text);
    }
    if (!stands)
        return false;
    if (output->old.file.real == target)
        output->old.file.id.size = 0; /* it is replaced */
    if (!is_synced)
        pc_warn(warnings, PC_WARNING, "%s is written, but may not survive a power cut: %s",
                output->path, err->text);
    *durable &= is_synced;
    return true;
}

static bool close_journal(pc_journal *journal, pc_topology *topology, pc_warnings *warnings) {
    pc_error cause;
    bool ok = !topology || pc_remove_inputs(topology, &journal->open, warnings, &cause);
    ok = ok && pc_journal_close(journal, &cause);
    if (!ok)
        pc_warn(warnings, PC_WARNING, "the next run will finish removing the inputs: %s",
                cause.text);
    return ok;
}

bool pc_commit_finish_earlier(pc_commit *commit, pc_warnings *warnings) {
    return commit->journal.resumes && close_journal(&commit->journal, NULL, warnings);
}

static bool write_all(pc_commit *commit, const pc_commit_content *content, pc_warnings *warnings,
                      pc_error *err) {
    const pc_merge_options *options = commit->options;
    pc_journal *journal = &commit->journal;
    if (!choose_contents(commit, content, warnings, err))
        return false;
    for (size_t i = 0; i < commit->count; i++)
        if (!write_aside(commit, &commit->outputs[i], content, warnings, err))
            return false;
    const char *last = commit->outputs[commit->count - 1].file.temporary.text;
    if ((options->remove || journal->exists) &&
        !pc_journal_prepare(journal, last, &content->removals, err))
        return false;
    bool durable = true;
    for (; commit->published < commit->count; commit->published++)
        if (!publish(commit, &commit->outputs[commit->published], &durable, warnings, err))
            return false;
    if (durable && journal->exists)
        close_journal(journal, options->remove ? commit->topology : NULL, warnings);
    return true;
}

bool pc_commit_write(pc_commit *commit, const pc_commit_content *content, pc_warnings *warnings,
                     pc_error *err) {
    commit->published = 0;
    bool ok = write_all(commit, content, warnings, err);
    for (size_t i = 0; !ok && i < commit->published; i++)
        pc_warn(warnings, PC_WARNING, "%s is written, though a later output is not",
                commit->outputs[i].path);
    end_write(commit);
    return ok;
}
