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
