#include "job/pipeline.h"

#include "base/malloc_tuning.h"
#include "job/input/assign.h"
#include "job/input/discover.h"
#include "job/input/explain.h"
#include "job/io_error.h"
#include "job/output/overlap.h"
#include "job/read/diagnostics.h"
#include "job/read/parallel_read.h"
#include "merge/unit_check.h"

enum { SMALL_JOB = 256 }; /* ranks */

static void free_files(pc_merge_result *result) {
    pc_file_list_free(&result->listing);
    free(result->decisions);
    free(result->sources.items);
    pc_file_statuses_free(&result->statuses);
    result->decisions = NULL;
    result->sources = (pc_input_files){0};
}

void pc_merge_result_forget_files(pc_merge_result *result) {
    enum { MANY_FILES = 10000 }; /* with fewer, giving pages back costs more than it saves */
    bool are_many = result->listing.files.len >= MANY_FILES;
    free_files(result);
    if (are_many)
        pc_malloc_release();
}

void pc_merge_result_free(pc_merge_result *result) {
    free_files(result);
    pc_rankset_free(&result->taken);
    pc_profile_free(&result->profile);
    pc_warnings_free(&result->warnings);
}

bool pc_pipeline_find(pc_topology *topology, const pc_merge_options *options,
                      pc_merge_result *result, pc_error *err) {
    const pc_file_list *listing = &result->listing;
    bool ok = pc_discover(topology, options, &result->listing, &result->warnings, err);
    pc_diagnose_nodes(topology, options, listing, &result->warnings); /* also if none was found */
    for (size_t i = 0; i < listing->patterns.len && pc_merge_is_incremental(options); i++)
        if (listing->patterns.items[i].is_transient)
            return pc_fail(err, PC_ERR_IO, "cannot search %s", listing->patterns.items[i].problem);
    return ok;
}

pc_policy pc_policy_of(const pc_merge_options *options) {
    return (pc_policy){options->only_job, options->only_ranks, options->remove};
}

static bool fail_without_input(const pc_merge_options *options, const pc_merge_result *result,
                               pc_error *err) {
    const char *cause = "";
    for (size_t i = 0; i < result->listing.files.len; i++) {
        pc_decision_kind kind = result->decisions[i].kind;
        if (kind == PC_SKIP_OUTPUT)
            cause = ": an output is never its own input";
        if (kind == PC_SKIP_OTHER_RANK)
            return pc_fail(err, PC_ERR_EMPTY, PC_NO_WANTED_RANKS);
        if (kind == PC_SKIP_OTHER_JOB)
            return pc_fail(err, PC_ERR_EMPTY, "no input is a dump of the job '%s'",
                           options->only_job);
    }
    if (result->warnings.has_loss)
        return pc_fail(err, PC_ERR_EMPTY, PC_NOTHING_READ);
    return pc_fail(err, PC_ERR_EMPTY, "no input is left to read%s", cause);
}

bool pc_pipeline_resolve(const pc_topology *topology, const pc_merge_options *options,
                         const pc_policy *policy, pc_merge_result *result, pc_error *err) {
    const pc_candidates *files = &result->listing.files;
    result->decisions = pc_resolve(files, policy);
    if (!result->decisions)
        return pc_fail_nomem(err);
    pc_explain(files, result->decisions, options->explain, NULL, &result->warnings);
    if (!pc_input_files_add_used(&result->sources, files, result->decisions) ||
        !pc_assign_readers(&result->sources, topology))
        return pc_fail_nomem(err);
    return result->sources.len || fail_without_input(options, result, err);
}

bool pc_merge_result_has_nothing_new(const pc_merge_result *result) {
    if (!result->decisions || result->sources.len)
        return false;
    for (size_t i = 0; i < result->listing.files.len; i++)
        if (result->decisions[i].kind == PC_SKIP_IN_OUTPUT ||
            result->decisions[i].kind == PC_SKIP_RUNNING)
            return true;
    return false;
}

static bool review(const pc_merge_options *options, pc_merge_result *result, pc_error *err) {
    const pc_resolution resolution = {&result->listing, result->decisions, &result->sources};
    const pc_profile *profile = &result->profile;
    pc_warnings *warnings = &result->warnings;
    result->files = pc_diagnose_files(&resolution, &result->statuses, warnings);
    if (!result->files || (!profile->ranks.len && options->only_ranks.len))
        return pc_fail(err, PC_ERR_EMPTY, "%s",
                       warnings->has_loss ? PC_NOTHING_READ : PC_NO_WANTED_RANKS);
    if (!pc_diagnose_ranks(options, &resolution, profile, &result->taken, warnings))
        return pc_fail_nomem(err);
    pc_diagnose_ages(&resolution, &result->statuses, warnings);
    pc_diagnose_profile(options, profile, warnings);
    pc_diagnose_unused_options(options, &resolution, profile, warnings);
    if (options->strict && warnings->has_loss)
        return pc_fail(err, PC_ERR_MALFORMED,
                       "some input is missing or was not read whole, and --strict is set");
    return true;
}

/* As far as the plan tells: a merged file counts as one. */
static size_t count_ranks(const pc_merge_options *options, const pc_input_files *sources) {
    size_t groups = 0;
    for (size_t i = 0; i < sources->len; i = pc_input_files_group_end(sources, i))
        groups++;
    return options->only_ranks.len ? PC_MIN(groups, pc_rankset_size(&options->only_ranks)) : groups;
}

bool pc_pipeline_read(pc_topology *topology, const pc_merge_options *options,
                      pc_merge_result *result, pc_error *err) {
    const pc_input_files *sources = &result->sources;
    pc_profile *profile = &result->profile;
    size_t ranks = count_ranks(options, sources);
    bool is_small = options->is_for_page && ranks <= SMALL_JOB;
    pc_merge_options reading = *options;
    reading.read.timeline |= is_small;
    reading.read.whole_series |= is_small || (options->exact_if_alone && ranks == 1);
    pc_remote_blocks_init(&result->remote, topology, profile);
    if (!pc_parallel_read(&result->remote, &reading, sources, &result->statuses, err))
        return false;
    bool defers = options->defers_blocks && !pc_profile_sorts_by_blocks(profile);
    if (!defers && !pc_fetch_blocks(&result->remote, NULL, err))
        return false;
    if (!pc_profile_canonicalize(profile, err) || !pc_profile_check_units(profile, err))
        return false;
    if (defers && result->remote.has_blocks)
        profile->store.source = &result->remote.source;
    return review(options, result, err);
}

bool pc_pipeline_run(pc_topology *topology, const pc_merge_options *options, const char *picture,
                     pc_merge_result *result, pc_error *err) {
    const pc_policy policy = pc_policy_of(options);
    if (!pc_pipeline_find(topology, options, result, err))
        return false;
    if (picture && !pc_mark_output(&result->listing, picture, PC_REPLACE_PICTURE, err))
        return false;
    return pc_pipeline_resolve(topology, options, &policy, result, err) &&
           pc_pipeline_read(topology, options, result, err);
}
