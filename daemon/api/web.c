/* The page, and the answers that it asks for. */
#include "report/web/endpoints.h"

#include "analysis/imbalance/rank_matrix.h"
#include "daemon/api/api.h"
#include "job/output/formats.h"

enum { MOST_ROWS = 1000000 };

void pc_send_page(pc_request *request, unsigned status) {
    pc_buffer text = {0};
    pc_page_add_policy(&text);
    pc_buffer_add_text(&text, PC_PAGE_MAY_ASK "; frame-ancestors 'none'");
    pc_request_add_header(request, "Content-Security-Policy", pc_buffer_text(&text));
    text.len = 0;
    pc_page_begin(&text, false);
    pc_page_end(&text);
    pc_answer_with(request, status, PC_HTML, &text);
}

void pc_api_page(pc_server *server, pc_request *request) {
    (void)server;
    pc_send_page(request, PC_HTTP_OK);
}

void pc_api_page_of_run(pc_server *server, pc_request *request) {
    if (pc_numbered_run(server, request))
        pc_send_page(request, PC_HTTP_OK);
}

static bool is_set(const pc_request *request, const char *name) {
    const char *value = pc_request_parameter(request, name);
    return value && strcmp(value, "0") != 0 && strcmp(value, "false") != 0;
}

static bool render_answer(pc_rendering *rendering, pc_error *err) {
    const pc_request *request = rendering->request;
    const char *limit = pc_request_parameter(request, "limit");
    char topic[PC_LABEL_SIZE];
    pc_label_set(topic, sizeof topic, request->captures[1]);
    pc_buffer formats = {0};
    pc_output_list_formats(&formats);
    pc_page_question question = {.topic = topic,
                                 .metric = pc_request_parameter(request, "metric"),
                                 .id = pc_request_parameter(request, "id"),
                                 .search = pc_request_parameter(request, "search"),
                                 .rank = pc_request_parameter(request, "rank"),
                                 .series = pc_request_parameter(request, "series"),
                                 .x0 = pc_request_parameter(request, "x0"),
                                 .x1 = pc_request_parameter(request, "x1"),
                                 .limit = limit ? (uint32_t)strtoul(limit, NULL, 10) : 0,
                                 .inverted = is_set(request, "inverted"),
                                 .split = is_set(request, "split"),
                                 .show_all = is_set(request, "show-all"),
                                 .leaks = is_set(request, "leaks"),
                                 .base = rendering->base ? rendering->base->cache : NULL,
                                 .formats = pc_buffer_text(&formats)};
    pc_snapshot *whole = NULL;
    bool ok = (strcmp(topic, "memory-plot") != 0 ||
               pc_snapshot_reread(rendering->snapshot, rendering->server->job, &whole, err)) &&
              pc_page_answer((whole ? whole : rendering->snapshot)->cache, &question,
                             &rendering->out, err);
    pc_snapshot_release(whole);
    pc_buffer_free(&formats);
    return ok;
}

static void answer_about(pc_request *request, const pc_task *task, pc_run *run) {
    (void)task;
    pc_server *server = request->context;
    pc_bytes topic = request->captures[1];
    pc_run *runs[2] = {run};
    bool has_base = pc_request_parameter(request, "base");
    if (has_base && !(runs[1] = pc_requested_base(server, request)))
        return;
    const pc_snapshot *known = runs[0]->snapshot;
    /* The close-up of `view` has its threads split, and merging them again would lose spreads. */
    bool compares = pc_page_compares_ranks(topic);
    bool is_exact = server->options->finished
                        ? compares || pc_page_shows_series(topic) || is_set(request, "split")
                        : compares && known && pc_rank_matrix_is_small(&known->profile);
    pc_render(server, request, runs, has_base ? 2 : 1, has_base, is_exact ? PC_KEEP_RANK_TREES : 0,
              render_answer);
}

void pc_api_page_answer(pc_server *server, pc_request *request) {
    pc_bytes topic = request->captures[1];
    pc_run *run = pc_requested_run(server, request);
    if (!run || !pc_number_parameter(request, "limit", MOST_ROWS, &(uint64_t){0}))
        return;
    if (!pc_page_has_topic(topic))
        pc_refuse(request, PC_HTTP_NOT_FOUND, "there is no such topic");
    else if (!run->snapshot && pc_page_compares_ranks(topic)) /* its size decides on the detail */
        pc_submit(request, request->captures[0], &(pc_task){PC_TASK_LOAD}, answer_about);
    else
        answer_about(request, NULL, run);
}
