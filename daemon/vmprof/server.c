#include "base/text.h"
#include "daemon/vmprof/bodies.h"
#include "daemon/vmprof/memory_bins.h"
#include "daemon/vmprof/routes.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <time.h>

enum { UUID_LEN = 36, PAGE = 10 };

void pc_vmprof_begin_run(pc_request *request, const pc_task *task, pc_success *succeed) {
    char uuid[UUID_LEN + 1];
    pc_error err;
    if (!pc_random_hex(uuid, UUID_LEN, &err)) {
        pc_refuse_for(request, &err);
        return;
    }
    uuid[8] = uuid[13] = uuid[18] = uuid[23] = '-';
    uuid[14] = '4';
    uuid[19] = "89ab"[uuid[19] & 3];
    pc_submit(request, pc_bytes_of(uuid), task, succeed);
}

static void answer_with_name(pc_request *request, const pc_run *run, const char *before,
                             const char *after) {
    pc_buffer body = {0};
    pc_buffer_add_text(&body, before);
    pc_text_add_json(&body, pc_bytes_of(run->record.name));
    pc_buffer_add_text(&body, after);
    pc_answer(request, PC_JSON, &body);
}

static void confirm(pc_request *request, const pc_task *task, pc_run *run) {
    if (task->kind == PC_TASK_OPEN)
        answer_with_name(request, run, "{\"status\": \"ok\", \"runtime_id\": ", "}");
    else if (task->upload.kind == PC_UPLOAD_VMPROF_JITLOG)
        answer_with_name(request, run, "{\"status\": \"ok\", \"jid\": ", "}");
    else if (task->upload.kind == PC_UPLOAD_VMPROF_TREE)
        answer_with_name(request, run, "", "");
    else
        pc_answer_text(request, PC_JSON, "{\"status\": \"ok\"}");
}

void pc_vmprof_new(pc_server *server, pc_request *request) {
    (void)server;
    pc_task task = {PC_TASK_OPEN};
    pc_error err;
    if (pc_vmprof_describe_runtime(pc_buffer_bytes(&request->body), &task.reading, &err))
        pc_vmprof_begin_run(request, &task, confirm);
    else
        pc_refuse_for(request, &err);
}

static void add_to_run(pc_server *server, pc_request *request, const pc_task *task) {
    pc_error err;
    if (!pc_requested_run(server, request))
        return;
    if (task->kind != PC_TASK_UPLOAD || pc_request_unwrap_form(request, "file", &err))
        pc_submit(request, request->captures[0], task, confirm);
    else
        pc_refuse_for(request, &err);
}

void pc_vmprof_add_cpu(pc_server *server, pc_request *request) {
    add_to_run(server, request, &(pc_task){PC_TASK_UPLOAD, {PC_UPLOAD_VMPROF_DUMP}});
}

void pc_vmprof_add_jit(pc_server *server, pc_request *request) {
    add_to_run(server, request, &(pc_task){PC_TASK_UPLOAD, {PC_UPLOAD_VMPROF_JITLOG}});
}

void pc_vmprof_freeze(pc_server *server, pc_request *request) {
    add_to_run(server, request, &(pc_task){PC_TASK_FREEZE});
}

void pc_vmprof_add_tree(pc_server *server, pc_request *request) {
    (void)server;
    pc_vmprof_begin_run(request, &(pc_task){PC_TASK_UPLOAD, {PC_UPLOAD_VMPROF_TREE}}, confirm);
}

static void add_entry(const pc_run_record *record, pc_buffer *out) {
    char date[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)record->created}, &parts))
        strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &parts);
    pc_buffer_add_text(out, "{\"runtime_id\": ");
    pc_text_add_json(out, pc_bytes_of(record->name));
    pc_buffer_add_text(out, ", \"name\": ");
    pc_text_add_json(out, pc_bytes_of(*record->argv ? record->argv : record->name));
    pc_buffer_add_text(out, ", \"vm\": ");
    pc_text_add_json(out, pc_bytes_of(record->vm));
    pc_buffer_printf(out, ", \"created\": \"%s\", \"completed\": %s, \"user\": null}", date,
                     record->is_frozen ? "true" : "false");
}

static void add_link(const pc_request *request, const char *key, bool exists, uint64_t page,
                     pc_buffer *out) {
    const pc_server *server = request->context;
    const char *host = pc_request_header(request, "Host");
    pc_buffer url = {0};
    if (host)
        pc_buffer_printf(&url, "http%s://%s", server->options->certificate ? "s" : "", host);
    pc_buffer_printf(&url, "%s/?page=%" PRIu64, request->route->path, page);
    pc_buffer_printf(out, ", \"%s\": %s", key, exists ? "" : "null");
    if (exists)
        pc_text_add_json(out, pc_buffer_bytes(&url));
    pc_buffer_free(&url);
}

void pc_vmprof_list(pc_server *server, pc_request *request) {
    uint64_t page = 1;
    if (!pc_number_parameter(request, "page", INT32_MAX, &page))
        return;
    pc_run_list list = {0};
    pc_buffer body = {.failure = pc_list_runs(server, NULL, &list) ? 0 : ENOMEM};
    size_t first = (PC_MAX(page, 1) - 1) * PAGE;
    pc_buffer_printf(&body, "{\"count\": %zu", list.len);
    add_link(request, "next", first + PAGE < list.len, first / PAGE + 2, &body);
    add_link(request, "previous", first > 0, first / PAGE, &body);
    pc_buffer_add_text(&body, ", \"results\": [");
    for (size_t i = first; i < PC_MIN(first + PAGE, list.len); i++) {
        pc_buffer_add_text(&body, i > first ? ", " : "");
        add_entry(&list.items[i]->record, &body);
    }
    pc_buffer_add_text(&body, "]}");
    pc_answer(request, PC_JSON, &body);
    free(list.items);
}

static bool render_flamegraph(pc_rendering *rendering, pc_error *err) {
    pc_buffer *out = &rendering->out;
    char vm[PC_VM_SIZE]; /* the dump's spelling of it is in lower case */
    for (size_t i = 0; i < sizeof vm; i++)
        vm[i] = (char)tolower((unsigned char)rendering->record.vm[i]);
    pc_buffer_add_text(out, "{\"data\": {\"VM\": ");
    pc_text_add_json(out, pc_bytes_of(vm));
    pc_buffer_add_text(out, ", \"argv\": ");
    pc_text_add_json(out, pc_bytes_of(rendering->record.argv));
    pc_buffer_add_text(out, ", \"version\": 2, \"profiles\": ");
    bool ok = pc_render_as(rendering, "vmprof-json", err);
    pc_buffer_add_text(out, "}, \"measures\": {}}");
    return ok;
}

static bool add_names(const pc_profile *profile, pc_buffer *out, pc_error *err) {
    pc_value *native = pc_vmprof_noted_frames(profile, PC_NOTE_NATIVE_FRAME);
    pc_buffer name = {0};
    for (uint32_t frame = 0; native && frame < profile->dictionary.frames.len; frame++) {
        name.len = 0;
        pc_vmprof_add_name(&name, &profile->dictionary, frame, native[frame] != 0);
        pc_buffer_printf(out, "%s\"%" PRIu32 "\": ", frame ? ", " : "", frame + 1);
        pc_text_add_json(out, pc_buffer_bytes(&name));
    }
    bool ok = native ? pc_buffer_finish(&name, err) : pc_fail_nomem(err);
    pc_buffer_free(&name);
    free(native);
    return ok;
}

static bool add_memorygraph(pc_rendering *rendering, const pc_profile *profile, pc_error *err) {
    static const pc_series none;
    const pc_series *series = NULL;
    for (size_t i = 0; !series && i < profile->rows.len; i++)
        series = pc_rank_series(&profile->rows.items[i], &profile->dictionary, PC_SERIES_RESIDENT);
    pc_memory_window window;
    if (!pc_memory_window_init(&window, rendering->request, &profile->dictionary,
                               series ? series : &none, err))
        return false;
    pc_buffer_add_text(&rendering->out, "{\"mem_profile\": ");
    pc_memory_window_json(&window, &rendering->out);
    pc_buffer_add_text(&rendering->out, ", \"addr_name_map\": {");
    bool ok = add_names(profile, &rendering->out, err);
    pc_buffer_add_text(&rendering->out, "}, \"measures\": {}}");
    return ok;
}

static bool render_memorygraph(pc_rendering *rendering, pc_error *err) {
    pc_snapshot *whole = NULL;
    bool ok = pc_snapshot_reread(rendering->snapshot, rendering->server->job, &whole, err) &&
              add_memorygraph(rendering, &(whole ? whole : rendering->snapshot)->profile, err);
    pc_snapshot_release(whole);
    return ok;
}

static void render_named(pc_server *server, pc_request *request, pc_render_function *render) {
    pc_run *run = pc_requested_run(server, request);
    if (run)
        pc_render(request, &(pc_render_task){&run, 1, render});
}

void pc_vmprof_flamegraph(pc_server *server, pc_request *request) {
    render_named(server, request, render_flamegraph);
}

void pc_vmprof_memorygraph(pc_server *server, pc_request *request) {
    render_named(server, request, render_memorygraph);
}
