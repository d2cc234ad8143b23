#include "report/lines.h"

#include "cli/report_command.h"

static bool render(const pc_profile *profile, const pc_render_options *view, const void *options,
                   pc_buffer *out, pc_error *err) {
    return pc_report_lines(profile, view, *(const char *const *)options, out, err);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    const char *pattern = NULL;
    pc_report report = {
        .takes = PC_TAKES_ALL, .options = (void *)&pattern, .operand = &pattern, .render = render};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_lines = {
    .name = "lines",
    .summary = "a function's values line by line",
    .usage = "lines [OPTIONS] REGEX INPUT...",
    .description = "Lists the lines, and the JIT's machine code, of each function whose name, or\n"
                   "file:line(name), matches REGEX. A line's value includes what it calls.\n"
                   "\n"
                   "Example:\n"
                   "  profconcat lines '^stencil$' 'rank.%d.pyisession'\n",
    .run = run,
};
