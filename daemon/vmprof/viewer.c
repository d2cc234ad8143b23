#include "daemon/vmprof/bodies.h"
#include "daemon/vmprof/memory_bins.h"
#include "daemon/vmprof/routes.h"
#include "proto/io/compress/codec.h"

#include <inttypes.h>

static void give_location(pc_request *request, const pc_task *task, pc_run *run) {
    (void)task;
    pc_buffer body = {0};
    pc_buffer_printf(&body, "/%" PRId64 "/cpu/", run->record.id);
    pc_answer(request, PC_TEXT, &body);
}

void pc_vmprof_submit(pc_server *server, pc_request *request) {
    (void)server;
    pc_vmprof_begin_run(request, &(pc_task){PC_TASK_UPLOAD, {PC_UPLOAD_VMPROF_SUBMISSION}},
                        give_location);
}

static bool find_submission(pc_rendering *rendering, pc_bytes *body, pc_error *err) {
    rendering->type = PC_MSGPACK;
    *body = pc_buffer_bytes(&rendering->snapshot->original);
    return rendering->snapshot->original_kind == PC_UPLOAD_VMPROF_SUBMISSION ||
           pc_fail(err, PC_ERR_USAGE, "the run did not come through /submit/");
}

static bool render_blob(pc_rendering *rendering, pc_vmprof_blob which, pc_error *err) {
    pc_bytes body;
    pc_bytes blob;
    if (!find_submission(rendering, &body, err) || !pc_vmprof_find_blob(body, which, &blob, err))
        return false;
    rendering->is_gzipped = pc_bytes_starts(blob, pc_codec_gzip.magic);
    pc_buffer_add_bytes(&rendering->out, blob);
    return true;
}

static bool render_tree(pc_rendering *rendering, pc_error *err) {
    return render_blob(rendering, PC_BLOB_TREE, err);
}

static bool render_names(pc_rendering *rendering, pc_error *err) {
    return render_blob(rendering, PC_BLOB_NAMES, err);
}

static bool render_window(pc_rendering *rendering, pc_error *err) {
    pc_bytes body;
    pc_dictionary dictionary = {0};
    pc_series series = {0};
    pc_memory_window window;
    bool ok = find_submission(rendering, &body, err) &&
              (pc_dictionary_init(&dictionary) || pc_fail_nomem(err)) &&
              pc_vmprof_read_memory(body, &dictionary, &series, err) &&
              pc_memory_window_init(&window, rendering->request, &dictionary, &series, err);
    if (ok)
        pc_memory_window_pack(&window, &rendering->out);
    free(series.points.items);
    pc_dictionary_free(&dictionary);
    return ok;
}

static bool render_gzipped_window(pc_rendering *rendering, pc_error *err) {
    if (!render_window(rendering, err) || !pc_buffer_finish(&rendering->out, err))
        return false;
    pc_buffer plain = rendering->out;
    rendering->out = (pc_buffer){0};
    rendering->is_gzipped = pc_gzip_compress(pc_buffer_bytes(&plain), &rendering->out, err);
    pc_buffer_free(&plain);
    return rendering->is_gzipped;
}

static void render_numbered(pc_server *server, pc_request *request, pc_render_function *render) {
    pc_run *run = pc_numbered_run(server, request);
    if (run)
        pc_render(request, &(pc_render_task){&run, 1, render});
}

void pc_vmprof_cpu_blob(pc_server *server, pc_request *request) {
    render_numbered(server, request, render_tree);
}

void pc_vmprof_names_blob(pc_server *server, pc_request *request) {
    render_numbered(server, request, render_names);
}

void pc_vmprof_memory_window(pc_server *server, pc_request *request) {
    const char *accepted = pc_request_header(request, "Accept-Encoding");
    render_numbered(server, request,
                    accepted && strstr(accepted, "gzip") ? render_gzipped_window : render_window);
}
