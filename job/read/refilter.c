#include "job/read/refilter.h"

#include "job/read/ingest.h"

static bool provide(void *profile, const pc_input_file *source, pc_builder *dump,
                    pc_profile *decoded, pc_error *err) {
    (void)source;
    (void)dump;
    return pc_profile_canonical_copy(decoded, profile, err);
}

bool pc_refilter(const pc_merge_options *options, const pc_profile *profile, pc_profile *refined,
                 pc_error *err) {
    const pc_input_file source = pc_input_file_at("the run", PC_NONE);
    pc_ingest ingest;
    *refined = (pc_profile){0};
    bool ok = pc_ingest_init(&ingest, options, err);
    ingest.provide = provide;
    ingest.provider_context = (void *)profile;
    ok = ok && pc_ingest_group(&ingest, &source, 1, err) &&
         pc_profile_canonical_copy(refined, &ingest.profile, err);
    pc_ingest_free(&ingest);
    return ok;
}

bool pc_refilter_is_needed(const pc_merge_options *options) {
    const pc_rewrite_rules *renames = &options->renames;
    const pc_filter_rules *filters = &options->filters;
    return options->only_ranks.len || filters->focus || filters->ignore || filters->hide ||
           renames->strip_dirs || renames->strip_lines || renames->path_maps.len;
}
