/* The list of runs, a run's history, and the routes that delete, save and stop. */
#include "base/text.h"
#include "daemon/api/api.h"
#include "report/render/json_values.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

enum { PAGE = 100 };

static int newest_first(const void *a, const void *b) {
    return PC_ORDER((*(pc_run *const *)b)->record.id, (*(pc_run *const *)a)->record.id);
}

bool pc_list_runs(const pc_server *server, const char *project, pc_run_list *list) {
    /* NOLINTBEGIN(bugprone-sizeof-expression): a vector of pointers */
    for (size_t i = 0; i < server->runs.by_name.len; i++) {
        pc_run *run = server->runs.by_name.items[i];
        if (pc_run_is_shown(run) && (!project || strcmp(project, run->record.project) == 0) &&
            !PC_PUSH(*list, run))
            return false;
    }
    PC_SORT(*list, newest_first);
    /* NOLINTEND(bugprone-sizeof-expression) */
    return true;
}

static void add_text_member(const char *key, const char *text, pc_buffer *out) {
    pc_buffer_printf(out, ", \"%s\": %s", key, *text ? "" : "null");
    if (*text)
        pc_text_add_json(out, pc_bytes_of(text));
}

static void add_number_member(const char *key, double number, pc_buffer *out) {
    pc_buffer_printf(out, ", \"%s\": ", key);
    pc_json_double(out, number);
}

static void add_run(const pc_run *run, pc_buffer *out) {
    const pc_run_record *record = &run->record;
    pc_buffer_printf(out, "{\"id\": %" PRId64, record->id);
    add_text_member("name", record->name, out);
    add_text_member("project", record->project, out);
    add_number_member("start", pc_run_start(record), out);
    add_number_member("duration", record->digest.duration, out);
    add_number_member("period", record->digest.period, out);
    add_number_member("peak_memory", record->digest.peak_memory, out);
    add_text_member("top_function", record->digest.top_function, out);
    add_number_member("updated", record->updated, out);
    pc_buffer_printf(out, ", \"epoch\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"watched\": %s}",
                     record->epoch, record->bytes, run->is_watched ? "true" : "false");
}

static void add_page(const pc_run_list *list, size_t first, size_t end, pc_buffer *out) {
    pc_buffer_printf(out, "{\"count\": %zu, \"next_offset\": ", list->len);
    pc_json_double(out, end < list->len ? (double)end : NAN);
    pc_buffer_add_text(out, ", \"runs\": [");
    for (size_t i = first; i < end; i++) {
        pc_buffer_add_text(out, i > first ? ",\n" : "\n");
        add_run(list->items[i], out);
    }
    pc_buffer_add_text(out, "]}\n");
}

void pc_api_runs(pc_server *server, pc_request *request) {
    uint64_t offset = 0;
    uint64_t limit = PAGE;
    if (!pc_number_parameter(request, "offset", INT32_MAX, &offset) ||
        !pc_number_parameter(request, "limit", PC_RUNS_PAGE_MAX, &limit))
        return;
    pc_run_list list = {0};
    pc_buffer body = {0};
    if (!pc_list_runs(server, pc_request_parameter(request, "project"), &list))
        body.failure = ENOMEM;
    size_t first = PC_MIN(offset, list.len);
    size_t end = PC_MIN(offset + limit, list.len);
    if (pc_wants_text(request))
        pc_run_table(&list, first, end, &body);
    else
        add_page(&list, first, end, &body);
    pc_answer(request, pc_wants_text(request) ? PC_TEXT : PC_JSON, &body);
    free(list.items);
}

static void answer_history(pc_request *request, const pc_task *task, pc_run *run) {
    (void)task;
    pc_buffer body = {0};
    pc_buffer_add_text(&body, "{\"points\": [");
    for (size_t i = 0; i < run->history.points.len; i++) {
        const pc_moment *moment = &run->history.points.items[i];
        pc_buffer_printf(&body, "%s\n{\"time\": %.3f, \"epoch\": %" PRIu64 ", ", i ? "," : "",
                         moment->time, moment->epoch);
        pc_totals_add_members(&moment->totals, &body);
        pc_buffer_add_text(&body, "}");
    }
    pc_buffer_add_text(&body, "]}\n");
    if (run->is_watched)
        pc_add_staleness(request->context, request);
    pc_answer(request, PC_JSON, &body);
}

void pc_api_history(pc_server *server, pc_request *request) {
    pc_run *run = pc_requested_run(server, request);
    if (run && run->history.seen)
        answer_history(request, NULL, run);
    else if (run)
        pc_submit(request, request->captures[0], &(pc_task){PC_TASK_LOAD}, answer_history);
}

void pc_api_confirm(pc_request *request, bool has_written) {
    const pc_server *server = request->context;
    bool is_text = pc_wants_text(request);
    pc_buffer body = {0};
    pc_buffer_add_text(&body, is_text ? "" : "{\"status\": \"ok\", \"written\": [");
    for (size_t i = 0; has_written && i < server->lifecycle.commit->count; i++) {
        pc_bytes path = pc_bytes_of(server->lifecycle.commit->outputs[i].target.text);
        pc_buffer_add_text(&body, is_text ? "wrote " : i ? ", " : "");
        (is_text ? pc_text_add_printable : pc_text_add_json)(&body, path);
        pc_buffer_add_text(&body, is_text ? "\n" : "");
    }
    pc_buffer_add_text(&body, is_text ? "" : "]}\n");
    pc_add_staleness(server, request);
    pc_answer(request, is_text ? PC_TEXT : PC_JSON, &body);
}

static void confirm_deletion(pc_request *request, const pc_task *task, pc_run *run) {
    (void)task;
    if (run->is_watched)
        pc_lifecycle_request(&((pc_server *)request->context)->lifecycle, PC_CONTROL_CLEAR,
                             request);
    else
        pc_api_confirm(request, false);
}

void pc_api_delete(pc_server *server, pc_request *request) {
    if (pc_requested_run(server, request))
        pc_submit(request, request->captures[0], &(pc_task){PC_TASK_DELETE}, confirm_deletion);
}

void pc_api_dump(pc_server *server, pc_request *request) {
    pc_lifecycle_request(&server->lifecycle, PC_CONTROL_DUMP, request);
}

void pc_api_stop(pc_server *server, pc_request *request) {
    pc_lifecycle_request(&server->lifecycle, PC_CONTROL_STOP, request);
}
