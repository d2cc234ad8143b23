/* A byte for the place in pc_upload_kinds, the header with the origin or nothing, a line end, and
 * the body. The blobs of a submission need no gzip, so the seeds have none. */
#include "daemon/vmprof/bodies.h"
#include "daemon/vmprof/memory_bins.h"
#include "daemon/vmprof/uploads.h"
#include "tests/fuzz/fuzz.h"

enum { INFLATED_MAX = 1 << 16, RANK = 3, PROFILE_KINDS = 5 };

static void plot_memory(pc_bytes body) {
    static pc_memory_window window;
    pc_profile ids = {0};
    pc_series series = {0};
    pc_buffer out = {0};
    pc_error err;
    if (pc_vmprof_read_memory(body, &ids.dictionary, &series, &err) &&
        pc_memory_window_init(&window, &(pc_request){0}, &ids.dictionary, &series, &err))
        pc_memory_window_pack(&window, &out);
    pc_buffer_free(&out);
    free(series.points.items);
    pc_profile_free(&ids);
}

/* What the daemon has accepted and stored must not keep it from showing the run. */
static void show(pc_upload_set *contents, const pc_upload *upload, pc_reading *reading) {
    REQUIRE(pc_upload_set_add(contents, upload, reading, &fuzz_error));
    pc_snapshot *snapshot = pc_upload_set_sum(contents, NULL, &fuzz_error);
    REQUIRE(snapshot);
    if (upload->kind == &pc_vmprof_submission)
        plot_memory(upload->body);
    uint64_t lot = pc_hash_bytes(upload->body, 0);
    if (lot % 4 == 0)
        fuzz_write(&snapshot->profile, lot);
    pc_snapshot_release(snapshot);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const pc_merge_options job = {.keep = PC_KEEP_SPREAD};
    if (!size || data[0] >= PROFILE_KINDS)
        return 0;
    pc_upload upload = {pc_upload_kinds[data[0]], RANK, .body = {data + 1, size - 1}};
    pc_bytes header = pc_bytes_split(&upload.body, '\n');
    char *origin = header.len ? strndup((const char *)header.data, header.len) : NULL;
    upload.origin = origin;
    pc_upload_set contents = {&job};
    pc_reading reading;
    if (upload.kind == &pc_vmprof_tree)
        pc_vmprof_describe_runtime(upload.body, &reading, &fuzz_error);
    if (pc_upload_set_read(&contents, &upload, INFLATED_MAX, &reading, &fuzz_error)) {
        upload.key = *reading.key ? reading.key : NULL;
        show(&contents, &upload, &reading);
    }
    pc_cached_dump_free(&reading.cached);
    pc_upload_set_clear(&contents);
    free(origin);
    return 0;
}
