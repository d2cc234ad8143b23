/* The list of runs, a run's history, and the routes that delete, save and stop. */
#include "base/text.h"
#include "daemon/api/api.h"
#include "report/render/format_number.h"
#include "report/render/text_table.h"

#include <errno.h>
#include <math.h>
#include <time.h>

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

static void put_run(pc_json_writer *json, const pc_run *run) {
    const pc_run_record *record = &run->record;
    const pc_run_summary *summary = &record->summary;
    pc_json_newline(json);
    pc_json_begin_object(json, NULL);
    pc_json_put_integer(json, "id", record->id);
    pc_json_put_string(json, "name", record->name);
    pc_json_put_string(json, "project", *record->project ? record->project : NULL);
    pc_json_put_double(json, "start", pc_run_start(record));
    pc_json_put_double(json, "duration", summary->duration);
    pc_json_put_double(json, "period", summary->period);
    pc_json_put_double(json, "peak_memory", summary->peak_memory);
    pc_json_put_string(json, "top_function", *summary->top_function ? summary->top_function : NULL);
    pc_json_put_double(json, "updated", record->updated);
    pc_json_put_integer(json, "epoch", record->epoch);
    pc_json_put_integer(json, "bytes", record->bytes);
    pc_json_put_bool(json, "watched", run->is_watched);
    pc_json_end_object(json);
}

static void add_json(const pc_run_list *list, size_t first, size_t end, pc_buffer *out) {
    pc_json_writer json = {out};
    pc_json_begin_object(&json, NULL);
    pc_json_put_integer(&json, "count", list->len);
    pc_json_put_double(&json, "next_offset", end < list->len ? (double)end : NAN);
    pc_json_begin_array(&json, "runs");
    for (size_t i = first; i < end; i++)
        put_run(&json, list->items[i]);
    pc_json_end_array(&json);
    pc_json_end_object(&json);
}

static const pc_heading headings[] = {{"run", PC_WORDS},         {"project", PC_WORDS},
                                      {"start (UTC)", PC_WORDS}, {"duration", PC_NUMBERS},
                                      {"period", PC_NUMBERS},    {"peak memory", PC_NUMBERS},
                                      {"top function", PC_NAMES}};

static void add_figure(pc_table *table, pc_figure (*format)(double), double number) {
    pc_table_add_text(table, PC_PLAIN, isnan(number) ? "" : format(number).text);
}

static void add_row(pc_table *table, const pc_run_record *record) {
    char start[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)pc_run_start(record)}, &parts))
        strftime(start, sizeof start, "%Y-%m-%d %H:%M:%S", &parts);
    pc_table_add_text(table, PC_PLAIN, record->name);
    pc_table_add_text(table, PC_PLAIN, record->project);
    pc_table_add_text(table, PC_PLAIN, start);
    add_figure(table, pc_figure_seconds, record->summary.duration);
    add_figure(table, pc_figure_seconds, record->summary.period);
    add_figure(table, pc_figure_bytes, record->summary.peak_memory);
    pc_table_add_text(table, PC_PLAIN, record->summary.top_function);
}

static void add_table(const pc_run_list *list, size_t first, size_t end, pc_buffer *out) {
    pc_table table = {headings, PC_COUNT(headings)};
    for (size_t i = first; i < end; i++)
        add_row(&table, &list->items[i]->record);
    pc_table_finish(&table, &(pc_render_options){0}, out);
    if (end - first < list->len || !list->len)
        pc_buffer_printf(out, "%zu of %zu runs\n", end - first, list->len);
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
        add_table(&list, first, end, &body);
    else
        add_json(&list, first, end, &body);
    pc_answer(request, pc_wants_text(request) ? PC_TEXT : PC_JSON, &body);
    free(list.items);
}

static void answer_history(pc_request *request, const pc_task *task, pc_run *run) {
    (void)task;
    pc_buffer body = {0};
    pc_json_writer json = {&body};
    pc_json_begin_object(&json, NULL);
    pc_json_begin_array(&json, "points");
    for (size_t i = 0; i < run->history.points.len; i++) {
        const pc_history_point *point = &run->history.points.items[i];
        pc_json_newline(&json);
        pc_json_begin_object(&json, NULL);
        pc_json_put_double(&json, "time", point->time);
        pc_json_put_integer(&json, "epoch", point->epoch);
        pc_totals_put(&json, &point->totals);
        pc_json_end_object(&json);
    }
    pc_json_end_array(&json);
    pc_json_end_object(&json);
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
    pc_json_writer json = {&body};
    if (!is_text) {
        pc_json_begin_object(&json, NULL);
        pc_json_put_string(&json, "status", "ok");
        pc_json_begin_array(&json, "written");
    }
    for (size_t i = 0; has_written && i < server->lifecycle.commit->count; i++) {
        pc_bytes path = pc_bytes_of(server->lifecycle.commit->outputs[i].target.text);
        if (is_text) {
            pc_buffer_add_text(&body, "wrote ");
            pc_text_add_printable(&body, path);
            pc_buffer_add_byte(&body, '\n');
        } else {
            pc_json_put_bytes(&json, NULL, path);
        }
    }
    if (!is_text) {
        pc_json_end_array(&json);
        pc_json_end_object(&json);
    }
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
