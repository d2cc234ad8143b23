#include "job/read/detail_pass.h"

#include "analysis/imbalance/rank_matrix.h"
#include "analysis/memory/allocations.h"
#include "job/read/parallel_read.h"

static size_t count_whole(const pc_file_statuses *statuses) {
    size_t whole = 0;
    for (size_t i = 0; i < statuses->list.len; i++)
        whole += statuses->list.items[i].outcome == PC_WHOLE;
    return whole;
}

bool pc_detail_pass_read(pc_topology *topology, const pc_merge_options *options,
                         const pc_input_files *sources, const pc_profile *profile,
                         const pc_file_statuses *statuses, pc_profile *detailed,
                         pc_warnings *warnings, pc_error *err) {
    if (options->detail == PC_NO_DETAIL)
        return true;
    enum { MOST_RANKS = 256, MOST_VALUES = 1000000 };
    size_t ranks = pc_profile_rank_count(profile, PC_NONE);
    size_t ids = profile->dictionary.frames.len + profile->dictionary.nodes.len;
    bool is_small =
        ranks <= MOST_RANKS && ranks * ids <= MOST_VALUES && pc_values_have_tree(&profile->values);
    bool splits = options->detail == PC_DETAIL_BY_THREAD &&
                  pc_memory_metrics_of(profile, false, &(pc_memory_metrics){0}, &(pc_error){0});
    if ((!is_small && !splits) || pc_input_files_find_stream(sources))
        return true;
    pc_merge_options thorough = *options; /* a view; it owns nothing */
    thorough.quiet = true;
    thorough.read.timeline |= is_small;
    thorough.read.whole_series = is_small;
    thorough.read.split_threads |= splits;
    pc_file_statuses again = {0};
    bool ok = pc_parallel_read(topology, &thorough, sources, detailed, &again, err) &&
              pc_profile_canonicalize(detailed, err);
    if (ok && count_whole(&again) != count_whole(statuses)) {
        pc_warn(warnings, PC_WARNING,
                "some input did not read the same a second time, so the page has less detail");
        pc_profile_free(detailed);
    }
    pc_file_statuses_free(&again);
    return ok;
}
