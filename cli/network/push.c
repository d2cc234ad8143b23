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
     "add every file as a new rank, and replace nothing"},
    {"quiet", 'q', NULL, pc_parse_flag, offsetof(settings, quiet), "log only warnings and errors"},
    {0},
};

static int run(pc_invocation *call) {
    const settings *chosen = call->settings;
    if (!call->job.inputs.len)
        return pc_command_misuse(&call->command, "no input was given");
    call->job.quiet = chosen->quiet;
    return (int)pc_push(call->topology, &call->job, &chosen->target, chosen->adds);
}

const pc_command pc_command_push = {
    .name = "push",
    .summary = PC_PUSH_SUMMARY,
    .operands = "INPUT...",
    .description =
        "Sends dumps to a daemon, for clusters with no shared disk. A rank's dump\n"
        "replaces that rank's earlier one, and any other file replaces what was last sent\n"
        "from the same host and path. Under a launcher, each process sends the files that\n"
        "it sees.\n"
        "\n"
        "Examples:\n"
        "  srun --ntasks-per-node=1 profconcat push '/tmp/prof.%d'\n"
        "  profconcat push --run nightly-41 --project solver job.pcprof\n",
    .settings_size = sizeof(settings),
    .options = options,
    .run = run,
    .never_starts_mpi = true,
};
