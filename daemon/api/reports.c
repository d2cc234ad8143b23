/* The routes of the registry's reports and of the page's answers, and a run or project as a file.
 */
#include "base/text.h"
#include "daemon/api/api.h"
#include "job/input_options.h"
#include "job/output/formats.h"
#include "job/read/refilter.h"

/* The runs that a request is about. Each of these answers if it is false. */

static bool add_run(pc_request *request, pc_run_list *runs, pc_run *run) {
    if (!run)
        return false;
    if (PC_PUSH(*runs, run)) /* NOLINT(bugprone-sizeof-expression): of pointers */
        return true;
    pc_refuse(request, PC_HTTP_UNAVAILABLE, "out of memory");
    return false;
}

static bool find_runs(pc_server *server, pc_request *request, pc_run_list *runs) {
    if (!(request->route->flags & PC_ROUTE_PROJECT))
        return add_run(request, runs, pc_requested_run(server, request));
    char project[PC_LABEL_SIZE];
    pc_label_set(project, sizeof project, request->captures[0]);
    if (!pc_list_runs(server, project, runs)) {
        pc_refuse(request, PC_HTTP_UNAVAILABLE, "out of memory");
        return false;
    }
    if (!runs->len)
        pc_refuse(request, PC_HTTP_NOT_FOUND, "there is no such project");
    return runs->len;
}

static void render_sum(pc_server *server, pc_request *request, unsigned keep,
                       pc_render_function *render) {
    pc_run_list runs = {0};
    if (find_runs(server, request, &runs))
        pc_render(request, &(pc_render_task){runs.items, runs.len, render, keep});
    free(runs.items);
}

void pc_api_project_totals(pc_server *server, pc_request *request) {
    render_sum(server, request, 0, pc_render_totals);
}

/* Files */

bool pc_render_as(pc_rendering *rendering, const char *name, pc_error *err) {
    const char *frames = pc_request_parameter(rendering->request, "frames");
    const char *per_rank = pc_request_parameter(rendering->request, "per-rank");
    const pc_merge_options options = {.format = name,
                                      .metric = pc_request_parameter(rendering->request, "metric"),
                                      .bare_names = frames && strcmp(frames, "name") == 0,
                                      .only_largest =
                                          per_rank ? strcmp(per_rank, "top") == 0
                                                   : rendering->server->merge_options->only_largest,
                                      .waits = rendering->server->merge_options->waits,
                                      .quiet = true};
    if (frames && !options.bare_names && strcmp(frames, "full") != 0)
        return pc_fail(err, PC_ERR_USAGE, "frames: give full or name");
    const pc_format *format = pc_output_format(&options, "", err);
    return format && pc_output_write(&options, format, name, &rendering->snapshot->profile,
                                     &rendering->out, err);
}

static bool render_profile(pc_rendering *rendering, pc_error *err) {
    static const struct {
        const char *format, *type;
    } types[] = {{"pcprof", PC_MSGPACK},  {"svg", "image/svg+xml"}, {"folded", PC_TEXT},
                 {"html", PC_HTML},       {"speedscope", PC_JSON},  {"pyinstrument", PC_JSON},
                 {"vmprof-json", PC_JSON}};
    const char *format = pc_request_parameter(rendering->request, "format");
    format = format ? format : "pcprof";
    rendering->type = "application/octet-stream";
    if (pc_request_parameter(rendering->request, "download")) /* a browser would inflate it */
        return pc_render_as(rendering, format, err);
    rendering->is_gzipped = strcmp(format, "pcprof") == 0;
    for (size_t i = 0; i < PC_COUNT(types); i++)
        if (strcmp(format, types[i].format) == 0)
            rendering->type = types[i].type;
    return pc_render_as(rendering, format, err);
}

void pc_api_profile(pc_server *server, pc_request *request) {
    const char *per_rank = pc_request_parameter(request, "per-rank");
    unsigned keep = per_rank && strcmp(per_rank, "all") == 0 ? PC_KEEP_RANK_VALUES : 0;
    render_sum(server, request, keep, render_profile);
}

/* Reports */

enum { USUAL_BUDGET = 2000 };

typedef struct {
    pc_report_request request;
    pc_merge_options reading; /* which ranks and stacks to use */
    pc_report_answer answer;
    bool is_of_page;
    int exit_status; /* that the command would have */
} report_task;

void pc_api_add_report_options(pc_report_request *request, pc_merge_options *reading,
                               pc_option_set *options) {
    options->is_request = true;
    pc_report_request_add_options(request, options);
    pc_options_add(options, NULL, pc_input_options, reading);
}

static bool parse(report_task *task, const pc_server *server, const pc_request *http,
                  pc_error *err) {
    pc_report_request *request = &task->request;
    pc_option_set options = {0};
    request->waits = server->merge_options->waits;
    request->budget = USUAL_BUDGET;
    pc_api_add_report_options(request, &task->reading, &options);
    for (size_t i = 0; i < http->parameters.len; i++) {
        pc_parameter given = http->parameters.items[i];
        if (strcmp(given.name, "token") != 0 &&
            !pc_options_take_parameter(&options, given.name, given.value, err))
            return false;
    }
    if (!pc_report_request_finish(request, PC_AS_JSON, err))
        return false;
    pc_merge_options_add_needs(&task->reading, &request->needs);
    /* The run has neither unless they are wanted. */
    task->reading.renames.keep_addresses = task->reading.renames.keep_arguments = true;
    return true;
}

/* Notes the ranks that the request names or expects, and the run lacks. The size that the dumps
 * tell of is not expected, since the ranks of a running job come one by one. */
static bool note_missing_ranks(report_task *task, const pc_profile *profile, pc_error *err) {
    const pc_merge_options *reading = &task->reading;
    uint32_t count = reading->expect_ranks;
    pc_range range = {0, count - 1};
    const pc_rankset all = {&range, count && count != PC_NONE};
    pc_rankset missing = {0};
    if (!pc_rankset_difference(&missing, reading->only_ranks.len ? &reading->only_ranks : &all,
                               &profile->ranks)) {
        pc_rankset_free(&missing);
        return pc_fail_nomem(err);
    }
    if (missing.len) {
        pc_buffer_printf(&task->answer.note, "%smissing ", task->answer.note.len ? "; " : "");
        pc_rankset_describe(&missing, &task->answer.note);
    }
    task->exit_status = task->answer.has_regressed ? PC_EXIT_REGRESSED
                        : missing.len              ? PC_EXIT_PARTIAL
                                                   : PC_EXIT_OK;
    pc_rankset_free(&missing);
    return pc_buffer_finish(&task->answer.note, err);
}

/* Points `*profile`, unless it is NULL, to a selected and filtered copy in `copy`. */
static bool refilter(const pc_merge_options *reading, const pc_profile **profile, pc_profile *copy,
                     pc_error *err) {
    if (!*profile || !pc_merge_options_change_ranks(reading))
        return true;
    if (!pc_refilter(reading, *profile, copy, err))
        return false;
    *profile = copy;
    if (reading->only_ranks.len && !copy->ranks.len)
        return pc_fail(err, PC_ERR_EMPTY, "the run has none of the ranks that --ranks names");
    return true;
}

static bool render_snapshot(report_task *task, const pc_rendering *rendering, pc_error *err) {
    const pc_daemon_options *options = rendering->server->options;
    const pc_snapshot *snapshot = rendering->snapshot;
    const pc_snapshot *base = rendering->base;
    pc_buffer formats = {0};
    pc_output_list_formats(&formats);
    pc_report_data data = {&snapshot->profile, base ? &base->profile : NULL, snapshot->cache,
                           base ? base->cache : NULL, pc_buffer_text(&formats)};
    data.sources = &options->sources;
    data.written = options->finished ? options->written : rendering->record.updated;
    pc_profile copy = {0};
    pc_profile base_copy = {0};
    bool ok = refilter(&task->reading, &data.profile, &copy, err) &&
              refilter(&task->reading, &data.base, &base_copy, err);
    if (data.profile != &snapshot->profile) /* the caches are of the runs as they are */
        data.cache = data.base_cache = NULL;
    ok = ok && pc_report_render(&task->request, &data, &task->answer, err);
    pc_profile_free(&copy);
    pc_profile_free(&base_copy);
    pc_scratch_free(&formats, task->answer.out);
    return ok;
}

static bool render_report(pc_rendering *rendering, pc_error *err) {
    report_task *task = rendering->context;
    const pc_snapshot *snapshot = rendering->snapshot;
    rendering->type = pc_form_content_type(task->request.view.form);
    task->answer.out = &rendering->out;
    bool ok = render_snapshot(task, rendering, err);
    if (!ok && !snapshot->totals.ranks && err->code != PC_ERR_NOMEM)
        return pc_fail(err, PC_ERR_EMPTY, "no dump has been read yet");
    return ok && (task->is_of_page || note_missing_ranks(task, &snapshot->profile, err));
}

static void free_task(report_task *task) {
    pc_report_request_free(&task->request);
    pc_merge_options_free(&task->reading);
    pc_buffer_free(&task->answer.note);
    free(task);
}

/* Tells in headers what the command would log, and how it would exit. */
static void finish_report(pc_rendering *rendering, const pc_error *outcome) {
    report_task *task = rendering->context;
    char note[PC_NOTE_HEADER_SIZE];
    pc_buffer text = {0};
    pc_text_add_printable(&text, pc_buffer_bytes(&task->answer.note));
    pc_label_set(note, sizeof note, pc_buffer_bytes(&text));
    pc_scratch_free(&text, &rendering->out);
    if (outcome->code)
        task->exit_status = outcome->code == PC_ERR_USAGE ? PC_EXIT_USAGE : PC_EXIT_FAILED;
    else
        pc_request_add_header(rendering->request, PC_NOTE_HEADER, note);
    if (task->exit_status)
        pc_request_add_header(rendering->request, PC_EXIT_STATUS_HEADER,
                              (char[]){(char)('0' + task->exit_status), 0});
    free_task(task);
}

/* True if the task is now the rendering's. Otherwise the request has been answered. */
static bool start(report_task *task, const pc_report *report, pc_request *request,
                  pc_run_list *runs) {
    pc_server *server = request->context;
    pc_error err;
    if (!find_runs(server, request, runs))
        return false;
    if (!pc_report_request_init(&task->request, report, &err) ||
        !parse(task, server, request, &err)) {
        pc_refuse_for(request, &err);
        return false;
    }
    bool has_base = task->request.base || report->takes & PC_TAKES_BASE;
    if (has_base && !add_run(request, runs, pc_requested_base(server, request)))
        return false;
    unsigned keep = task->request.needs.keep & PC_KEEP_RANK_VALUES;
    if (pc_merge_options_change_ranks(&task->reading))
        keep = PC_KEEP_RANK_VALUES;
    if (task->request.needs.whole_series)
        keep |= PC_KEEP_WHOLE_SERIES;
    if (task->request.needs.intervals)
        keep |= PC_KEEP_REWRITE_TIMES;
    pc_render(request, &(pc_render_task){runs->items, runs->len, render_report, keep, has_base,
                                         task, finish_report});
    return true;
}

static const pc_report *requested_report(const pc_request *request) {
    return pc_report_named(request->captures[1], request->route->flags & PC_ROUTE_PAGE);
}

void pc_api_report(pc_server *server, pc_request *request) {
    (void)server;
    const pc_report *report = requested_report(request);
    if (!report) {
        pc_refuse(request, PC_HTTP_NOT_FOUND, "there is no such route");
        return;
    }
    report_task *task = calloc(1, sizeof *task);
    if (!task) {
        pc_refuse(request, PC_HTTP_UNAVAILABLE, "out of memory");
        return;
    }
    task->is_of_page = request->route->flags & PC_ROUTE_PAGE;
    pc_run_list runs = {0};
    if (!start(task, report, request, &runs))
        free_task(task);
    free(runs.items);
}
