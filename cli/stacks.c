#include "report/stacks.h"

#include "cli/report_command.h"

static bool render(const pc_profile *profile, const pc_render_options *view, const void *options,
                   pc_buffer *out, pc_error *err) {
    (void)options;
    return pc_report_stacks(profile, view, out, err);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    pc_report report = {.takes = PC_TAKES_ALL, .render = render};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_stacks = {
    .name = "stacks",
    .summary = "the heaviest whole stacks",
    .usage = "stacks [OPTIONS] INPUT...",
    .description =
        "Lists the stacks in which most was measured, one frame a line, the outermost first.\n"
        "\n"
        "Example:\n"
        "  profconcat stacks -n 3 'spy.%d.txt'\n",
    .run = run,
};
