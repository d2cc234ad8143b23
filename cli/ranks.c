#include "report/ranks.h"

#include "cli/wait_report.h"

static bool render(const pc_profile *profile, const pc_render_options *view, const void *waits,
                   pc_buffer *out, pc_error *err) {
    return pc_report_ranks(profile, view, waits, out, err);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    return pc_wait_report_run(render, command, topology, args);
}

const pc_command pc_command_ranks = {
    .name = "ranks",
    .summary = "each rank's state, total and waiting",
    .usage = "ranks [OPTIONS] INPUT...",
    .description =
        "Lists each rank with its state (read, cut, empty or unreadable), its host, its\n"
        "total and how much of that it waited.\n"
        "\n"
        "Example:\n"
        "  profconcat ranks --csv 'prof.%h.%d'\n",
    .run = run,
};
