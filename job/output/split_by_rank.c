#include "job/output/split_by_rank.h"

#include "base/clock.h"
#include "base/env/path_pattern.h"
#include "base/log.h"
#include "base/text.h"
#include "job/output/commit.h"
#include "job/output/split_status.h"
#include "job/read/diagnostics.h"
#include "job/read/ingest.h"
#include "job/rpc/collective.h"
#include "job/rpc/work_item.h"
#include "merge/unit_check.h"

#include <errno.h>
#include <inttypes.h>

typedef struct {
    const pc_merge_options *job;
    pc_split_status written;
} writer;

typedef struct {
    pc_work_item assignment;
    pc_split_status written;
} writing;

static bool check_output(const pc_merge_options *options, const char *path, pc_error *err) {
    pc_path resolved;
    if (!pc_path_resolve(path, &resolved, err))
        return false;
    if (options->force || options->append)
        return true;
    bool exists;
    bool resumes = false;
    if (!pc_path_exists(resolved.text, &exists, err) ||
        (exists && options->remove && !pc_journal_exists(resolved.text, &resumes, err)))
        return false;
    return !exists || resumes ||
           pc_fail(err, PC_ERR_USAGE,
                   "%s exists; give --force to replace it or --append to add to it", path);
}

/* Looks at one rank's outputs without touching them. */
static bool check_outputs(const pc_merge_options *options, uint32_t rank, pc_error *err) {
    pc_buffer path = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < options->outputs.len; i++) {
        path.len = 0;
        ok = pc_pattern_fill(options->outputs.items[i], rank, &path, err) &&
             check_output(options, pc_buffer_text(&path), err);
    }
    pc_buffer_free(&path);
    return ok;
}

/* The group's files that are not in the output yet, each indexed by its place among them. */
static bool take_new_sources(const pc_commit *commit, const pc_input_file *group, size_t count,
                             pc_input_files *sources, pc_ids *indexes, pc_error *err) {
    bool may_be_removed = commit->job->remove || commit->journal.resumes;
    for (size_t i = 0; i < count; i++) {
        pc_input_file source = group[i];
        bool exists = true;
        if (may_be_removed && !pc_path_exists(source.real, &exists, err))
            return false;
        if (!exists || pc_journal_has(&commit->journal, &source))
            continue;
        source.index = (uint32_t)sources->len;
        if (!PC_PUSH(*indexes, group[i].index) || !PC_PUSH(*sources, source))
            return pc_fail_nomem(err);
    }
    return true;
}

static bool read_and_deliver(pc_commit *commit, pc_merge_result *own, pc_error *err) {
    pc_ingest ingest;
    const pc_input_files *sources = &own->listing.sources;
    bool ok = pc_ingest_init(&ingest, commit->job, err) &&
              pc_ingest_group(&ingest, sources->items, sources->len, err) &&
              pc_file_statuses_add_all(&own->statuses, &ingest.statuses, err) &&
              pc_profile_canonical_copy(&own->profile, &ingest.profile, err) &&
              pc_profile_check_units(&own->profile, err);
    pc_ingest_free(&ingest);
    return ok && (!own->profile.ranks.len || pc_commit_finish(commit, own, err));
}

static bool write_rank(void *member, const pc_input_file *group, size_t count, pc_error *err) {
    writer *w = member;
    if (pc_input_file_is_stray(group))
        return pc_file_statuses_add(&w->written.statuses,
                                    (pc_file_status){.index = group->index,
                                                     .outcome = PC_FAILED,
                                                     .remark = group->refusal.text},
                                    err);
    pc_merge_options options = *w->job;
    options.quiet =
        options.quiet || group[0].group > 0; /* what is true of one output is true of all */
    pc_topology alone;
    pc_commit commit = {0};
    pc_merge_result own = {0};
    pc_ids indexes = {0};
    bool ok = pc_topology_init_alone(&alone, err) && check_outputs(&options, group[0].rank, err) &&
              pc_commit_open(&commit, &alone, &options, group[0].rank, err) &&
              take_new_sources(&commit, group, count, &own.listing.sources, &indexes, err) &&
              (!indexes.len || read_and_deliver(&commit, &own, err));
    if (commit.published)
        pc_split_status_add_rank(&w->written, group[0].rank);
    if (commit.published && commit.published < commit.count)
        pc_log_warning("rank %" PRIu32 " has only some of its outputs; finish it in a run of its "
                       "own, with --ranks and only the other outputs",
                       group[0].rank);
    if (ok && !own.profile.ranks.len)
        pc_commit_finish_earlier(&commit);
    for (size_t i = 0; ok && i < PC_MIN(own.statuses.list.len, indexes.len); i++) {
        own.statuses.list.items[i].index = indexes.items[i];
        ok = pc_file_statuses_add(&w->written.statuses, own.statuses.list.items[i], err);
    }
    free(indexes.items);
    pc_commit_free(&commit);
    pc_merge_result_free(&own);
    pc_topology_free(&alone);
    return ok;
}

static void write_share(writing *all) {
    pc_reader_threads readers = pc_work_item_readers(&all->assignment);
    writer *members = PC_NEW_ARRAY(writer, readers.member_count);
    if (!members) {
        pc_error_set_nomem(&all->written.failure);
        return;
    }
    for (size_t i = 0; i < readers.member_count; i++)
        members[i].job = &all->assignment.job;
    readers.members = members;
    readers.member_size = sizeof *members;
    readers.take = write_rank;
    pc_reader_threads_run(&readers, &all->written.failure);
    for (size_t i = 0; i < readers.member_count; i++) {
        pc_split_status_add_all(&all->written, &members[i].written);
        pc_split_status_free(&members[i].written);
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
    pc_split_status_pack(&((const writing *)state)->written, out);
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    return pc_split_status_absorb(&((writing *)state)->written, in, err);
}

static pc_collective step_of(writing *all, pc_progress *progress) {
    return (pc_collective){PC_RPC_WRITE_RANKS, all,           pc_work_item_pack, work,
                           pack_result,        absorb_result, progress};
}

void pc_split_by_rank_follow(pc_topology *topology, pc_unpacker *order) {
    writing all = {0};
    pc_work_item_unpack(&all.assignment, topology, order);
    pc_collective step = step_of(&all, NULL);
    pc_collective_follow(topology, &step, order);
    pc_work_item_free_unpacked(&all.assignment);
    pc_split_status_free(&all.written);
}

static bool find_output(const pc_merge_options *options, const pc_input_file *source, bool *found,
                        pc_error *err) {
    pc_buffer path = {0};
    bool ok = true;
    *found = false;
    for (size_t i = 0; ok && !*found && i < options->outputs.len; i++) {
        const char *pattern = options->outputs.items[i];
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
static bool drop_outputs(const pc_merge_options *options, pc_input_files *sources, pc_error *err) {
    for (size_t i = 0; i < sources->len; i++) {
        pc_input_file *source = &sources->items[i];
        bool is_output;
        if (!find_output(options, source, &is_output, err))
            return false;
        if (!is_output)
            continue;
        if (!pc_input_file_is_known(source, err))
            return false;
        if (!source->merged && !options->append)
            return pc_fail(err, PC_ERR_USAGE,
                           "%s is both an input and an output; choose other names for the outputs",
                           source->path);
        source->path = NULL;
    }
    pc_input_files_sweep(sources);
    return true;
}

static bool check_plan(const pc_merge_options *options, const pc_input_files *sources,
                       pc_rankset *ranks, pc_error *err) {
    for (size_t first = 0; first < sources->len; first = pc_input_files_group_end(sources, first)) {
        const pc_input_file *source = &sources->items[first];
        if (pc_input_file_is_stray(source))
            continue;
        if (source->rank == PC_NONE)
            return pc_fail(err, PC_ERR_UNSUPPORTED,
                           "%s holds many ranks, so it cannot go into one rank's output; "
                           "take one out with --ranks and an output without %%d",
                           source->path);
        if (options->remove && !source->numbered)
            return pc_fail(err, PC_ERR_USAGE,
                           "%s: with --remove, an output with %%d needs %%d in the inputs too, "
                           "since a file's place changes as others go",
                           source->path);
        if (pc_rankset_has(ranks, source->rank))
            return pc_fail(err, PC_ERR_UNSUPPORTED,
                           "%s: rank %" PRIu32 " stands twice, on different nodes or in "
                           "different jobs, and its outputs would overwrite each other",
                           source->path, source->rank);
        if (!check_outputs(options, source->rank, err))
            return false;
        if (!pc_rankset_add(ranks, source->rank))
            return pc_fail_nomem(err);
    }
    return true;
}

/* Under --strict nothing may be written until every file has proved whole. */
static bool prove_whole(pc_topology *topology, const pc_merge_options *options,
                        pc_merge_result *result, pc_error *err) {
    const pc_input_file *stream = pc_input_files_find_stream(&result->listing.sources);
    if (stream)
        return pc_fail(err, PC_ERR_USAGE,
                       "%s can be read only once, but --strict reads each input twice for an "
                       "output with %%d; save it to a file first",
                       stream->path);
    return pc_collect_read(topology, options, result, err);
}

static bool are_whole(const pc_file_statuses *statuses) {
    for (size_t i = 0; i < statuses->list.len; i++)
        if (pc_file_status_is_flawed(&statuses->list.items[i]))
            return false;
    return true;
}

static bool write_ranks(pc_topology *topology, const pc_merge_options *options,
                        pc_merge_result *result, pc_split_status *written, pc_error *err) {
    if (options->strict && !prove_whole(topology, options, result, err))
        return false;
    writing all = {
        .assignment = {.topology = topology, .job = *options, .sources = result->listing.sources}};
    pc_collective step = step_of(&all, pc_work_item_progress(&all.assignment));
    bool ok = pc_collective_run(topology, &step, err);
    pc_file_statuses_free(&result->statuses);
    result->statuses = all.written.statuses;
    all.written.statuses = (pc_file_statuses){0};
    *written = all.written;
    written->may_be_more |= !ok;
    if (written->failure.code)
        *err = written->failure;
    bool is_reviewed = options->strict && are_whole(&result->statuses);
    if (!ok || written->failure.code) {
        if (!is_reviewed)
            pc_diagnose_files(options, &result->listing, &result->statuses, &result->incomplete);
        return false;
    }
    /* No sum is made, but the review looks there for the ranks that are present. */
    if (!pc_rankset_unite(&result->profile.ranks, &written->ranks))
        return pc_fail_nomem(err);
    /* With no receipts, all was left over from an interrupted run. */
    return is_reviewed || !result->statuses.list.len || pc_collect_review(options, result, err);
}

pc_exit pc_split_by_rank(pc_topology *topology, const pc_merge_options *options) {
    double started = pc_clock_now();
    pc_merge_result result = {0};
    pc_rankset ranks = {0};
    pc_split_status written = {0};
    pc_error err;
    bool ok = pc_collect_find(topology, options, &result, &err) &&
              drop_outputs(options, &result.listing.sources, &err) &&
              pc_collect_plan(topology, options, &result, &err) &&
              check_plan(options, &result.listing.sources, &ranks, &err) &&
              write_ranks(topology, options, &result, &written, &err);
    size_t count = pc_rankset_size(&ranks);
    if (ok)
        pc_log_info(options->quiet, "merged %zu file%s of %zu rank%s into %s in %.2f s",
                    result.files, pc_plural(result.files), count, pc_plural(count),
                    options->outputs.items[0], pc_clock_now() - started);
    bool has_written = written.ranks.len || written.may_be_more;
    pc_exit status =
        ok ? pc_merge_result_exit(&result) : pc_job_fail_late(options, has_written, &err);
    if (!ok && has_written)
        pc_split_status_warn(&written, &ranks, options->only_ranks.len);
    pc_split_status_free(&written);
    pc_rankset_free(&ranks);
    pc_merge_result_free(&result);
    return status;
}
