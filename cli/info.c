#include "report/info.h"

#include "cli/report_command.h"

static bool render(const pc_profile *profile, const pc_render_options *view, const void *options,
                   pc_buffer *out, pc_error *err) {
    (void)options;
    return pc_report_info(profile, view, out, err);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    pc_report report = {.takes = PC_TAKES_JSON, .render = render};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_info = {
    .name = "info",
    .summary = "what a file is and holds",
    .usage = "info [OPTIONS] INPUT...",
    .description =
        "Tells the format, ranks, hosts, metrics and size of the inputs, taken together.\n"
        "\n"
        "Example:\n"
        "  profconcat info job.pcprof\n",
    .run = run,
};
