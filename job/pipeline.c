#include "job/pipeline.h"

#include "base/log.h"
#include "job/input/assign.h"
#include "job/input/discover.h"
#include "job/input/probe.h"
#include "job/input/select_job.h"
#include "job/input/skip_merged.h"
#include "job/io_error.h"
#include "job/read/detail_pass.h"
#include "job/read/diagnostics.h"
#include "job/read/parallel_read.h"
#include "job/read/unused_options.h"
#include "merge/unit_check.h"

void pc_merge_result_free(pc_merge_result *result) {
    pc_file_list_free(&result->listing);
    pc_rankset_free(&result->taken);
    pc_file_statuses_free(&result->statuses);
    pc_profile_free(&result->profile);
    pc_profile_free(&result->closeup);
}

/* The place that a fault kept from being searched, and why; or NULL. */
static const char *first_fault(const pc_file_list *listing) {
    for (size_t i = 0; i < listing->findings.len; i++)
        if (listing->findings.items[i].has_fault)
            return listing->findings.items[i].problem;
    return NULL;
}

bool pc_collect_find(pc_topology *topology, const pc_merge_options *options,
                     pc_merge_result *result, pc_error *err) {
    bool ok = pc_discover(topology, &options->inputs, &result->listing, &result->incomplete, err);
    pc_diagnose_nodes(topology, options, &result->listing); /* it may be why nothing was found */
    const char *fault = first_fault(&result->listing);
    return fault && pc_job_stops_at_faults(options)
               ? pc_fail(err, PC_ERR_IO, "cannot search %s", fault)
               : ok;
}

bool pc_collect_spare_unfound(const pc_file_list *listing, const char *output, pc_error *err) {
    const char *fault = first_fault(listing);
    bool is_dump = false;
    return (!fault || pc_probe_is_dump(output, &is_dump, err)) &&
           (!is_dump || pc_fail(err, PC_ERR_IO, "%s may be one of the inputs: cannot search %s",
                                output, fault));
}

static bool choose_jobs(const pc_merge_options *options, pc_merge_result *result, pc_error *err) {
    pc_input_files *sources = &result->listing.sources;
    pc_input_files others = {0};
    bool ok = pc_origins_choose(sources, options->only_job, &others, err);
    pc_origins_tell(&others, options, NULL);
    result->incomplete |= others.len && !options->only_job;
    for (size_t i = 0; ok && !options->only_job && i < others.len; i++)
        ok = PC_PUSH(result->listing.left_out, others.items[i]) || pc_fail_nomem(err);
    free(others.items);
    size_t jobs = options->only_job ? 0 : pc_origins_count_jobs(sources);
    if (jobs > 1)
        pc_log_warning("the inputs are dumps of %zu jobs, and all are added; --job ID chooses one, "
                       "and a quoted pattern takes the newest",
                       jobs);
    return ok &&
           (sources->len || !options->only_job ||
            pc_fail(err, PC_ERR_EMPTY, "no input is a dump of the job '%s'", options->only_job));
}

bool pc_collect_plan(pc_topology *topology, const pc_merge_options *options,
                     pc_merge_result *result, pc_error *err) {
    if (!result->listing.sources.len)
        return pc_fail(err, PC_ERR_EMPTY,
                       "no input is left to read: an output is never its own input");
    pc_probe_refuse_doubtful(&result->listing.sources, options->remove);
    return pc_earlier_leave_out(&result->listing, options->quiet, &result->incomplete, err) &&
           choose_jobs(options, result, err) &&
           pc_assign_readers(&result->listing, topology, &options->only_ranks, &result->taken, err);
}

bool pc_collect_review(const pc_merge_options *options, pc_merge_result *result, pc_error *err) {
    const pc_profile *profile = &result->profile;
    result->files =
        pc_diagnose_files(options, &result->listing, &result->statuses, &result->incomplete);
    if (!result->files)
        return pc_fail(err, PC_ERR_EMPTY, "%s",
                       result->incomplete
                           ? "no input could be read"
                           : "the inputs have none of the ranks that were asked for");
    pc_diagnose_repeats(options, &result->listing.sources, &result->taken);
    pc_rankset present = {0};
    bool ok = pc_rankset_unite(&present, &profile->ranks);
    for (size_t i = 0; ok && i < profile->rows.len; i++)
        ok = pc_rankset_add(&present, profile->rows.items[i].number);
    ok = ok && pc_rankset_unite(&present, &result->taken) &&
         pc_diagnose_ranks(options, &result->listing, &present,
                           pc_diagnose_world_size(&result->listing.sources, profile),
                           &result->incomplete);
    pc_rankset_free(&present);
    pc_diagnose_ages(&result->listing, &result->statuses);
    pc_diagnose_profile(options, profile);
    if (options->strict && result->incomplete)
        return pc_fail(err, PC_ERR_MALFORMED,
                       "some input is missing or was not read whole, and --strict is set");
    return ok || pc_fail_nomem(err);
}

bool pc_collect_read(pc_topology *topology, const pc_merge_options *options,
                     pc_merge_result *result, pc_error *err) {
    const pc_input_files *sources = &result->listing.sources;
    bool one_rank = pc_rankset_size(&options->only_ranks) == 1 ||
                    pc_input_files_group_end(sources, 0) == sources->len;
    pc_merge_options reading = *options;
    reading.read.whole_series |= options->exact_if_alone && one_rank;
    if (!pc_parallel_read(topology, &reading, sources, &result->profile, &result->statuses, err) ||
        !pc_profile_canonicalize(&result->profile, err) ||
        !pc_profile_check_units(&result->profile, err) || !pc_collect_review(options, result, err))
        return false;
    pc_diagnose_unused_options(options, sources, &result->profile);
    if (!result->profile.ranks.len && options->only_ranks.len)
        return pc_fail(err, PC_ERR_EMPTY, "the inputs have none of the ranks that --ranks names");
    return pc_detail_pass_read(topology, options, result, err);
}

bool pc_collect(pc_topology *topology, const pc_merge_options *options, pc_merge_result *result,
                pc_error *err) {
    return pc_collect_find(topology, options, result, err) &&
           pc_collect_plan(topology, options, result, err) &&
           pc_collect_read(topology, options, result, err);
}
