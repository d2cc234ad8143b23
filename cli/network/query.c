/* A report is the local command, run on the run's .pcprof file: so it has the same options, and
 * fits this terminal. */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/network/client_options.h"
#include "cli/report_command.h"
#include "job/read/refilter.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    pc_target target;
    const char *base;
    bool watches, as_json;
    uint32_t limit; /* or 0 */
} settings;

static const pc_option options[] = {
    PC_TARGET_OPTIONS(settings),
    {"project", 0, "NAME", pc_parse_text, offsetof(settings, target.project),
     "all runs of a project, added up"},
    {"base", 0, "NAME", pc_parse_text, offsetof(settings, base),
     "for diff: the run to compare with"},
    {"watch", 0, NULL, pc_parse_flag, offsetof(settings, watches),
     "print again at each change, until the daemon stops"},
    {"json", 0, NULL, pc_parse_flag, offsetof(settings, as_json), "print JSON"},
    {0},
};

/* Apart, since after the name of a report these words are the report's. */
static const pc_option list_options[] = {
    {"limit", 'n', "N|all", pc_parse_limit, offsetof(settings, limit),
     "how many, the newest first (default and most: 1000)"},
    {0},
};

typedef struct {
    const char *word, *method;
    const char *route; /* absolute, or what follows the run's */
} request;

static const request requests[] = {
    {"totals", "GET", "totals"}, {"history", "GET", "history"},    {"runs", "GET", "/api/v1/runs"},
    {"clear", "DELETE", ""},     {"dump", "POST", "/api/v1/dump"}, {"stop", "POST", "/api/v1/stop"},
};

typedef struct {
    settings chosen;
    pc_topology *topology;
    pc_connection connection;
    const request *request;   /* or else */
    const pc_command *report; /* with these words */
    pc_texts words;
} query;

static void add_subject(const pc_target *target, pc_buffer *out) {
    if (target->project) {
        pc_buffer_add_text(out, "/api/v1/projects/");
        pc_text_add_percent_encoded(out, target->project);
    } else {
        pc_url_add_run(out, target->run);
    }
}

static bool ask(const query *q, const request *what, bool as_json, pc_call *call, pc_error *err) {
    const pc_target *target = &q->chosen.target;
    pc_buffer path = {0};
    if (*what->route != '/') {
        add_subject(target, &path);
        pc_buffer_add_text(&path, "/");
    }
    pc_buffer_printf(&path, "%s?format=%s", what->route, as_json ? "json" : "text");
    if (strcmp(what->word, "runs") == 0)
        pc_buffer_printf(&path, "&limit=%u",
                         PC_MIN(q->chosen.limit ? q->chosen.limit : UINT32_MAX, PC_RUNS_PAGE_MAX));
    if (target->project) {
        pc_buffer_add_text(&path, "&project=");
        pc_text_add_percent_encoded(&path, target->project);
    }
    *call = (pc_call){what->method, pc_buffer_text(&path), .answer = call->answer};
    bool ok = pc_buffer_finish(&path, err) && pc_client_call(&q->connection, call, 0, err);
    pc_buffer_free(&path);
    return ok;
}

static bool needs_each_rank(const query *q) {
    for (size_t i = 0; i < q->words.len; i++) {
        pc_bytes rest = pc_bytes_of(q->words.items[i]);
        pc_bytes option = pc_bytes_split(&rest, '=');
        if (pc_bytes_starts(option, "--") &&
            pc_refilters_each_rank(pc_bytes_slice(option, 2, option.len)))
            return true;
    }
    return pc_compares_ranks(pc_bytes_of(q->report->name));
}

static bool add_download(const query *q, const pc_target *target, pc_texts *args, pc_error *err) {
    pc_buffer route = {0};
    add_subject(target, &route);
    const char *file = pc_download(&q->connection, pc_buffer_text(&route), needs_each_rank(q), err);
    pc_buffer_free(&route);
    return file && pc_parse_texts(file, args, err);
}

static int print_report(const query *q) {
    pc_texts args = {0};
    pc_error err;
    bool ok = !q->chosen.as_json || pc_parse_texts("--json", &args, &err);
    for (size_t i = 0; ok && i < q->words.len; i++)
        ok = pc_parse_texts(q->words.items[i], &args, &err);
    ok = ok &&
         (!q->chosen.base || add_download(q, &(pc_target){.run = q->chosen.base}, &args, &err)) &&
         add_download(q, &q->chosen.target, &args, &err) && pc_parse_texts(NULL, &args, &err);
    int status =
        ok ? q->report->run(q->report, q->topology, (char **)args.items) : (int)pc_job_fail(&err);
    pc_downloads_remove();
    free(args.items);
    return status;
}

static int print_once(const query *q) {
    if (q->report)
        return print_report(q);
    pc_buffer answer = {0};
    pc_call call = {.answer = &answer};
    pc_error err;
    bool ok = ask(q, q->request, q->chosen.as_json, &call, &err);
    pc_client_warn_of_staleness(&call);
    int status = ok ? pc_command_print(&answer) : (int)pc_job_fail(&err);
    pc_buffer_free(&answer);
    return status;
}

static bool is_gone(const pc_call *call) {
    return call->status ? pc_bytes_find(pc_buffer_bytes(call->answer), PC_STOPPING) != NULL
                        : !call->is_silent;
}

/* It asks rather than listens for events, so that it can wait for a run that is not there yet. */
static int watch(const query *q) {
    static const double pause = 0.25;
    const request *sign = q->report ? &requests[0] : q->request;
    pc_buffer answer = {0};
    pc_call call = {.answer = &answer};
    pc_error err;
    int status = PC_EXIT_OK;
    bool was_answered = false;
    for (uint64_t last = 0; status != PC_EXIT_USAGE; pc_clock_sleep(pause)) {
        bool ok = ask(q, sign, true, &call, &err);
        if (!ok && call.status != PC_HTTP_NOT_FOUND) {
            bool has_stopped = was_answered && is_gone(&call);
            pc_log_note(!has_stopped, "the daemon has stopped");
            status = has_stopped ? PC_EXIT_OK : (int)pc_job_fail(&err);
            break;
        }
        uint64_t now = pc_hash_bytes(pc_buffer_bytes(&answer), 0);
        was_answered = true;
        if (now == last)
            continue;
        last = now;
        if (q->report && !q->chosen.as_json && isatty(STDOUT_FILENO))
            dprintf(STDOUT_FILENO, "\033[H\033[2J");
        pc_log_note(ok, "waiting: %s", ok ? "" : err.text);
        status = ok ? print_once(q) : status;
    }
    pc_buffer_free(&answer);
    return status;
}

static int print_url(const pc_connection *connection) {
    pc_buffer text = {0};
    pc_buffer_printf(&text, "%s/%s", connection->url, *connection->token ? "?token=" : "");
    pc_text_add_percent_encoded(&text, connection->token);
    pc_buffer_add_text(&text, "\n");
    return pc_command_print(&text);
}

/* How many words the option at `arg` takes up, if it is one of query's own. */
static size_t own_words(char **arg) {
    for (const pc_option *option = options; option->name; option++) {
        size_t len = strlen(option->name);
        if (strncmp(*arg, "--", 2) == 0 && strncmp(*arg + 2, option->name, len) == 0 &&
            (!(*arg)[2 + len] || (*arg)[2 + len] == '='))
            return option->value && !(*arg)[2 + len] && arg[1] ? 2 : 1;
    }
    return 0;
}

/* Leaves in `args` the options of query and the first other word, and takes out the report's. */
static bool set_report_words_aside(char **args, query *q) {
    static const char reports[] =
        "top callers callees lines stacks tree total flame imbalance diff ranks info memory";
    char **kept = args;
    for (bool options_ended = false; *args;) {
        size_t own = options_ended ? 0 : own_words(args);
        options_ended |= strcmp(*args, "--") == 0;
        if (!own && q->report) {
            if (!pc_parse_texts(*args++, &q->words, &(pc_error){0}))
                return false;
            continue;
        }
        if (!own && pc_parse_choice(*args, reports, &(unsigned){0}, &(pc_error){0}))
            q->report = pc_command_named(*args);
        for (own = PC_MAX(own, 1); own; own--)
            *kept++ = *args++;
    }
    *kept = NULL;
    return true;
}

static bool asks_for_help(const pc_texts *words) {
    for (size_t i = 0; i < words->len; i++)
        if (strcmp(words->items[i], "--help") == 0 || strcmp(words->items[i], "-h") == 0)
            return true;
    return false;
}

static int carry_out(const pc_command *command, query *q, const char *word) {
    const pc_target *target = &q->chosen.target;
    for (size_t i = 0; i < PC_COUNT(requests); i++)
        q->request = strcmp(word, requests[i].word) == 0 ? &requests[i] : q->request;
    bool only_reads = q->report || (q->request && strcmp(q->request->method, "GET") == 0);
    if (!q->report && !q->request && strcmp(word, "url") != 0)
        return pc_command_misuse(command, "'%s' is nothing that can be asked", word);
    if ((q->chosen.watches || target->project) && !only_reads)
        return pc_command_misuse(command, "%s takes neither --watch nor --project", word);
    if (target->run && !q->report && (!q->request || *q->request->route == '/'))
        return pc_command_misuse(command, "%s is about the whole daemon, and takes no --run", word);
    if (q->chosen.limit && strcmp(word, "runs") != 0)
        return pc_command_misuse(command, q->report ? "-n goes after %s" : "%s takes no -n", word);
    if (!q->chosen.base != (strcmp(word, "diff") != 0))
        return pc_command_misuse(command, "diff and --base go together");
    if (q->report && asks_for_help(&q->words))
        return q->report->run(q->report, q->topology, (char *[]){"--help", NULL});
    pc_error err;
    if (!pc_connection_find(&q->connection, target->connection_file, target->url, &err))
        return (int)pc_job_fail(&err);
    if (!q->report && !q->request)
        return print_url(&q->connection);
    return q->chosen.watches ? watch(q) : print_once(q);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    query q = {.topology = topology};
    pc_texts words = {0};
    const pc_option_group groups[] = {{"Options", options, &q.chosen},
                                      {"For runs", list_options, &q.chosen}};
    int status = PC_EXIT_FAILED;
    if (!set_report_words_aside(args, &q))
        pc_log_error("out of memory");
    else if (pc_client_parse(command, args, groups, PC_COUNT(groups), &words, &status))
        status = words.len == 1 ? carry_out(command, &q, words.items[0])
                                : pc_command_misuse(command, "ask for one thing, such as totals");
    free(words.items);
    free(q.words.items);
    return status;
}

const pc_command pc_command_query = {
    .name = "query",
    .summary = PC_QUERY_SUMMARY,
    .usage = "query [OPTIONS] WHAT [ITS OPTIONS]",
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
    .run = run,
};
