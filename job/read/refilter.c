#include "job/read/refilter.h"

#include "job/read/ingest.h"

static bool recall(void *profile, const pc_input_file *source, pc_builder *dump,
                   pc_profile *decoded, pc_error *err) {
    (void)source;
    (void)dump;
    return pc_profile_canonical_copy(decoded, profile, err);
}

bool pc_refilter(const pc_merge_options *options, const pc_profile *profile, pc_profile *refined,
                 pc_error *err) {
    const pc_input_file source = {.path = "the run", .host = "", .job = "", .rank = PC_NONE};
    pc_ingest ingest;
    *refined = (pc_profile){0};
    bool ok = pc_ingest_init(&ingest, options, err);
    ingest.recall = recall;
    ingest.recall_context = (void *)profile;
    ok = ok && pc_ingest_group(&ingest, &source, 1, err) &&
         pc_profile_canonical_copy(refined, &ingest.profile, err);
    pc_ingest_free(&ingest);
    return ok;
}

bool pc_refilters_each_rank(pc_bytes option) {
    for (pc_bytes rest = pc_bytes_of("ranks focus ignore hide strip-dirs strip-lines map-path");
         rest.len;)
        if (pc_bytes_equal(pc_bytes_split(&rest, ' '), option))
            return true;
    return false;
}

bool pc_compares_ranks(pc_bytes report) {
    return pc_bytes_is(report, "imbalance") || pc_bytes_is(report, "ranks");
}
