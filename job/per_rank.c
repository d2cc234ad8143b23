#include "job/per_rank.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/pattern.h"
#include "base/text.h"
#include "job/assignment.h"
#include "job/delivery.h"
#include "job/ingest.h"
#include "job/review.h"
#include "job/step.h"
#include "job/written.h"
#include "merge/units.h"

#include <errno.h>
#include <inttypes.h>

typedef struct {
    const pc_job *job;
    pc_written written;
} writer;

typedef struct {
    pc_assignment assignment;
    pc_written written;
} writing;

static bool check_output(const pc_job *job, const char *path, pc_error *err) {
    pc_path resolved;
    if (!pc_path_resolve(path, &resolved, err))
        return false;
    if (job->force || job->append)
        return true;
    bool exists;
    bool resumes = false;
    if (!pc_path_exists(resolved.text, &exists, err) ||
        (exists && job->remove && !pc_journal_exists(resolved.text, &resumes, err)))
        return false;
    return !exists || resumes ||
           pc_fail(err, PC_ERR_USAGE,
                   "%s exists; give --force to replace it or --append to add to it", path);
}

/* Looks at one rank's outputs without touching them. */
static bool check_outputs(const pc_job *job, uint32_t rank, pc_error *err) {
    pc_buffer path = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < job->outputs.len; i++) {
        path.len = 0;
        ok = pc_pattern_fill(job->outputs.items[i], rank, &path, err) &&
             check_output(job, pc_buffer_text(&path), err);
    }
    pc_buffer_free(&path);
    return ok;
}

/* The group's files that are not in the output yet, each indexed by its place among them. */
static bool take_new_sources(const pc_delivery *delivery, const pc_source *group, size_t count,
                             pc_sources *sources, pc_ids *indexes, pc_error *err) {
    bool may_be_removed = delivery->job->remove || delivery->journal.resumes;
    for (size_t i = 0; i < count; i++) {
        pc_source source = group[i];
        bool exists = true;
        if (may_be_removed && !pc_path_exists(source.real, &exists, err))
            return false;
        if (!exists || pc_journal_has(&delivery->journal, &source))
            continue;
        source.index = (uint32_t)sources->len;
        if (!PC_PUSH(*indexes, group[i].index) || !PC_PUSH(*sources, source))
            return pc_fail_nomem(err);
    }
    return true;
}

static bool read_and_deliver(pc_delivery *delivery, pc_collection *own, pc_error *err) {
    pc_ingest ingest;
    const pc_sources *sources = &own->listing.sources;
    bool ok = pc_ingest_init(&ingest, delivery->job, err) &&
              pc_ingest_group(&ingest, sources->items, sources->len, err) &&
              pc_receipts_add_all(&own->receipts, &ingest.receipts, err) &&
              pc_profile_sorted_copy(&own->profile, &ingest.profile, err) &&
              pc_profile_check_units(&own->profile, err);
    pc_ingest_free(&ingest);
    return ok && (!own->profile.ranks.len || pc_delivery_finish(delivery, own, err));
}

static bool write_rank(void *member, const pc_source *group, size_t count, pc_error *err) {
    writer *w = member;
    if (pc_source_is_stray(group))
        return pc_receipts_add(&w->written.receipts,
                               (pc_receipt){.index = group->index,
                                            .outcome = PC_FAILED,
                                            .remark = group->refusal.text},
                               err);
    pc_job job = *w->job;
    job.quiet = job.quiet || group[0].group > 0; /* what is true of one output is true of all */
    pc_team alone;
    pc_delivery delivery = {0};
    pc_collection own = {0};
    pc_ids indexes = {0};
    bool ok = pc_team_init_alone(&alone, err) && check_outputs(&job, group[0].rank, err) &&
              pc_delivery_open(&delivery, &alone, &job, group[0].rank, err) &&
              take_new_sources(&delivery, group, count, &own.listing.sources, &indexes, err) &&
              (!indexes.len || read_and_deliver(&delivery, &own, err));
    if (delivery.published)
        pc_written_add_rank(&w->written, group[0].rank);
    if (delivery.published && delivery.published < delivery.count)
        pc_log_warning("rank %" PRIu32 " has only some of its outputs; finish it in a run of its "
                       "own, with --ranks and only the other outputs",
                       group[0].rank);
    if (ok && !own.profile.ranks.len)
        pc_delivery_finish_earlier(&delivery);
    for (size_t i = 0; ok && i < PC_MIN(own.receipts.list.len, indexes.len); i++) {
        own.receipts.list.items[i].index = indexes.items[i];
        ok = pc_receipts_add(&w->written.receipts, own.receipts.list.items[i], err);
    }
    free(indexes.items);
    pc_delivery_free(&delivery);
    pc_collection_free(&own);
    pc_team_free(&alone);
    return ok;
}

static void write_share(writing *all) {
    pc_crew crew = pc_assignment_crew(&all->assignment);
    writer *members = PC_NEW_ARRAY(writer, crew.member_count);
    if (!members) {
        pc_error_set_nomem(&all->written.failure);
        return;
    }
    for (size_t i = 0; i < crew.member_count; i++)
        members[i].job = &all->assignment.job;
    crew.members = members;
    crew.member_size = sizeof *members;
    crew.take = write_rank;
    pc_crew_run(&crew, &all->written.failure);
    for (size_t i = 0; i < crew.member_count; i++) {
        pc_written_add_all(&all->written, &members[i].written);
        pc_written_free(&members[i].written);
    }
    free(members);
}

/* A failure is part of the result, since failing the step would hide what others wrote. */
static bool work(void *state, pc_error *err) {
    (void)err;
    write_share(state);
    return true;
}

static void pack_result(const void *state, pc_buffer *out) {
    pc_written_pack(&((const writing *)state)->written, out);
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    return pc_written_absorb(&((writing *)state)->written, in, err);
}

static pc_step step_of(writing *all, pc_progress *progress) {
    return (pc_step){PC_ORDER_WRITE_RANKS, all,     pc_assignment_pack, work, pack_result,
                     absorb_result,        progress};
}

void pc_per_rank_follow(pc_team *team, pc_unpacker *order) {
    writing all = {0};
    pc_assignment_unpack(&all.assignment, team, order);
    pc_step step = step_of(&all, NULL);
    pc_step_follow(team, &step, order);
    pc_assignment_free_unpacked(&all.assignment);
    pc_written_free(&all.written);
}

static bool find_output(const pc_job *job, const pc_source *source, bool *found, pc_error *err) {
    pc_buffer path = {0};
    bool ok = true;
    *found = false;
    for (size_t i = 0; ok && !*found && i < job->outputs.len; i++) {
        const char *pattern = job->outputs.items[i];
        pc_bytes name = pc_bytes_of(pc_path_base(pattern));
        pc_captures captures = {.rank = pc_pattern_has_rank(name) ? PC_NONE : source->rank};
        pc_path input;
        path.len = 0;
        if (!pc_pattern_match(name, pc_bytes_of(pc_path_base(source->real)), &captures))
            continue;
        if (!pc_pattern_fill(pattern, captures.rank, &path, err))
            ok = err->code != PC_ERR_NOMEM;
        else if (!pc_path_resolve(source->real, &input, err))
            ok = pc_path_is_to_blame(errno);
        else
            ok = pc_path_leads_to(pc_buffer_text(&path), &input, found, err);
    }
    pc_buffer_free(&path);
    return ok;
}

/* An earlier output among the inputs is left out. A dump there would be overwritten unread. */
static bool drop_outputs(const pc_job *job, pc_sources *sources, pc_error *err) {
    for (size_t i = 0; i < sources->len; i++) {
        pc_source *source = &sources->items[i];
        bool is_output;
        if (!find_output(job, source, &is_output, err))
            return false;
        if (!is_output)
            continue;
        if (!pc_source_is_known(source, err))
            return false;
        if (!source->merged && !job->append)
            return pc_fail(err, PC_ERR_USAGE,
                           "%s is both an input and an output; choose other names for the outputs",
                           source->path);
        source->path = NULL;
    }
    pc_sources_sweep(sources);
    return true;
}

static bool check_plan(const pc_job *job, const pc_sources *sources, pc_rankset *ranks,
                       pc_error *err) {
    for (size_t first = 0; first < sources->len; first = pc_sources_group_end(sources, first)) {
        const pc_source *source = &sources->items[first];
        if (pc_source_is_stray(source))
            continue;
        if (source->rank == PC_NONE)
            return pc_fail(err, PC_ERR_UNSUPPORTED,
                           "%s holds many ranks, so it cannot go into one rank's output; "
                           "take one out with --ranks and an output without %%d",
                           source->path);
        if (job->remove && !source->numbered)
            return pc_fail(err, PC_ERR_USAGE,
                           "%s: with --remove, an output with %%d needs %%d in the inputs too, "
                           "since a file's place changes as others go",
                           source->path);
        if (pc_rankset_has(ranks, source->rank))
            return pc_fail(err, PC_ERR_UNSUPPORTED,
                           "%s: rank %" PRIu32 " stands twice, on different nodes or in "
                           "different jobs, and its outputs would overwrite each other",
                           source->path, source->rank);
        if (!check_outputs(job, source->rank, err))
            return false;
        if (!pc_rankset_add(ranks, source->rank))
            return pc_fail_nomem(err);
    }
    return true;
}

/* Under --strict nothing may be written until every file has proved whole. */
static bool prove_whole(pc_team *team, const pc_job *job, pc_collection *collection,
                        pc_error *err) {
    const pc_source *stream = pc_sources_find_stream(&collection->listing.sources);
    if (stream)
        return pc_fail(err, PC_ERR_USAGE,
                       "%s can be read only once, but --strict reads each input twice for an "
                       "output with %%d; save it to a file first",
                       stream->path);
    return pc_collect_read(team, job, collection, err);
}

static bool are_whole(const pc_receipts *receipts) {
    for (size_t i = 0; i < receipts->list.len; i++)
        if (pc_receipt_is_flawed(&receipts->list.items[i]))
            return false;
    return true;
}

static bool write_ranks(pc_team *team, const pc_job *job, pc_collection *collection,
                        pc_written *written, pc_error *err) {
    if (job->strict && !prove_whole(team, job, collection, err))
        return false;
    writing all = {
        .assignment = {.team = team, .job = *job, .sources = collection->listing.sources}};
    pc_step step = step_of(&all, pc_assignment_progress(&all.assignment));
    bool ok = pc_step_run(team, &step, err);
    pc_receipts_free(&collection->receipts);
    collection->receipts = all.written.receipts;
    all.written.receipts = (pc_receipts){0};
    *written = all.written;
    written->may_be_more |= !ok;
    if (written->failure.code)
        *err = written->failure;
    bool is_reviewed = job->strict && are_whole(&collection->receipts);
    if (!ok || written->failure.code) {
        if (!is_reviewed)
            pc_review_files(job, &collection->listing, &collection->receipts,
                            &collection->incomplete);
        return false;
    }
    /* No sum is made, but the review looks there for the ranks that are present. */
    if (!pc_rankset_unite(&collection->profile.ranks, &written->ranks))
        return pc_fail_nomem(err);
    /* With no receipts, all was left over from an interrupted run. */
    return is_reviewed || !collection->receipts.list.len || pc_collect_review(job, collection, err);
}

pc_exit pc_per_rank(pc_team *team, const pc_job *job) {
    double started = pc_clock_now();
    pc_collection collection = {0};
    pc_rankset ranks = {0};
    pc_written written = {0};
    pc_error err;
    bool ok = pc_collect_find(team, job, &collection, &err) &&
              drop_outputs(job, &collection.listing.sources, &err) &&
              pc_collect_plan(team, job, &collection, &err) &&
              check_plan(job, &collection.listing.sources, &ranks, &err) &&
              write_ranks(team, job, &collection, &written, &err);
    size_t count = pc_rankset_size(&ranks);
    if (ok)
        pc_log_info(job->quiet, "merged %zu file%s of %zu rank%s into %s in %.2f s",
                    collection.files, pc_plural(collection.files), count, pc_plural(count),
                    job->outputs.items[0], pc_clock_now() - started);
    bool has_written = written.ranks.len || written.may_be_more;
    pc_exit status =
        ok ? pc_collection_exit(&collection) : pc_job_fail_late(job, has_written, &err);
    if (!ok && has_written)
        pc_written_warn(&written, &ranks, job->only_ranks.len);
    pc_written_free(&written);
    pc_rankset_free(&ranks);
    pc_collection_free(&collection);
    return status;
}
