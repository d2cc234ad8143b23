/* Takes uploads, and hands a request's task to its run. */
#include "base/clock.h"
#include "base/text.h"
#include "daemon/api/api.h"

enum { BODIES_QUEUED = 4, KEY_MAX = 255 };

typedef struct {
    pc_task task;
    pc_success *succeed;
} request_task;

bool pc_has_room_for_upload(pc_server *server, pc_request *request) {
    bool has_room = server->runs.queued < server->options->queue_limit &&
                    server->runs.queued_bytes / BODIES_QUEUED < server->options->runs.body_limit;
    if (!has_room)
        pc_refuse(request, PC_HTTP_TOO_MANY, "too many uploads are waiting; see --max-queued");
    return has_room;
}

static void end_task(pc_task *task, pc_run *run) {
    pc_request *request = task->context;
    pc_buffer_free(&request->body);
    if (task->status)
        pc_refuse(request, task->status, task->cause.text);
    else if (task->kind == PC_TASK_LOAD && !pc_run_is_shown(run))
        pc_refuse(request, PC_HTTP_NOT_FOUND, "the run has just been deleted");
    else if (!run->snapshot && task->kind == PC_TASK_LOAD)
        pc_refuse(request, PC_HTTP_UNAVAILABLE, "the run is being read again");
    else
        ((request_task *)task)->succeed(request, task, run);
    free(task);
}

void pc_submit(pc_request *request, pc_bytes name, const pc_task *task, pc_success *succeed) {
    pc_runs *runs = &((pc_server *)request->context)->runs;
    pc_error err;
    if (!pc_runs_check_name(runs, name, &err)) {
        if (err.code == PC_ERR_UNSUPPORTED)
            pc_refuse(request, PC_HTTP_FORBIDDEN, err.text);
        else
            pc_refuse_for(request, &err);
        return;
    }
    if (runs->store && request->body.len > PC_STORED_BODY_MAX) {
        pc_refuse(request, PC_HTTP_TOO_LARGE, "the body is larger than the store takes");
        return;
    }
    request_task *copy = malloc(sizeof *copy);
    pc_run *run = copy ? pc_runs_get(runs, name) : NULL;
    if (!run) {
        free(copy);
        pc_refuse(request, PC_HTTP_UNAVAILABLE, "out of memory");
        return;
    }
    *copy = (request_task){*task, succeed};
    copy->task.context = request;
    copy->task.done = end_task;
    if (task->kind == PC_TASK_UPLOAD)
        copy->task.upload.body = pc_buffer_bytes(&request->body);
    pc_run_submit(run, &copy->task);
}

void pc_answer_when_loaded(pc_server *server, pc_request *request, pc_success *answer) {
    pc_run *run = pc_requested_run(server, request);
    if (!run)
        return;
    run->used = pc_clock_now();
    if (run->snapshot)
        answer(request, NULL, run);
    else
        pc_submit(request, request->captures[0], &(pc_task){PC_TASK_LOAD}, answer);
}

static void acknowledge(pc_request *request, const pc_task *task, pc_run *run) {
    pc_buffer body = {0};
    pc_json_writer json = {&body};
    pc_json_begin_object(&json, NULL);
    pc_json_put_string(&json, "run", run->record.name);
    pc_json_put_integer(&json, "rank", task->upload.rank);
    pc_json_put_integer(&json, "epoch", run->record.epoch);
    pc_json_put_bool(&json, "repeat", task->is_repeat);
    pc_json_put_bool(&json, "replaced", task->has_replaced);
    pc_json_put_bool(&json, "also_watched", task->is_also_watched);
    if (task->is_cut)
        pc_json_put_string(&json, "cut", task->cause.text);
    pc_json_end_object(&json);
    pc_answer(request, PC_JSON, &body);
}

static void upload(pc_request *request, pc_upload what) {
    what.origin = pc_request_header(request, PC_ORIGIN_HEADER);
    pc_task task = {PC_TASK_UPLOAD, what};
    const char *project = pc_request_parameter(request, "project");
    pc_error err;
    if (project && !pc_check_path_name("project", pc_bytes_of(project), &err)) {
        pc_refuse_for(request, &err);
        return;
    }
    pc_label_set(task.reading.project, PC_LABEL_SIZE, pc_bytes_of(project ? project : ""));
    if (pc_request_unwrap_form(request, "file", &err))
        pc_submit(request, request->captures[0], &task, acknowledge);
    else
        pc_refuse_for(request, &err);
}

void pc_api_put_rank(pc_server *server, pc_request *request) {
    (void)server;
    const char *text = (const char *)request->captures[1].data;
    unsigned long long rank = strtoull(text, NULL, 10);
    const char *file = pc_request_parameter(request, "file");
    pc_error err;
    if (file &&
        (!pc_check_path_name("file", pc_bytes_of(file), &err) || strstr(file, PC_ORIGIN_START)))
        pc_refuse(request, PC_HTTP_BAD_REQUEST, "`file` is no name that a file can be sent under");
    else if (strspn(text, "0123456789") == request->captures[1].len && rank <= PC_RANK_MAX)
        upload(request, (pc_upload){PC_UPLOAD_RANK, (uint32_t)rank, .file = file});
    else
        pc_refuse(request, PC_HTTP_BAD_REQUEST, "a rank is a whole number below 2^31");
}

void pc_api_put_file(pc_server *server, pc_request *request) {
    (void)server;
    pc_error err;
    if (pc_check_path_name("file", request->captures[1], &err))
        upload(request,
               (pc_upload){PC_UPLOAD_FILE, .key = (const char *)request->captures[1].data});
    else
        pc_refuse_for(request, &err);
}

void pc_api_add_profile(pc_server *server, pc_request *request) {
    (void)server;
    const char *key = pc_request_header(request, "Idempotency-Key");
    if (!key || (*key && strlen(key) <= KEY_MAX))
        upload(request, (pc_upload){PC_UPLOAD_PROFILE, .key = key});
    else
        pc_refuse(request, PC_HTTP_BAD_REQUEST, "an Idempotency-Key is 1 to 255 bytes");
}
