#include "daemon/vmprof/uploads.h"

#include "daemon/vmprof/bodies.h"

/* vmprof's viewers zoom in on single rows of memory, which a sum no longer has. */
static pc_snapshot *read_whole(const pc_upload *upload, const pc_merge_options *merge_options,
                               pc_error *err) {
    pc_merge_options options = *merge_options;
    options.read.whole_series = true;
    options.only_ranks = (pc_rankset){0};
    pc_upload_set contents = {&options};
    pc_reading reading;
    pc_snapshot *whole = NULL;
    if (pc_upload_set_read(&contents, upload, UINT64_MAX, &reading, err) &&
        pc_upload_set_add(&contents, upload, &reading, err))
        whole = pc_upload_set_sum(&contents, NULL, err);
    pc_cached_dump_free(&reading.cached);
    pc_upload_set_clear(&contents);
    return whole;
}

const pc_upload_kind pc_vmprof_submission = {.name = "vmprof-submission",
                                             .is_kept = true,
                                             .describe = pc_vmprof_describe_submission,
                                             .summarize = pc_vmprof_summarize_submission,
                                             .read_whole = read_whole};
const pc_upload_kind pc_vmprof_dump = {
    .name = "vmprof-dump", .is_kept = true, .read_whole = read_whole};
const pc_upload_kind pc_vmprof_tree = {
    .name = "vmprof-tree", .is_kept = true, .describe = pc_vmprof_describe_tree};
const pc_upload_kind pc_vmprof_jit_log = {.name = "vmprof-jitlog", .is_attachment = true};
