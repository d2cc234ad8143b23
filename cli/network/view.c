#include "base/log.h"
#include "cli/network.h"
#include "cli/network/listen_options.h"
#include "cli/network/reporter.h"
#include "cli/output_options.h"
#include "job/pipeline.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

typedef struct {
    pc_daemon_options daemon;
    bool stays_closed;
} settings;

static const pc_option options[] = {
    {"no-open", 0, NULL, pc_parse_flag, offsetof(settings, stays_closed),
     "only print the URL, and start no browser"},
    {0},
};

/* Without a desktop, xdg-open would start a text browser in this terminal. */
static void open_page(const char *url) {
    const char *browser = getenv("BROWSER");
    if (!browser || !*browser)
        browser = getenv("DISPLAY") || getenv("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
    if (!browser)
        return;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP); /* it outlives Ctrl-C */
    char *words[] = {(char *)browser, (char *)url, NULL};
    int failure = posix_spawnp(&(pid_t){0}, browser, &files, &attributes, words, environ);
    if (failure)
        pc_log_warning("cannot start %s (%s); open the URL yourself", browser, strerror(failure));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
}

static pc_exit merge_and_serve(pc_topology *topology, pc_merge_options *job,
                               const settings *chosen) {
    pc_daemon_options daemon = chosen->daemon;
    daemon.reporter = pc_report_for_api;
    daemon.open_page = chosen->stays_closed ? NULL : open_page;
    pc_merge_result result = {0};
    pc_error err;
    bool ok = pc_network_fetch(&job->inputs, &err) && pc_collect(topology, job, &result, &err) &&
              (daemon.finished = pc_snapshot_create(&result.profile, &err)) &&
              (!pc_merge_result_closeup(&result) ||
               (daemon.finished->matrix = pc_snapshot_create(&result.closeup, &err)));
    pc_merge_options idle = {.quiet = job->quiet};
    pc_exit status = ok ? pc_daemon_run(topology, &idle, &daemon) : pc_job_fail(&err);
    status = status ? status : pc_merge_result_exit(&result);
    pc_merge_options_free(&idle);
    pc_snapshot_release(daemon.finished);
    pc_merge_result_free(&result);
    return status;
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    pc_merge_options job = {0};
    settings chosen = {pc_daemon_defaults()};
    const pc_option_group groups[] = {{"Serving", pc_listen_options, &chosen.daemon},
                                      {NULL, options, &chosen},
                                      {"Keeping", pc_keeping_options, &job}};
    int status;
    if (pc_command_parse(command, args, groups, PC_COUNT(groups), &job, &status)) {
        job.keep |= PC_KEEP_SPREAD;
        job.closeup = PC_CLOSEUP_WITH_THREADS;
        status = job.inputs.len ? (int)merge_and_serve(topology, &job, &chosen)
                                : pc_command_misuse(command, "no input is named");
    }
    pc_merge_options_free(&job);
    return status;
}

const pc_command pc_command_view = {
    .name = "view",
    .summary = PC_VIEW_SUMMARY,
    .usage = "view [OPTIONS] INPUT...",
    .description =
        "Merges the inputs, serves the page on loopback, prints its URL and opens it in\n"
        "$BROWSER or the desktop's browser. For a file to mail, merge with -o report.html.\n"
        "\n"
        "Examples:\n"
        "  profconcat view 'prof.%d'\n"
        "  mpirun -n 8 profconcat view --port 8123 --no-open 'prof.%d'\n",
    .run = run,
};
