/* Answers and refuses requests, and reads the parameters that several routes share. */
#include "base/text.h"
#include "daemon/api/api.h"

#include <inttypes.h>

void pc_answer_with(pc_request *request, unsigned status, const char *type, pc_buffer *body) {
    ((pc_server *)request->context)->answers[status / 100]++;
    pc_request_answer(request, status, type, body);
}

void pc_answer(pc_request *request, const char *type, pc_buffer *body) {
    pc_answer_with(request, PC_HTTP_OK, type, body);
}

void pc_refuse(pc_request *request, unsigned status, const char *cause) {
    pc_buffer body = {0};
    pc_json_writer json = {&body};
    if (request->route && request->route->errors) {
        request->route->errors->write(&json, status, cause);
    } else {
        pc_json_begin_object(&json, NULL);
        pc_json_put_string(&json, "error", cause);
        pc_json_end_object(&json);
    }
    if (status == PC_HTTP_TOO_MANY || status == PC_HTTP_UNAVAILABLE)
        pc_request_add_header(request, "Retry-After", "1");
    pc_answer_with(request, status, PC_JSON, &body);
}

void pc_refuse_for(pc_request *request, const pc_error *err) {
    pc_refuse(request,
              err->code == PC_ERR_NOMEM   ? PC_HTTP_UNAVAILABLE
              : err->code == PC_ERR_IO    ? PC_HTTP_SERVER_ERROR
              : err->code == PC_ERR_LIMIT ? PC_HTTP_TOO_LARGE
                                          : PC_HTTP_BAD_REQUEST,
              err->text);
}

static pc_run *require_run(pc_request *request, pc_run *run) {
    pc_error err;
    if (!run) {
        pc_error_set(&err, PC_ERR_EMPTY,
                     "there is no run '%.*s'; `profconcat query runs` lists them",
                     PC_BYTES_ARGS(request->captures[0]));
        pc_refuse(request, PC_HTTP_NOT_FOUND, err.text);
    }
    return run;
}

pc_run *pc_requested_run(pc_server *server, pc_request *request) {
    return require_run(request, pc_runs_find(&server->runs, request->captures[0]));
}

pc_run *pc_requested_base(pc_server *server, pc_request *request) {
    const char *name = pc_request_parameter(request, "base");
    pc_run *base = name ? pc_runs_find(&server->runs, pc_bytes_of(name)) : NULL;
    if (!base)
        pc_refuse(request, name ? PC_HTTP_NOT_FOUND : PC_HTTP_BAD_REQUEST,
                  name ? "base: there is no such run" : "give base=RUN, the run to compare with");
    return base;
}

pc_run *pc_numbered_run(pc_server *server, pc_request *request) {
    int64_t id = strtoll((const char *)request->captures[0].data, NULL, 10);
    return require_run(request, pc_runs_find_id(&server->runs, id));
}

bool pc_number_parameter(pc_request *request, const char *name, uint64_t most, uint64_t *number) {
    const char *text = pc_request_parameter(request, name);
    if (!text)
        return true;
    char *end;
    *number = strtoull(text, &end, 10);
    if (pc_is_digit(*text) && !*end && *number <= most)
        return true;
    pc_error err;
    pc_error_set(&err, PC_ERR_USAGE, "%s: give a whole number up to %" PRIu64, name, most);
    pc_refuse_for(request, &err);
    return false;
}

bool pc_wants_text(const pc_request *request) {
    const char *format = pc_request_parameter(request, "format");
    return format && strcmp(format, "text") == 0;
}

void pc_add_staleness(const pc_server *server, pc_request *request) {
    pc_buffer text = {0};
    pc_lifecycle_add_warning(&server->lifecycle, &text);
    if (text.len)
        pc_request_add_header(request, PC_WARNING_HEADER, pc_buffer_text(&text));
    pc_buffer_free(&text);
    if (!server->stale_ranks.len)
        return;
    enum { RANGES_MAX = 100 }; /* headers that outgrow a connection's memory lose the answer */
    pc_rankset shown = pc_rankset_head(&server->stale_ranks, RANGES_MAX);
    pc_rankset_format(&shown, &text);
    pc_request_add_header(request, PC_STALE_RANKS_HEADER, pc_buffer_text(&text));
    text.len = 0;
    pc_buffer_printf(&text, "%.3f", pc_stale_since(&server->stale));
    pc_request_add_header(request, PC_STALE_SINCE_HEADER, pc_buffer_text(&text));
    pc_buffer_free(&text);
}
