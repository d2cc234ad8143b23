#include "job/read/detail_pass.h"

#include "analysis/imbalance/rank_matrix.h"
#include "analysis/memory/allocations.h"
#include "base/log.h"
#include "job/read/parallel_read.h"

static size_t count_whole(const pc_file_statuses *statuses) {
    size_t whole = 0;
    for (size_t i = 0; i < statuses->list.len; i++)
        whole += statuses->list.items[i].outcome == PC_WHOLE;
    return whole;
}

bool pc_detail_pass_read(pc_topology *topology, const pc_merge_options *options,
                         pc_merge_result *result, pc_error *err) {
    if (options->closeup == PC_NO_CLOSEUP)
        return true;
    const pc_profile *profile = &result->profile;
    bool is_small = pc_rank_matrix_is_small(profile);
    bool splits = options->closeup == PC_CLOSEUP_WITH_THREADS &&
                  pc_memory_metrics_of(profile, false, &(pc_memory_metrics){0}, &(pc_error){0});
    if ((!is_small && !splits) || pc_input_files_find_stream(&result->listing.sources))
        return true;
    pc_merge_options thorough = *options; /* a view; it owns nothing */
    thorough.quiet = true;
    thorough.keep |= is_small ? PC_KEEP_RANK_MATRIX : 0;
    thorough.read.timeline |= is_small;
    thorough.read.whole_series = is_small;
    thorough.read.split_threads |= splits;
    pc_file_statuses statuses = {0};
    bool ok = pc_parallel_read(topology, &thorough, &result->listing.sources, &result->closeup,
                               &statuses, err) &&
              pc_profile_canonicalize(&result->closeup, err);
    if (ok && count_whole(&statuses) != count_whole(&result->statuses)) {
        pc_log_warning(
            "some input did not read the same a second time, so the page has less detail");
        pc_profile_free(&result->closeup);
    }
    pc_file_statuses_free(&statuses);
    return ok;
}
