/* For a report, `query` parses the report's own options and sends them as parameters, with what
 * this terminal can show. The daemon's answer is then what the command would print. */
#include "cli/network/query.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/network/client_options.h"
#include "cli/report_command.h"

#include <stdio.h>
#include <unistd.h>

const pc_query_word pc_query_words[] = {
    {"totals", "ranks, functions, calls and time", "GET", "totals"},
    {"history", "the totals over time", "GET", "history"},
    {"runs", "the list of runs", "GET", "/api/v1/runs"},
    {"url", "an address for the browser, with the token", NULL, "/"},
    {"dump", "look at the files and write the outputs now", "POST", "/api/v1/dump"},
    {"clear", "forget a run", "DELETE", ""},
    {"stop", "dump, and end the daemon", "POST", "/api/v1/stop"},
    {0},
};

typedef struct {
    pc_target target;
    const char *base;
    bool watches, as_json;
    uint32_t limit; /* or 0 */

    size_t own_options;        /* those after them are the report's */
    const pc_query_word *word; /* NULL for a report */
    pc_connection connection;
} settings;

static const pc_option options[] = {
    PC_TARGET_OPTIONS(settings),
    {"project", 0, "NAME", pc_parse_text, offsetof(settings, target.project),
     "add up all runs of this project"},
    {"base", 0, "NAME", pc_parse_text, offsetof(settings, base),
     "for diff: the run to compare with"},
    {"watch", 0, NULL, pc_parse_flag, offsetof(settings, watches),
     "print again at each change, until the daemon stops"},
    {"json", 0, NULL, pc_parse_flag, offsetof(settings, as_json), "print JSON"},
    {"limit", 'n', "N|all", pc_parse_limit, offsetof(settings, limit),
     "for runs: how many to list, the newest first\n(default and maximum 1000)"},
    {0},
};

/* Requests */

static void add_route(const pc_target *target, const char *route, pc_form form, pc_buffer *path) {
    if (*route != '/' && target->project) {
        pc_buffer_add_text(path, "/api/v1/projects/");
        pc_text_add_percent_encoded(path, target->project);
    } else if (*route != '/') {
        pc_url_add_run(path, target->run);
    }
    pc_buffer_printf(path, "%s%s?format=%s", *route == '/' ? "" : "/", route, pc_form_name(form));
}

static void add_parameter(const char *name, const char *value, pc_buffer *path) {
    if (!value)
        return;
    pc_buffer_printf(path, "&%s=", name);
    pc_text_add_percent_encoded(path, value);
}

static void add_word_path(const settings *chosen, const pc_query_word *word, bool as_json,
                          pc_buffer *path) {
    add_route(&chosen->target, word->route, as_json ? PC_AS_JSON : PC_AS_TEXT, path);
    if (strcmp(word->word, "runs") != 0)
        return;
    pc_buffer_printf(path, "&limit=%u",
                     PC_MIN(chosen->limit ? chosen->limit : UINT32_MAX, PC_RUNS_PAGE_MAX));
    add_parameter("project", chosen->target.project, path);
}

static void add_report_path(const pc_invocation *call, pc_buffer *path) {
    const settings *chosen = call->settings;
    const pc_report_request *request = &call->request;
    const pc_render_options *view = &request->view;
    add_route(&chosen->target, request->report->name, view->form, path);
    add_parameter("function", request->function, path);
    add_parameter("base", chosen->base, path);
    for (size_t i = 0; i < call->given.len; i++) {
        pc_given_option given = call->given.items[i];
        const pc_option *option = given.bound->option;
        if (given.bound >= call->options.items + chosen->own_options &&
            option->scope == PC_ANYWHERE)
            add_parameter(option->name, given.value ? given.value : "", path);
    }
    if (request->report->takes & PC_TAKES_BUDGET)
        add_parameter("budget", "all", path); /* the command has none */
    if (view->form != PC_AS_TEXT)
        return;
    if (view->width)
        pc_buffer_printf(path, "&columns=%u", view->width);
    add_parameter("ansi", view->colour ? "" : NULL, path);
    add_parameter("ascii", view->ascii ? "" : NULL, path);
}

/* Frees `path`. */
static bool ask(const settings *chosen, const char *method, pc_buffer *path, pc_call *http,
                pc_error *err) {
    *http = (pc_call){method, pc_buffer_text(path), .answer = http->answer};
    bool ok = pc_buffer_finish(path, err) && pc_client_call(&chosen->connection, http, 0, err);
    http->path = NULL;
    pc_buffer_free(path);
    return ok;
}

/* Answers */

static int print_report(const pc_invocation *call, const pc_call *http) {
    int outcome = http->exit_status;
    if (outcome == PC_EXIT_PARTIAL && call->job.strict) {
        pc_log_error("%s, and --strict is set", http->note);
        pc_buffer_free(http->answer);
        return PC_EXIT_FAILED;
    }
    int status = pc_report_command_write(&call->request, http->answer);
    if (status != PC_EXIT_OK)
        return status;
    pc_report_command_log(call, outcome, http->note);
    return outcome;
}

static int print_once(const pc_invocation *call) {
    const settings *chosen = call->settings;
    pc_buffer path = {0};
    if (chosen->word)
        add_word_path(chosen, chosen->word, chosen->as_json, &path);
    else
        add_report_path(call, &path);
    pc_buffer answer = {0};
    pc_call http = {.answer = &answer};
    pc_error err;
    bool ok = ask(chosen, chosen->word ? chosen->word->method : "GET", &path, &http, &err);
    pc_client_warn_of_staleness(&http);
    if (ok)
        return chosen->word ? pc_command_write("-", &answer) : print_report(call, &http);
    pc_buffer_free(&answer);
    if (http.exit_status == PC_EXIT_USAGE)
        err.code = PC_ERR_USAGE;
    return (int)pc_job_fail(&err);
}

static bool is_gone(const pc_call *http) {
    return http->status ? pc_bytes_find(pc_buffer_bytes(http->answer), PC_STOPPING) != NULL
                        : !http->is_silent;
}

/* It asks rather than listens for events, so that it can wait for a run that is not there yet. */
static int watch(const pc_invocation *call) {
    static const double pause = 0.25;
    const settings *chosen = call->settings;
    const pc_query_word *sign = chosen->word ? chosen->word : &pc_query_words[0];
    bool clears = !chosen->word && call->request.view.form != PC_AS_JSON && isatty(STDOUT_FILENO);
    pc_buffer answer = {0};
    pc_call http = {.answer = &answer};
    pc_error err;
    int status = PC_EXIT_OK;
    bool was_answered = false;
    for (uint64_t last = 0; status != PC_EXIT_USAGE; pc_clock_sleep(pause)) {
        pc_buffer path = {0};
        add_word_path(chosen, sign, true, &path);
        bool ok = ask(chosen, "GET", &path, &http, &err);
        if (!ok && http.status != PC_HTTP_NOT_FOUND) {
            bool has_stopped = was_answered && is_gone(&http);
            pc_log_note(!has_stopped, "the daemon has stopped");
            status = has_stopped ? PC_EXIT_OK : (int)pc_job_fail(&err);
            break;
        }
        uint64_t now = pc_hash_bytes(pc_buffer_bytes(&answer), 0);
        was_answered = true;
        if (now == last)
            continue;
        last = now;
        if (clears)
            dprintf(STDOUT_FILENO, "\033[H\033[2J");
        if (ok)
            status = print_once(call);
        else
            pc_log_note(false, "waiting: %s", err.text);
    }
    pc_buffer_free(&answer);
    return status;
}

static int print_url(const pc_connection *connection) {
    pc_buffer text = {0};
    pc_buffer_printf(&text, "%s/%s", connection->url, *connection->token ? "?token=" : "");
    pc_text_add_percent_encoded(&text, connection->token);
    pc_buffer_add_text(&text, "\n");
    return pc_command_write("-", &text);
}

/* The command line */

static bool take_subject(pc_invocation *call, const char *name, pc_error *err) {
    settings *chosen = call->settings;
    chosen->own_options = call->options.len;
    const pc_report *report = pc_report_named(pc_bytes_of(name), false);
    if (report)
        return pc_report_command_declare(call, report, err);
    for (chosen->word = pc_query_words; chosen->word->word; chosen->word++)
        if (strcmp(name, chosen->word->word) == 0)
            return true;
    return pc_fail(err, PC_ERR_USAGE, "unknown query '%s'", name);
}

static bool check_word(const settings *chosen, pc_error *err) {
    const pc_query_word *word = chosen->word;
    bool only_reads = word->method && strcmp(word->method, "GET") == 0;
    if ((chosen->watches || chosen->target.project) && !only_reads)
        return pc_fail(err, PC_ERR_USAGE, "%s takes neither --watch nor --project", word->word);
    if (chosen->target.run && *word->route == '/')
        return pc_fail(err, PC_ERR_USAGE, "%s is about the whole daemon, and takes no --run",
                       word->word);
    if (chosen->limit && strcmp(word->word, "runs") != 0)
        return pc_fail(err, PC_ERR_USAGE, "%s takes no -n", word->word);
    return true;
}

static bool finish_report(pc_invocation *call, pc_error *err) {
    const settings *chosen = call->settings;
    pc_report_request *request = &call->request;
    if (chosen->limit)
        return pc_fail(err, PC_ERR_USAGE,
                       request->report->takes & PC_TAKES_LIMIT ? "-n goes after %s"
                                                               : "%s takes no -n",
                       request->report->name);
    if (chosen->as_json && !pc_report_request_want(request, PC_AS_JSON, err))
        return false;
    for (size_t i = 0; i < call->given.len; i++) {
        const pc_option *option = call->given.items[i].bound->option;
        if (option->scope == PC_READING_ONLY)
            pc_log_warning("--%s has no effect here: it applies while dumps are read, so give it "
                           "to `serve`",
                           option->name);
    }
    if (!pc_report_command_finish(call, err))
        return false;
    return !request->needs.attach ||
           pc_fail(err, PC_ERR_USAGE, "--attach needs no daemon: leave out `query`");
}

static bool check(pc_invocation *call, pc_error *err) {
    const settings *chosen = call->settings;
    pc_texts *words = &call->job.inputs;
    if (!words->len)
        return pc_fail(err, PC_ERR_USAGE, "give a query, such as totals");
    memmove(words->items, words->items + 1, --words->len * sizeof *words->items);
    if (!(chosen->word ? check_word(chosen, err) : finish_report(call, err)))
        return false;
    if (words->len)
        return pc_fail(err, PC_ERR_USAGE, "give only one query; '%s' is one word too many",
                       words->items[0]);
    bool compares = !chosen->word && call->request.report->takes & PC_TAKES_BASE;
    if (compares != (chosen->base != NULL))
        return pc_fail(err, PC_ERR_USAGE, "diff needs --base, and only diff takes it");
    return true;
}

static int run(pc_invocation *call) {
    settings *chosen = call->settings;
    const pc_target *target = &chosen->target;
    pc_error err;
    if (!check(call, &err))
        return pc_command_fail(&call->command, &err);
    if (!pc_connection_find(&chosen->connection, target->connection_file, target->url, &err))
        return (int)pc_job_fail(&err);
    if (chosen->word && !chosen->word->method)
        return print_url(&chosen->connection);
    return chosen->watches ? watch(call) : print_once(call);
}

const pc_command pc_command_query = {
    .name = "query",
    .summary = PC_QUERY_SUMMARY,
    .operands = "WHAT [ITS OPTIONS]",
    .description = "Asks a daemon that `profconcat serve` started. WHAT is one of:\n"
                   "  totals, history    ranks, functions, calls and time: now, and over time\n"
                   "  top, tree, imbalance, ranks, or any other report, with its own options\n"
                   "  runs               the list of runs\n"
                   "  url                an address for the browser, with the token\n"
                   "  dump               look at the files and write the outputs now\n"
                   "  clear              forget a run\n"
                   "  stop               dump, and end the daemon\n"
                   "\n"
                   "Examples:\n"
                   "  profconcat query totals --watch\n"
                   "  profconcat query top --sort cumulative -n 10\n"
                   "  profconcat query --run tonight diff --base yesterday\n",
    .settings_size = sizeof(settings),
    .options = options,
    .take_subject = take_subject,
    .run = run,
    .never_starts_mpi = true,
};
