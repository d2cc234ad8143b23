#include "report/top.h"

#include "cli/selection_options.h"

static const pc_option options[] = {PC_SELECTION_OPTIONS(pc_top_options), {0}};

static bool prepare(pc_report *report, pc_error *err) {
    const pc_top_options *top = report->options;
    if (!top->as_pstats)
        report->job.keep |= PC_KEEP_FUNCTION_SPREAD;
    return pc_check_pstats_form(top->as_pstats, &report->view, err);
}

static bool render(const pc_profile *profile, const pc_render_options *view, const void *top,
                   pc_buffer *out, pc_error *err) {
    return pc_report_top(profile, view, top, out, err);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    pc_top_options top = {0};
    pc_report report = {.takes = PC_TAKES_ALL,
                        .own = options,
                        .options = &top,
                        .prepare = prepare,
                        .render = render};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_top = {
    .name = "top",
    .summary = "the functions that cost most",
    .usage = "top [OPTIONS] INPUT...",
    .description = "Lists functions with their calls and their self and cumulative values, summed\n"
                   "over ranks. Min, mean and max are of one rank's self value.\n"
                   "\n"
                   "Examples:\n"
                   "  profconcat top 'prof.%d'\n"
                   "  profconcat top --sort cumulative,name --restrict solver -n 10 job.pcprof\n",
    .run = run,
};
