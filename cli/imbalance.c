#include "report/imbalance.h"

#include "cli/wait_report.h"

static bool render(const pc_profile *profile, const pc_render_options *view, const void *waits,
                   pc_buffer *out, pc_error *err) {
    return pc_report_imbalance(profile, view, waits, out, err);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    return pc_wait_report_run(render, command, topology, args);
}

const pc_command pc_command_imbalance = {
    .name = "imbalance",
    .summary = "which rank is slow, and where",
    .usage = "imbalance [OPTIONS] INPUT...",
    .description =
        "Tells work from waiting, and lists the work by its excess: the largest self value\n"
        "of any rank less the mean, which is the most that balancing it could win.\n"
        "\n"
        "Examples:\n"
        "  profconcat imbalance 'prof.%d'\n"
        "  profconcat imbalance --wait '^halo_exchange$' job.pcprof\n",
    .run = run,
};
