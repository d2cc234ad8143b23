#include "job/delivery.h"

#include "base/launcher.h"
#include "base/log.h"
#include "base/pattern.h"
#include "base/watchdog.h"
#include "job/mark.h"
#include "job/outputs.h"
#include "job/visit.h"

static bool is_locked(const pc_job *job) {
    return job->append || job->remove;
}

static bool name_output(pc_delivery *delivery, pc_output *output, const char *pattern,
                        uint32_t rank, pc_error *err) {
    pc_buffer path = {0};
    bool ok = pc_pattern_fill(pattern, rank, &path, err) &&
              ((output->path = pc_arena_copy(&delivery->arena, pc_buffer_bytes(&path))) ||
               pc_fail_nomem(err));
    pc_buffer_free(&path);
    if (!ok || !(output->format = pc_output_format(delivery->job, output->path, err)))
        return false;
    if (!pc_file_is_stream(output->path))
        return pc_path_resolve(output->path, &output->target, err);
    return !is_locked(delivery->job) ||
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

bool pc_delivery_open(pc_delivery *delivery, pc_team *team, const pc_job *job, uint32_t rank,
                      pc_error *err) {
    *delivery = (pc_delivery){
        .team = team, .job = job, .outputs = PC_NEW_ARRAY(pc_output, job->outputs.len)};
    if (!delivery->outputs)
        return pc_fail_nomem(err);
    pc_output *outputs = delivery->outputs;
    for (; delivery->count < job->outputs.len; delivery->count++) {
        outputs[delivery->count].file.fd = -1;
        if (!name_output(delivery, &outputs[delivery->count], job->outputs.items[delivery->count],
                         rank, err))
            return false;
    }
    /* Locks taken in one order cannot deadlock. */
    qsort(outputs, delivery->count, sizeof *outputs, compare_targets);
    for (size_t i = 0; i < delivery->count; i++) {
        if (i > 0 && outputs[i].target.text[0] &&
            compare_targets(&outputs[i - 1], &outputs[i]) == 0)
            return pc_fail(err, PC_ERR_USAGE, "%s: named twice as an output", outputs[i].path);
        if (is_locked(job) && !take_lock(&outputs[i], team->timeout, err))
            return false;
    }
    if (is_locked(job) &&
        !pc_journal_open(&delivery->journal, outputs[delivery->count - 1].target.text, team,
                         job->quiet, err))
        return false;
    if (delivery->journal.resumes && !job->append) {
        pc_log_note(job->quiet, "%s: an earlier --remove did not finish, so this run adds to it",
                    outputs[delivery->count - 1].path);
        delivery->resumed = *job;
        delivery->resumed.append = true;
        delivery->job = &delivery->resumed;
    }
    for (size_t i = 0; delivery->job->append && i < delivery->count; i++)
        if (!pc_append_peek(&outputs[i].old, outputs[i].path, err))
            return false;
    return true;
}

void pc_delivery_free(pc_delivery *delivery) {
    for (size_t i = 0; i < delivery->count; i++) {
        pc_new_file_discard(&delivery->outputs[i].file);
        pc_lock_release(&delivery->outputs[i].lock);
        pc_rankset_free(&delivery->outputs[i].old.ranks);
    }
    free(delivery->outputs);
    pc_journal_free(&delivery->journal);
    pc_arena_free(&delivery->arena);
}

/* The output whose old content --append adds to: for a picture or a page, which cannot be read
 * again, a sibling. No output is published yet. */
static const pc_output *basis_of(const pc_delivery *delivery, const pc_output *output) {
    if (pc_format_is_readable(output->format))
        return output;
    const pc_output *basis = output;
    for (size_t i = 0; i < delivery->count && !basis->format->read_profile; i++) {
        const pc_output *other = &delivery->outputs[i];
        if (other->format->read_profile || (other->format->read && basis == output))
            basis = other;
    }
    return basis;
}

bool pc_delivery_ranks(const pc_delivery *delivery, pc_rankset *taken, pc_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < delivery->count; i++) {
        const pc_old_output *old = &basis_of(delivery, &delivery->outputs[i])->old;
        ok = pc_rankset_unite(taken, &old->ranks) &&
             (taken->len || !old->has_content || pc_rankset_add(taken, 0));
    }
    return ok || pc_fail_nomem(err);
}

static bool write_output(const pc_delivery *delivery, pc_output *output,
                         const pc_collection *collection, pc_error *err) {
    const pc_job *job = delivery->job;
    const pc_profile *profile = &collection->profile;
    const pc_output *basis = basis_of(delivery, output);
    pc_profile sum = {0};
    pc_new_file *file = &output->file;
    bool ok = !job->append ||
              (profile = pc_append_to(job, &basis->old, basis->format, profile, &sum, err));
    ok = ok && pc_new_file_open(file, output->path, is_locked(job), err) &&
         pc_output_write_with(job, output->format, output->path, profile,
                              pc_collection_closeup(collection), &file->out, err) &&
         (pc_buffer_finish(&file->out, err) || pc_fail_in(err, "%s", file->name));
    uint32_t metric;
    if (ok && output->target.text[0] && output->format->read && !output->format->peek)
        ok = pc_output_metric(job, output->format, profile, &metric, err) &&
             (pc_mark_write(file->fd, output->path, profile, metric, err) ||
              pc_fail_in(err, "%s", output->path));
    pc_profile_free(&sum);
    return ok && pc_new_file_close(file, err);
}

static bool add_claim(pc_claims *claims, const pc_listing *listing, const pc_source *source,
                      pc_stamp stamp, pc_disposal disposal, const char *own_host) {
    bool is_listed = source->directory < listing->directories.len;
    const char *host = is_listed ? listing->directories.items[source->directory].host : own_host;
    return !stamp.modified || PC_PUSH(*claims, (pc_claim){source->real, host, stamp, disposal});
}

static bool list_claims(pc_team *team, const pc_collection *collection, const char *own_host,
                        pc_claims *claims, pc_error *err) {
    const pc_listing *listing = &collection->listing;
    pc_stamp *stamps = pc_visit_stamp(team, &listing->directories, &listing->left_out, err);
    if (!stamps)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < collection->receipts.list.len; i++) {
        const pc_receipt *receipt = &collection->receipts.list.items[i];
        const pc_source *source = &listing->sources.items[receipt->index];
        pc_disposal deletion = source->has_origin_file ? PC_DELETE_WITH_ORIGIN : PC_DELETE;
        if (receipt->outcome == PC_SELECTED)
            pc_log_warning("%s: not removed: --ranks takes only a part of it, and would again",
                           source->path);
        ok = receipt->outcome > PC_PARTIAL ||
             add_claim(claims, listing, source, receipt->stamp,
                       receipt->outcome == PC_PARTIAL ? PC_SET_ASIDE : deletion, own_host);
    }
    for (size_t i = 0; ok && i < listing->left_out.len; i++) {
        const pc_source *source = &listing->left_out.items[i];
        ok = add_claim(claims, listing, source, stamps[i],
                       source->merged ? PC_PASS_OVER : PC_OLDER_JOB, own_host);
    }
    free(stamps);
    return ok || pc_fail_nomem(err);
}

static void warn_of_lost_ranks(const pc_delivery *delivery) {
    for (size_t i = 0; i < delivery->count; i++)
        if (delivery->outputs[i].format->holds & PC_HOLDS_RANKS)
            return;
    if (!pc_pattern_has_rank(pc_bytes_of(delivery->job->outputs.items[0])))
        pc_log_warning("--remove discards the only per-rank data, which no output here can hold; a "
                       ".pcprof output would keep the spread across ranks");
}

static bool may_remove(const pc_delivery *delivery, const pc_profile *profile, pc_error *err) {
    for (size_t i = 0; i < delivery->count; i++)
        if (pc_output_has_all_inputs(delivery->job, delivery->outputs[i].format, profile))
            return true;
    return pc_fail(err, PC_ERR_USAGE,
                   "--remove would lose data: no output can be read again and holds what every "
                   "input measured, as a .pcprof file does");
}

static bool close_journal(pc_journal *journal, pc_team *team, bool quiet) {
    pc_error cause;
    bool ok = (!team || pc_removal(team, &journal->open, quiet, &cause)) &&
              pc_journal_close(journal, &cause);
    if (!ok)
        pc_log_warning("the next run will finish removing the inputs: %s", cause.text);
    return ok;
}

bool pc_delivery_finish_earlier(pc_delivery *delivery) {
    return delivery->journal.resumes && close_journal(&delivery->journal, NULL, true);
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

bool pc_delivery_finish(pc_delivery *delivery, const pc_collection *collection, pc_error *err) {
    const pc_job *job = delivery->job;
    pc_journal *journal = &delivery->journal;
    char host[PC_HOST_NAME_SIZE];
    pc_claims claims = {0};
    bool ok =
        !job->remove || (may_remove(delivery, &collection->profile, err) &&
                         list_claims(delivery->team, collection, pc_host_name(host), &claims, err));
    for (size_t i = 0; ok && i < delivery->count; i++)
        ok = write_output(delivery, &delivery->outputs[i], collection, err);
    if (ok && job->remove)
        warn_of_lost_ranks(delivery);
    if (ok && (job->remove || journal->exists))
        ok = pc_journal_prepare(journal, delivery->outputs[delivery->count - 1].file.temporary.text,
                                &claims, !job->append, err);
    bool durable = true;
    while (ok && delivery->published < delivery->count) {
        ok = publish(&delivery->outputs[delivery->published], &durable, err);
        delivery->published += ok;
    }
    for (size_t i = 0; !ok && i < delivery->published; i++)
        pc_log_warning("%s is written, though a later output is not", delivery->outputs[i].path);
    if (ok && durable && journal->exists)
        close_journal(journal, job->remove ? delivery->team : NULL, job->quiet);
    free(claims.items);
    return ok;
}
