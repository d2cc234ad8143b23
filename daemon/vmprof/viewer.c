/* Serves the msgpack protocol of vmprof-viewer, whose answers come from the submission itself. */
#include "daemon/vmprof/bodies.h"
#include "daemon/vmprof/memory_bins.h"
#include "daemon/vmprof/protocols.h"
#include "daemon/vmprof/uploads.h"
#include "proto/io/compress/codec.h"

#include <inttypes.h>

static void give_location(pc_request *request, const pc_task *task, pc_run *run) {
    (void)task;
    pc_buffer body = {0};
    pc_buffer_printf(&body, "/%" PRId64 "/cpu/", run->record.id);
    pc_answer(request, PC_TEXT, &body);
}

static void submit(pc_server *server, pc_request *request) {
    (void)server;
    pc_vmprof_begin_run(request, &(pc_task){PC_TASK_UPLOAD, {&pc_vmprof_submission}},
                        give_location);
}

static bool render_blob(pc_rendering *rendering, pc_vmprof_blob which, pc_error *err) {
    pc_bytes blob;
    if (!pc_vmprof_find_blob(pc_buffer_bytes(&rendering->request->body), which, &blob, err))
        return false;
    rendering->type = PC_MSGPACK;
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
    rendering->type = PC_MSGPACK;
    pc_bytes body = pc_buffer_bytes(&rendering->request->body);
    pc_dictionary dictionary = {0};
    pc_series series = {0};
    pc_memory_window window;
    bool ok = pc_vmprof_read_memory(body, &dictionary, &series, err) &&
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

static pc_render_function *renderer_for(const pc_request *request) {
    pc_bytes route = pc_bytes_of(request->route->path);
    const char *accepted = pc_request_header(request, "Accept-Encoding");
    if (pc_bytes_ends(route, "/cpu"))
        return render_tree;
    if (pc_bytes_ends(route, "/meta"))
        return render_names;
    return accepted && strstr(accepted, "gzip") ? render_gzipped_window : render_window;
}

/* The run's uploads can be read only now, between two of its batches, so the request takes a copy
 * of the submission as its body. */
static void render_submission(pc_request *request, const pc_task *task, pc_run *run) {
    (void)task;
    const pc_upload_set *uploads = &run->batch.contents;
    if (uploads->kept_kind != &pc_vmprof_submission) {
        pc_refuse(request, PC_HTTP_BAD_REQUEST, "the run did not come through /submit/");
        return;
    }
    pc_error err;
    pc_buffer_add_bytes(&request->body, pc_buffer_bytes(&uploads->kept_body));
    if (pc_buffer_finish(&request->body, &err))
        pc_render(request, &(pc_render_task){&run, 1, renderer_for(request)});
    else
        pc_refuse_for(request, &err);
}

static void show(pc_server *server, pc_request *request) {
    pc_run *run = pc_numbered_run(server, request);
    if (run)
        pc_submit(request, pc_bytes_of(run->record.name), &(pc_task){PC_TASK_LOAD},
                  render_submission);
}

static void send_page(pc_server *server, pc_request *request) {
    if (pc_numbered_run(server, request))
        pc_send_page(request, PC_HTTP_OK);
}

const pc_route pc_vmprof_viewer_routes[] = {
    {"POST", "/submit", submit, PC_ROUTE_UPLOAD},
    {"GET", "/#/cpu", send_page},
    {"GET", "/#/mem", send_page},
    {"GET", "/api/#/cpu", show},
    {"GET", "/api/#/meta", show},
    {"GET", "/api/#/mem", show},

    {0},
};
