#include "job/merge_group.h"

#include "job/input/probe.h"
#include "job/io_error.h"
#include "job/output/overlap.h"
#include "job/output/plan_removals.h"
#include "merge/lookup.h"

#include <inttypes.h>

void pc_merge_outcome_free(pc_merge_outcome *outcome) {
    pc_warnings_free(&outcome->warnings);
    pc_rankset_free(&outcome->not_final);
}

static bool find_inputs(const pc_commit *commit, bool last_word_is_output, pc_merge_result *result,
                        pc_error *err) {
    const pc_merge_options *options = commit->options;
    const pc_output *first = &commit->outputs[0];
    if (!pc_pipeline_find(commit->topology, options, result, err))
        return false;
    if (!commit->appends &&
        !pc_check_output_is_meant(&result->listing, options, first->path,
                                  pc_format_is_readable(first->format), last_word_is_output, err))
        return false;
    pc_replaceable allowed = commit->appends || options->force ? PC_REPLACE_ANY : PC_REPLACE_MERGE;
    for (size_t i = 0; i < commit->count; i++)
        if (!pc_mark_output(&result->listing, commit->outputs[i].path, allowed, err))
            return false;
    return true;
}

/* They are probed again, since another run may have changed them before the outputs were locked. */
static bool take_files(const pc_commit *commit, const pc_group *group, pc_file_list *listing,
                       pc_error *err) {
    const pc_merge_options *options = commit->options;
    for (size_t i = 0; i < group->count; i++) {
        const pc_input_file *source = &group->files[i];
        bool exists = true;
        if ((options->remove || commit->journal.resumes) &&
            !pc_path_exists(source->real, &exists, err))
            return false;
        pc_candidate file = pc_candidate_at(source->path);
        file.real = source->real;
        file.rank = source->rank;
        file.host = source->host;
        file.job = source->job;
        file.kind = source->is_stream ? PC_FILE_STREAM : PC_FILE_PROFILE;
        if (exists && !pc_probe(&file, options->remove, &listing->arena, err))
            return false;
        file.is_copy = source->is_copy;
        file.found_by = options->remove && !file.is_merged ? PC_CAUGHT : PC_NAMED;
        if (exists && !PC_PUSH(listing->files, file))
            return pc_fail_nomem(err);
    }
    pc_file_list_finish(listing, 1);
    return true;
}

static bool has_firm_ranks(const pc_merge_result *result) {
    for (size_t i = 0; i < result->sources.len; i++)
        if (!pc_decision_is_firm(&result->decisions[result->sources.items[i].index]))
            return false;
    return true;
}

/* The ranks that stay in the output are not missing. */
static bool note_kept_ranks(const pc_commit *commit, const pc_provenance *held,
                            pc_merge_result *result) {
    pc_provenance used = {0};
    bool ok = !held->ranks.len ||
              pc_resolved_provenance(&result->listing.files, result->decisions, &used);
    bool keeps = commit->appends || pc_provenance_covers(held, &used) ||
                 pc_provenance_continues(&used, has_firm_ranks(result), held);
    pc_provenance_free(&used);
    return ok && (!keeps || pc_rankset_unite(&result->taken, &held->ranks));
}

static bool write_outputs(pc_commit *commit, const pc_group *group, pc_merge_result *result,
                          pc_error *err) {
    const pc_merge_options *options = commit->options;
    pc_commit_content content = {&result->profile, has_firm_ranks(result),
                                 !options->only_ranks.len};
    content.is_repeat = group->files && group->files->group > 0;
    for (size_t i = 0; i < result->sources.len; i++)
        content.is_caught &=
            result->listing.files.items[result->sources.items[i].index].found_by != PC_NAMED;
    if (!pc_merge_is_incremental(options) && !group->files)
        pc_merge_result_forget_files(result);
    bool ok = !options->remove || pc_plan_removals(commit, result, &content.removals, err);
    ok = ok && pc_commit_write(commit, &content, &result->warnings, err);
    free(content.removals.items);
    return ok;
}

static bool merge(pc_commit *commit, const pc_group *group, pc_merge_result *result,
                  pc_error *err) {
    const pc_merge_options *options = commit->options;
    if (group->files ? !take_files(commit, group, &result->listing, err)
                     : !find_inputs(commit, group->last_word_is_output, result, err))
        return false;
    commit->appends |= pc_journal_mark(&commit->journal, &result->listing.files);
    pc_policy policy = pc_policy_of(options);
    policy.adds_to_output = commit->appends;
    policy.has_more_to_do = options->remove || commit->count > 1;
    const pc_provenance held = pc_commit_held(commit);
    if (commit->appends || (options->remove && !options->force))
        policy.output = &held;
    if (!pc_pipeline_resolve(commit->topology, options, &policy, result, err))
        return false;
    if (policy.output && !note_kept_ranks(commit, &held, result))
        return pc_fail_nomem(err);
    return pc_pipeline_read(commit->topology, options, result, err) &&
           write_outputs(commit, group, result, err);
}

static void count(const pc_merge_result *result, pc_merge_outcome *outcome) {
    const pc_profile *profile = &result->profile;
    size_t rows = 0;
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        rows += pc_rank_has_data(row);
        if (pc_rank_finality(row, &profile->dictionary) == 0 &&
            !pc_rankset_add(&outcome->not_final, row->number))
            outcome->warnings.lines.failure = ENOMEM;
    }
    outcome->files = result->files;
    outcome->ranks = PC_MAX(pc_rankset_size(&profile->ranks), rows);
    outcome->functions = pc_profile_function_count(profile);
}

static bool is_done(pc_commit *commit, const pc_group *group, pc_merge_result *result) {
    bool has_finished = pc_commit_finish_earlier(commit, &result->warnings);
    /* The plan had files for this rank, so a run that held the lock before has dealt with them. */
    bool was_taken = group->files && !result->sources.len;
    if (!has_finished && !was_taken && !pc_merge_result_has_nothing_new(result))
        return false;
    if (!result->listing.files.len) /* the interrupted run has removed them all */
        result->warnings.has_loss = false;
    if (has_finished && !group->files)
        pc_warn(&result->warnings, PC_NOTE, "finished an interrupted run");
    return !(commit->options->strict && result->warnings.has_loss);
}

bool pc_merge_group(pc_topology *topology, const pc_merge_options *options, const pc_group *group,
                    pc_merge_outcome *outcome, pc_error *err) {
    uint32_t rank = group->files ? group->files->rank : 0;
    pc_commit commit;
    pc_merge_result result = {0};
    bool ok = pc_commit_open(&commit, topology, options, rank, &result.warnings, err) &&
              merge(&commit, group, &result, err);
    outcome->was_done = ok && !commit.has_changed;
    if (ok)
        count(&result, outcome);
    else if (err->code == PC_ERR_EMPTY)
        ok = outcome->was_done = is_done(&commit, group, &result);
    if (outcome->was_done && !group->files)
        pc_warn(&result.warnings, PC_SUMMARY, "there is nothing new to add");
    if (group->files && commit.published && commit.published < commit.count)
        pc_warn(&result.warnings, PC_WARNING,
                "rank %" PRIu32 " has only some of its outputs; finish it in a run of its own, "
                "with --ranks and only the other outputs",
                rank);
    outcome->has_added = commit.has_added;
    outcome->has_written = commit.published > 0 && !outcome->was_done;
    pc_warnings_add_all(&outcome->warnings, &result.warnings);
    pc_commit_free(&commit);
    pc_merge_result_free(&result);
    return ok;
}
