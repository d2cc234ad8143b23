#include "job/collect.h"

#include "base/log.h"
#include "job/closeup.h"
#include "job/earlier.h"
#include "job/fault.h"
#include "job/harvest.h"
#include "job/idle_options.h"
#include "job/origins.h"
#include "job/peek.h"
#include "job/plan.h"
#include "job/review.h"
#include "job/survey.h"
#include "merge/units.h"

void pc_collection_free(pc_collection *collection) {
    pc_listing_free(&collection->listing);
    pc_rankset_free(&collection->taken);
    pc_receipts_free(&collection->receipts);
    pc_profile_free(&collection->profile);
    pc_profile_free(&collection->closeup);
}

/* The place that a fault kept from being searched, and why; or NULL. */
static const char *first_fault(const pc_listing *listing) {
    for (size_t i = 0; i < listing->findings.len; i++)
        if (listing->findings.items[i].has_fault)
            return listing->findings.items[i].problem;
    return NULL;
}

bool pc_collect_find(pc_team *team, const pc_job *job, pc_collection *collection, pc_error *err) {
    bool ok = pc_survey(team, &job->inputs, &collection->listing, &collection->incomplete, err);
    pc_review_nodes(team, job, &collection->listing); /* it may be why nothing was found */
    const char *fault = first_fault(&collection->listing);
    return fault && pc_job_stops_at_faults(job) ? pc_fail(err, PC_ERR_IO, "cannot search %s", fault)
                                                : ok;
}

bool pc_collect_spare_unfound(const pc_listing *listing, const char *output, pc_error *err) {
    const char *fault = first_fault(listing);
    bool is_dump = false;
    return (!fault || pc_peek_is_dump(output, &is_dump, err)) &&
           (!is_dump || pc_fail(err, PC_ERR_IO, "%s may be one of the inputs: cannot search %s",
                                output, fault));
}

static bool choose_jobs(const pc_job *job, pc_collection *collection, pc_error *err) {
    pc_sources *sources = &collection->listing.sources;
    pc_sources others = {0};
    bool ok = pc_origins_choose(sources, job->only_job, &others, err);
    pc_origins_tell(&others, job, NULL);
    collection->incomplete |= others.len && !job->only_job;
    for (size_t i = 0; ok && !job->only_job && i < others.len; i++)
        ok = PC_PUSH(collection->listing.left_out, others.items[i]) || pc_fail_nomem(err);
    free(others.items);
    size_t jobs = job->only_job ? 0 : pc_origins_count_jobs(sources);
    if (jobs > 1)
        pc_log_warning("the inputs are dumps of %zu jobs, and all are added; --job ID chooses one, "
                       "and a quoted pattern takes the newest",
                       jobs);
    return ok && (sources->len || !job->only_job ||
                  pc_fail(err, PC_ERR_EMPTY, "no input is a dump of the job '%s'", job->only_job));
}

bool pc_collect_plan(pc_team *team, const pc_job *job, pc_collection *collection, pc_error *err) {
    if (!collection->listing.sources.len)
        return pc_fail(err, PC_ERR_EMPTY,
                       "no input is left to read: an output is never its own input");
    pc_peek_refuse_doubtful(&collection->listing.sources, job->remove);
    return pc_earlier_leave_out(&collection->listing, job->quiet, &collection->incomplete, err) &&
           choose_jobs(job, collection, err) &&
           pc_plan(&collection->listing, team, &job->only_ranks, &collection->taken, err);
}

bool pc_collect_review(const pc_job *job, pc_collection *collection, pc_error *err) {
    const pc_profile *profile = &collection->profile;
    collection->files =
        pc_review_files(job, &collection->listing, &collection->receipts, &collection->incomplete);
    if (!collection->files)
        return pc_fail(err, PC_ERR_EMPTY, "%s",
                       collection->incomplete
                           ? "no input could be read"
                           : "the inputs have none of the ranks that were asked for");
    pc_review_repeats(job, &collection->listing.sources, &collection->taken);
    pc_rankset present = {0};
    bool ok = pc_rankset_unite(&present, &profile->ranks);
    for (size_t i = 0; ok && i < profile->rows.len; i++)
        ok = pc_rankset_add(&present, profile->rows.items[i].number);
    ok = ok && pc_rankset_unite(&present, &collection->taken) &&
         pc_review_ranks(job, &collection->listing, &present,
                         pc_review_world_size(&collection->listing.sources, profile),
                         &collection->incomplete);
    pc_rankset_free(&present);
    pc_review_ages(&collection->listing, &collection->receipts);
    pc_review_profile(job, profile);
    if (job->strict && collection->incomplete)
        return pc_fail(err, PC_ERR_MALFORMED,
                       "some input is missing or was not read whole, and --strict is set");
    return ok || pc_fail_nomem(err);
}

bool pc_collect_read(pc_team *team, const pc_job *job, pc_collection *collection, pc_error *err) {
    const pc_sources *sources = &collection->listing.sources;
    bool one_rank =
        pc_rankset_size(&job->only_ranks) == 1 || pc_sources_group_end(sources, 0) == sources->len;
    pc_job reading = *job;
    reading.read.whole_series |= job->exact_if_alone && one_rank;
    if (!pc_harvest(team, &reading, sources, &collection->profile, &collection->receipts, err) ||
        !pc_profile_sort(&collection->profile, err) ||
        !pc_profile_check_units(&collection->profile, err) ||
        !pc_collect_review(job, collection, err))
        return false;
    pc_review_idle_options(job, sources, &collection->profile);
    if (!collection->profile.ranks.len && job->only_ranks.len)
        return pc_fail(err, PC_ERR_EMPTY, "the inputs have none of the ranks that --ranks names");
    return pc_closeup_read(team, job, collection, err);
}

bool pc_collect(pc_team *team, const pc_job *job, pc_collection *collection, pc_error *err) {
    return pc_collect_find(team, job, collection, err) &&
           pc_collect_plan(team, job, collection, err) &&
           pc_collect_read(team, job, collection, err);
}
