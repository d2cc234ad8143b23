/* Serves the protocol of `python -m vmprof --web`. */
#include "base/text.h"
#include "daemon/vmprof/bodies.h"
#include "daemon/vmprof/memory_bins.h"
#include "daemon/vmprof/protocols.h"
#include "daemon/vmprof/uploads.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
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

static void confirm(pc_request *request, const pc_task *task, pc_run *run) {
    pc_buffer body = {0};
    pc_json_writer json = {&body};
    if (task->upload.kind == &pc_vmprof_tree) {
        pc_json_put_string(&json, NULL, run->record.name);
    } else {
        pc_json_begin_object(&json, NULL);
        pc_json_put_string(&json, "status", "ok");
        if (task->kind == PC_TASK_OPEN)
            pc_json_put_string(&json, "runtime_id", run->record.name);
        if (task->upload.kind == &pc_vmprof_jit_log)
            pc_json_put_string(&json, "jid", run->record.name);
        pc_json_end_object(&json);
    }
    pc_answer(request, PC_JSON, &body);
}

static void new_run(pc_server *server, pc_request *request) {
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

static void add_cpu(pc_server *server, pc_request *request) {
    add_to_run(server, request, &(pc_task){PC_TASK_UPLOAD, {&pc_vmprof_dump}});
}

static void add_jit(pc_server *server, pc_request *request) {
    add_to_run(server, request, &(pc_task){PC_TASK_UPLOAD, {&pc_vmprof_jit_log}});
}

static void freeze(pc_server *server, pc_request *request) {
    add_to_run(server, request, &(pc_task){PC_TASK_FREEZE});
}

static void add_tree(pc_server *server, pc_request *request) {
    (void)server;
    pc_vmprof_begin_run(request, &(pc_task){PC_TASK_UPLOAD, {&pc_vmprof_tree}}, confirm);
}

static void put_entry(pc_json_writer *json, const pc_run_record *record) {
    char date[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)record->created}, &parts))
        strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &parts);
    pc_json_begin_object(json, NULL);
    pc_json_put_string(json, "runtime_id", record->name);
    pc_json_put_string(json, "name", *record->argv ? record->argv : record->name);
    pc_json_put_string(json, "vm", record->vm);
    pc_json_put_string(json, "created", date);
    pc_json_put_bool(json, "completed", record->is_frozen);
    pc_json_put_null(json, "user");
    pc_json_end_object(json);
}

/* Null for page 0. */
static void put_link(pc_json_writer *json, const char *key, const pc_request *request,
                     size_t page) {
    const pc_server *server = request->context;
    const char *host = pc_request_header(request, "Host");
    const char *scheme = server->options->certificate ? "https://" : "http://";
    if (page)
        pc_json_put_format(json, key, "%s%s%s/?page=%zu", host ? scheme : "", host ? host : "",
                           request->route->path, page);
    else
        pc_json_put_null(json, key);
}

static void list_runs(pc_server *server, pc_request *request) {
    uint64_t page = 1;
    if (!pc_number_parameter(request, "page", INT32_MAX, &page))
        return;
    pc_run_list list = {0};
    pc_buffer body = {.failure = pc_list_runs(server, NULL, &list) ? 0 : ENOMEM};
    size_t first = (PC_MAX(page, 1) - 1) * PAGE;
    pc_json_writer json = {&body};
    pc_json_begin_object(&json, NULL);
    pc_json_put_integer(&json, "count", list.len);
    put_link(&json, "next", request, first + PAGE < list.len ? first / PAGE + 2 : 0);
    put_link(&json, "previous", request, first / PAGE);
    pc_json_begin_array(&json, "results");
    for (size_t i = first; i < PC_MIN(first + PAGE, list.len); i++)
        put_entry(&json, &list.items[i]->record);
    pc_json_end_array(&json);
    pc_json_end_object(&json);
    pc_answer(request, PC_JSON, &body);
    free(list.items);
}

/* The server's graphs end with its own timings, of which we have none. */
static void end_graph(pc_json_writer *json) {
    pc_json_begin_object(json, "measures");
    pc_json_end_object(json);
    pc_json_end_object(json);
}

static bool render_flamegraph(pc_rendering *rendering, pc_error *err) {
    char vm[PC_VM_SIZE]; /* the dump's spelling of it is in lower case */
    for (size_t i = 0; i < sizeof vm; i++)
        vm[i] = (char)tolower((unsigned char)rendering->record.vm[i]);
    pc_json_writer json = {&rendering->out};
    pc_json_begin_object(&json, NULL);
    pc_json_begin_object(&json, "data");
    pc_json_put_string(&json, "VM", vm);
    pc_json_put_string(&json, "argv", rendering->record.argv);
    pc_json_put_integer(&json, "version", 2);
    pc_json_begin_value(&json, "profiles");
    bool ok = pc_render_as(rendering, "vmprof-json", err);
    pc_json_end_object(&json);
    end_graph(&json);
    return ok;
}

static bool put_names(pc_json_writer *json, const pc_profile *profile) {
    pc_value *native = pc_vmprof_noted_frames(profile, PC_NOTE_NATIVE_FRAME);
    if (!native)
        return false;
    pc_buffer name = {0};
    pc_json_begin_object(json, "addr_name_map");
    for (uint32_t frame = 0; frame < profile->dictionary.frames.len; frame++) {
        char id[16];
        snprintf(id, sizeof id, "%" PRIu32, frame + 1);
        pc_vmprof_add_name(&name, &profile->dictionary, frame, native[frame] != 0);
        pc_json_put_buffer(json, id, &name);
    }
    pc_json_end_object(json);
    pc_buffer_free(&name);
    free(native);
    return true;
}

static bool render_memorygraph(pc_rendering *rendering, pc_error *err) {
    static const pc_series none;
    const pc_profile *profile = &rendering->snapshot->profile;
    const pc_series *series = NULL;
    for (size_t i = 0; !series && i < profile->rows.len; i++)
        series = pc_rank_series(&profile->rows.items[i], &profile->dictionary, PC_SERIES_RESIDENT);
    pc_memory_window window;
    if (!pc_memory_window_init(&window, rendering->request, &profile->dictionary,
                               series ? series : &none, err))
        return false;
    pc_json_writer json = {&rendering->out};
    pc_json_begin_object(&json, NULL);
    pc_memory_window_json(&window, &json, "mem_profile");
    if (!put_names(&json, profile))
        return pc_fail_nomem(err);
    end_graph(&json);
    return true;
}

static void flamegraph(pc_server *server, pc_request *request) {
    pc_run *run = pc_requested_run(server, request);
    if (run)
        pc_render(request, &(pc_render_task){&run, 1, render_flamegraph});
}

static void memorygraph(pc_server *server, pc_request *request) {
    pc_run *run = pc_requested_run(server, request);
    if (run)
        pc_render(request, &(pc_render_task){&run, 1, render_memorygraph, PC_KEEP_WHOLE_SERIES});
}

static void write_error(pc_json_writer *json, unsigned status, const char *cause) {
    if (status == PC_HTTP_BAD_REQUEST) {
        pc_json_begin_array(json, NULL);
        pc_json_put_string(json, NULL, cause);
        pc_json_end_array(json);
    } else {
        pc_json_begin_object(json, NULL);
        pc_json_put_string(json, "detail", cause);
        pc_json_end_object(json);
    }
}

static const pc_error_style errors = {write_error, "Invalid token."};

const pc_route pc_vmprof_server_routes[] = {
    {"POST", "/api/runtime/new", new_run, PC_ROUTE_UPLOAD, .errors = &errors},
    {"POST", "/api/runtime/upload/cpu/*/add", add_cpu, PC_ROUTE_UPLOAD, .errors = &errors},
    {"POST", "/api/runtime/upload/jit/*/add", add_jit, PC_ROUTE_UPLOAD, .errors = &errors},
    {"POST", "/api/runtime/*/freeze", freeze, .errors = &errors},
    {"GET", "/api/flamegraph/*/get", flamegraph, .errors = &errors},
    {"GET", "/api/memorygraph/*/get", memorygraph, .errors = &errors},
    {"GET", "/api/profile", list_runs, .errors = &errors},
    {"GET", "/api/log", list_runs, .errors = &errors},
    {"POST", "/api/profile", add_tree, PC_ROUTE_UPLOAD, .errors = &errors},
    {"POST", "/api/log", add_tree, PC_ROUTE_UPLOAD, .errors = &errors},
    {0},
};
