/* The reports and the downloads, of a run or of a whole project. */
#include "daemon/api/api.h"
#include "job/output/formats.h"
#include "job/read/refilter.h"

static const char *const reports[] = {"top",       "tree",  "callers", "callees",
                                      "imbalance", "ranks", "memory",  "diff"};

static const struct {
    const char *format, *type;
} types[] = {{"pcprof", PC_MSGPACK},  {"svg", "image/svg+xml"}, {"folded", PC_TEXT},
             {"html", PC_HTML},       {"speedscope", PC_JSON},  {"pyinstrument", PC_JSON},
             {"vmprof-json", PC_JSON}};

bool pc_render_as(pc_rendering *rendering, const char *name, pc_error *err) {
    const char *frames = pc_request_parameter(rendering->request, "frames");
    const pc_merge_options job = {.format = name,
                                  .metric = pc_request_parameter(rendering->request, "metric"),
                                  .bare_names = frames && strcmp(frames, "name") == 0,
                                  .quiet = true};
    if (frames && !job.bare_names && strcmp(frames, "full") != 0)
        return pc_fail(err, PC_ERR_USAGE, "frames: give full or name");
    const pc_format *format = pc_output_format(&job, "", err);
    return format &&
           pc_output_write(&job, format, name, &rendering->snapshot->profile, &rendering->out, err);
}

static bool render_profile(pc_rendering *rendering, pc_error *err) {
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

static const char *report_called(pc_bytes name) {
    for (size_t i = 0; i < PC_COUNT(reports); i++)
        if (pc_bytes_is(name, reports[i]))
            return reports[i];
    return NULL;
}

static bool render_report(pc_rendering *rendering, pc_error *err) {
    const pc_request *request = rendering->request;
    if (!rendering->snapshot->totals.ranks && pc_bytes_is(request->captures[1], "imbalance"))
        return pc_fail(err, PC_ERR_EMPTY, "no dump has been read yet");
    pc_snapshot *whole = NULL;
    if (pc_bytes_is(request->captures[1], "memory") &&
        !pc_snapshot_reread(rendering->snapshot, rendering->server->job, &whole, err))
        return false;
    pc_question question = {report_called(request->captures[1]),
                            request->parameters.items,
                            request->parameters.len,
                            &(whole ? whole : rendering->snapshot)->profile,
                            rendering->base ? &rendering->base->profile : NULL,
                            &rendering->out};
    bool ok = rendering->server->options->reporter(&question, err);
    rendering->type = question.type;
    pc_snapshot_release(whole);
    return ok;
}

static unsigned detail_for(const pc_request *request) {
    const char *per_rank = pc_request_parameter(request, "per-rank");
    const char *format = pc_request_parameter(request, "format");
    const pc_server *server = request->context;
    if (server->options->finished && format && strcmp(format, "html") == 0)
        return PC_KEEP_RANK_TREES; /* all that `view` itself shows */
    if (!report_called(request->captures[1]))
        return per_rank && strcmp(per_rank, "all") == 0 ? PC_KEEP_RANK_VALUES : 0;
    for (size_t i = 0; i < request->parameters.len; i++)
        if (pc_refilters_each_rank(pc_bytes_of(request->parameters.items[i].name)))
            return PC_KEEP_RANK_VALUES;
    return pc_compares_ranks(request->captures[1]) ? PC_KEEP_RANK_TREES : 0;
}

/* Each of these answers if it is false. */

static bool find_project(pc_server *server, pc_request *request, pc_run_list *runs) {
    char project[PC_LABEL_SIZE];
    pc_label_set(project, sizeof project, request->captures[0]);
    bool ok = pc_list_runs(server, project, runs);
    if (!ok || !runs->len)
        pc_refuse(request, ok ? PC_HTTP_NOT_FOUND : PC_HTTP_UNAVAILABLE,
                  ok ? "there is no such project" : "out of memory");
    return ok && runs->len;
}

static bool add_run(pc_request *request, pc_run_list *runs, pc_run *run) {
    bool ok = run && PC_PUSH(*runs, run); /* NOLINT(bugprone-sizeof-expression): of pointers */
    if (run && !ok)
        pc_refuse(request, PC_HTTP_UNAVAILABLE, "out of memory");
    return ok;
}

void pc_api_report(pc_server *server, pc_request *request) {
    pc_bytes view = request->captures[1];
    bool is_diff = pc_bytes_is(view, "diff");
    pc_render_function *render = pc_bytes_is(view, "profile")  ? render_profile
                                 : pc_bytes_is(view, "totals") ? pc_render_totals
                                 : report_called(view)         ? render_report
                                                               : NULL;
    if (!render) {
        pc_refuse(request, PC_HTTP_NOT_FOUND, "there is no such route");
        return;
    }
    pc_run_list runs = {0};
    bool ok = request->route->flags & PC_ROUTE_PROJECT
                  ? find_project(server, request, &runs)
                  : add_run(request, &runs, pc_requested_run(server, request));
    if (ok && (!is_diff || add_run(request, &runs, pc_requested_base(server, request))))
        pc_render(server, request, runs.items, runs.len, is_diff, detail_for(request), render);
    free(runs.items);
}
