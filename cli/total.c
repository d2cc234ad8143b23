#include "report/total.h"

#include "analysis/memory/allocations.h"
#include "base/log.h"
#include "cli/report_command.h"
#include "merge/lookup.h"

static bool render(const pc_profile *profile, const pc_render_options *view, const void *options,
                   pc_buffer *out, pc_error *err) {
    const pc_merge_options *job = options;
    uint32_t metric;
    if (!pc_profile_choose_metric(profile, view->metric, &metric, err))
        return false;
    if (view->form == PC_AS_TEXT && pc_is_upper_bound(profile, metric))
        pc_log_note(job->quiet, "this is the " PC_UPPER_BOUND_LABEL);
    return pc_report_total(profile, view, out, err);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    pc_report report = {
        .takes = PC_TAKES_JSON | PC_TAKES_METRIC, .options = &report.job, .render = render};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_total = {
    .name = "total",
    .summary = "one number, for scripts",
    .usage = "total [OPTIONS] INPUT...",
    .description =
        "Prints the sum of one metric over all ranks, in its base unit: seconds, bytes or\n"
        "a count.\n"
        "\n"
        "Example:\n"
        "  profconcat total --metric calls 'prof.%d'\n",
    .run = run,
};
