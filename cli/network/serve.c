#include "base/env/path_pattern.h"
#include "cli/network.h"
#include "cli/network/listen_options.h"
#include "cli/output_options.h"
#include "daemon/daemon.h"

#include <math.h>
#include <sys/stat.h>

static bool parse_size(const char *value, void *field, pc_error *err) {
    static const char units[] = "KMGT";
    static const double largest = 1e18;
    char *end;
    double size = strtod(value, &end);
    const char *unit = *end ? strchr(units, *end & ~0x20) : NULL;
    if (unit && *unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        end += 1 + (end[1] == 'i');
    }
    end += *end == 'B';
    if (*end || !(size >= 1 && size < largest))
        return pc_fail(err, PC_ERR_USAGE, "'%s' is not a size such as 500M or 2G", value);
    *(uint64_t *)field = (uint64_t)size;
    return true;
}

static bool parse_span(const char *value, void *field, pc_error *err) {
    return pc_parse_seconds(value, field, err) &&
           (*(double *)field > 0 || pc_fail(err, PC_ERR_USAGE, "it must be more than 0"));
}

static bool parse_days(const char *value, void *field, pc_error *err) {
    return (pc_parse_number(value, field, err) && *(double *)field > 0) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is not a number of days", value);
}

#define DAEMON(field) offsetof(pc_daemon_options, field)

static const pc_option watching[] = {
    {"interval", 0, "SECONDS", parse_span, DAEMON(interval),
     "how often to look for changed files (default 2)"},
    {"save-every", 0, "SECONDS", pc_parse_seconds, DAEMON(save_every),
     "the least time between rewrites of the outputs\n(default 10)"},
    {0},
};

static const pc_option serving[] = {
    {"connection-file", 0, "FILE", pc_parse_text, DAEMON(connection_file),
     "the file that gives clients the URL and the token\n(default: in ~/.profconcat)"},
    {"token-file", 0, "FILE", pc_parse_text, DAEMON(token_file),
     "read the token from this file (default: a random\ntoken)"},
    {"no-auth", 0, NULL, pc_parse_flag, DAEMON(no_auth), "let in anyone who can reach the port"},
    {"allow-host", 0, "NAME", pc_parse_texts, DAEMON(hosts),
     "another host name that clients may use; repeatable"},
    {"tls-cert", 0, "FILE", pc_parse_text, DAEMON(certificate),
     "serve HTTPS with this PEM certificate"},
    {"tls-key", 0, "FILE", pc_parse_text, DAEMON(key), "the certificate's PEM key"},
    {"max-body", 0, "SIZE", parse_size, DAEMON(runs.body_limit),
     "the largest upload, also after decompression\n(default 256M)"},
    {"max-connections", 0, "N", pc_parse_count, DAEMON(connection_limit), "(default 4096)"},
    {"max-queued", 0, "N", pc_parse_count, DAEMON(queue_limit),
     "how many uploads may wait to be read (default 2048)"},
    {"max-idle", 0, "SECONDS", parse_span, DAEMON(idle_limit),
     "close a connection that is silent for this long\n(default 60)"},
    {"max-report", 0, "SECONDS", parse_span, DAEMON(report_limit),
     "give up a report that takes longer (default 120)"},
    {0},
};

static const pc_option keeping[] = {
    {"store", 0, "DIR", pc_parse_text, DAEMON(runs.store),
     "keep uploads on disk, not only in memory"},
    {"keep-days", 0, "DAYS", parse_days, DAEMON(runs.keep_days),
     "delete runs with no upload for this many days"},
    {"keep-bytes", 0, "SIZE", parse_size, DAEMON(runs.keep_bytes),
     "delete the oldest runs while the uploads take more\nspace than this"},
    {"max-memory", 0, "SIZE", parse_size, DAEMON(runs.memory_limit),
     "unload unused stored runs while they take more\nmemory than this (default 160M)"},
    {"allow", 0, "REGEX", pc_parse_regex, DAEMON(runs.allow),
     "accept and show only runs whose names match"},
    {"deny", 0, "REGEX", pc_parse_regex, DAEMON(runs.deny),
     "refuse and hide runs whose names match"},
    {0},
};

/* As in `profconcat 'prof.%d' merged.prof`. Watching that file would lose the job's profile. */
static bool ends_like_a_merge(const pc_merge_options *job) {
    if (job->outputs.len || job->inputs.len < 2)
        return false;
    const char *last = job->inputs.items[job->inputs.len - 1];
    struct stat status;
    return pc_pattern_is_pattern(pc_bytes_of(job->inputs.items[job->inputs.len - 2])) && *last &&
           *last != '@' && last[strlen(last) - 1] != '/' &&
           !pc_pattern_is_pattern(pc_bytes_of(last)) &&
           (stat(last, &status) != 0 || !S_ISDIR(status.st_mode));
}

static const char *find_mistake(const pc_merge_options *job, const pc_daemon_options *options) {
    for (size_t i = 0; i < job->inputs.len; i++)
        if (pc_is_url(job->inputs.items[i]))
            return "a URL cannot be watched; push to this daemon instead";
    if (ends_like_a_merge(job))
        return "name the output with -o; if the last word is an input, put it first";
    if (!options->certificate != !options->key)
        return "give both --tls-cert and --tls-key";
    if (job->strict || job->expect_ranks)
        return "--strict and --expect-ranks are for a finished job: use merge";
    return options->no_auth && options->token_file ? "--no-auth takes no token" : NULL;
}

static bool declare(pc_invocation *call, pc_error *err) {
    (void)err;
    pc_daemon_options *daemon = call->settings;
    *daemon = pc_daemon_defaults();
    pc_options_add(&call->options, "Watching", watching, daemon);
    pc_add_output_options(&call->options, &call->job);
    pc_add_keeping_options(&call->options, NULL, &call->job);
    pc_options_add(&call->options, "Serving", pc_listen_options, daemon);
    pc_options_add(&call->options, NULL, serving, daemon);
    pc_options_add(&call->options, "Keeping runs", keeping, daemon);
    pc_invocation_add_reading(call);
    return true;
}

static int run(pc_invocation *call) {
    const char *mistake = find_mistake(&call->job, call->settings);
    if (mistake)
        return pc_command_misuse(&call->command, "%s", mistake);
    return (int)pc_daemon_run(call->topology, &call->job, call->settings);
}

static void free_settings(void *settings) {
    free(((pc_daemon_options *)settings)->hosts.items);
}

const pc_command pc_command_serve = {
    .name = "serve",
    .summary = PC_SERVE_SUMMARY,
    .operands = "[INPUT...]",
    .description =
        "Keeps the sum of a running job's dumps up to date, accepts uploads, and answers\n"
        "`profconcat query` and HTTP requests. It prints the URL of a page that follows\n"
        "the job. SIGUSR1 makes it write its outputs at once.\n"
        "\n"
        "Examples:\n"
        "  mpirun -n 8 profconcat serve 'prof.%d' -o merged.prof --listen cluster\n"
        "  profconcat serve --store ~/profiles --keep-days 30\n",
    .settings_size = sizeof(pc_daemon_options),
    .declare = declare,
    .run = run,
    .free_settings = free_settings,
};
