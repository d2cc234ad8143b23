#include "cli/network/client_options.h"

typedef struct {
    pc_target target;
    bool adds, quiet;
} settings;

static const pc_option options[] = {
    PC_TARGET_OPTIONS(settings),
    {"project", 0, "NAME", pc_parse_text, offsetof(settings, target.project),
     "put the run in this project"},
    {"add", 0, NULL, pc_parse_flag, offsetof(settings, adds),
     "add every file, even one with a rank's number"},
    {"quiet", 'q', NULL, pc_parse_flag, offsetof(settings, quiet), "log only warnings and errors"},
    {0},
};

static int run(pc_invocation *call) {
    const settings *chosen = call->settings;
    if (!call->job.inputs.len)
        return pc_command_misuse(&call->command, "no input is named");
    call->job.quiet = chosen->quiet;
    return (int)pc_push(call->topology, &call->job, &chosen->target, chosen->adds);
}

const pc_command pc_command_push = {
    .name = "push",
    .summary = PC_PUSH_SUMMARY,
    .operands = "INPUT...",
    .description =
        "Sends dumps to a daemon, for clusters with no shared disk. A dump with a rank's\n"
        "number, as from %d, replaces that rank's last one. Any other file is added, once.\n"
        "It never uses MPI: under a launcher each process sends what it sees.\n"
        "\n"
        "Examples:\n"
        "  srun --ntasks-per-node=1 profconcat push '/tmp/prof.%d'\n"
        "  profconcat push --run nightly-41 --project solver job.pcprof\n",
    .settings_size = sizeof(settings),
    .options = options,
    .run = run,
    .never_starts_mpi = true,
};
