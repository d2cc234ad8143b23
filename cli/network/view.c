#include "base/log.h"
#include "cli/network.h"
#include "cli/network/listen_options.h"
#include "cli/output_options.h"
#include "daemon/daemon.h"
#include "job/pipeline.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

typedef struct {
    pc_daemon_options daemon;
    bool no_open;
} settings;

static const pc_option options[] = {
    {"no-open", 0, NULL, pc_parse_flag, offsetof(settings, no_open),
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

static bool merge(pc_invocation *call, pc_merge_result *result, pc_snapshot **merged,
                  pc_error *err) {
    pc_merge_options *job = &call->job;
    job->keep |= PC_KEEP_SPREAD | PC_KEEP_SELF_VALUES;
    job->is_for_page = true;
    bool ok = pc_network_fetch(&job->inputs, err) &&
              pc_pipeline_run(call->topology, job, NULL, result, err);
    pc_warnings_print(&result->warnings, job->quiet);
    if (!ok)
        return false;
    *merged = pc_snapshot_create(&result->profile, err);
    return *merged;
}

static int run(pc_invocation *call) {
    if (!call->job.inputs.len)
        return pc_command_misuse(&call->command, "no input was given");
    settings *chosen = call->settings;
    pc_daemon_options *daemon = &chosen->daemon;
    daemon->open_page = chosen->no_open ? NULL : open_page;
    pc_merge_result result = {0};
    pc_merge_options idle = {.quiet = call->job.quiet, .waits = call->job.waits};
    pc_error err;
    bool is_merged = merge(call, &result, &daemon->finished, &err);
    daemon->exit_status = pc_merge_result_exit(&result);
    daemon->written = pc_file_statuses_oldest(&result.statuses);
    pc_exit status = is_merged ? pc_daemon_run(call->topology, &idle, daemon) : pc_job_fail(&err);
    pc_merge_options_free(&idle);
    pc_snapshot_release(daemon->finished);
    pc_merge_result_free(&result);
    return (int)status;
}

static bool declare(pc_invocation *call, pc_error *err) {
    (void)err;
    settings *chosen = call->settings;
    chosen->daemon = pc_daemon_defaults();
    pc_options_add(&call->options, "Serving", pc_listen_options, &chosen->daemon);
    pc_options_add(&call->options, NULL, options, chosen);
    pc_add_keeping_options(&call->options, "Keeping", &call->job);
    pc_invocation_add_reading(call);
    return true;
}

const pc_command pc_command_view = {
    .name = "view",
    .summary = PC_VIEW_SUMMARY,
    .operands = "INPUT...",
    .description =
        "Merges the inputs and opens them as a page in your browser. It serves the page\n"
        "on this machine only, until you press Ctrl-C. For a file that you can mail,\n"
        "merge with -o report.html instead.\n"
        "\n"
        "Examples:\n"
        "  profconcat view 'prof.%d'\n"
        "  mpirun -n 8 profconcat view --port 8123 --no-open 'prof.%d'\n",
    .settings_size = sizeof(settings),
    .declare = declare,
    .run = run,
};
