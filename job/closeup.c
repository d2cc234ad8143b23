#include "job/closeup.h"

#include "base/log.h"
#include "job/harvest.h"
#include "merge/ledger.h"
#include "merge/memory.h"

static size_t count_whole(const pc_receipts *receipts) {
    size_t whole = 0;
    for (size_t i = 0; i < receipts->list.len; i++)
        whole += receipts->list.items[i].outcome == PC_WHOLE;
    return whole;
}

bool pc_closeup_read(pc_team *team, const pc_job *job, pc_collection *collection, pc_error *err) {
    if (job->closeup == PC_NO_CLOSEUP)
        return true;
    const pc_profile *profile = &collection->profile;
    bool is_small = pc_ledger_is_small(profile);
    bool splits = job->closeup == PC_CLOSEUP_WITH_THREADS &&
                  pc_memory_metrics_of(profile, false, &(pc_memory_metrics){0}, &(pc_error){0});
    if ((!is_small && !splits) || pc_sources_find_stream(&collection->listing.sources))
        return true;
    pc_job thorough = *job; /* a view; it owns nothing */
    thorough.quiet = true;
    thorough.keep |= is_small ? PC_KEEP_LEDGER : 0;
    thorough.read.timeline |= is_small;
    thorough.read.whole_series = is_small;
    thorough.read.split_threads |= splits;
    pc_receipts receipts = {0};
    bool ok = pc_harvest(team, &thorough, &collection->listing.sources, &collection->closeup,
                         &receipts, err) &&
              pc_profile_sort(&collection->closeup, err);
    if (ok && count_whole(&receipts) != count_whole(&collection->receipts)) {
        pc_log_warning(
            "some input did not read the same a second time, so the page has less detail");
        pc_profile_free(&collection->closeup);
    }
    pc_receipts_free(&receipts);
    return ok;
}
