#include "cli/network/client_options.h"

typedef struct {
    pc_target target;
    bool adds;
    pc_merge_options job;
} settings;

static const pc_option options[] = {
    PC_TARGET_OPTIONS(settings),
    {"project", 0, "NAME", pc_parse_text, offsetof(settings, target.project),
     "put the run in this project"},
    {"add", 0, NULL, pc_parse_flag, offsetof(settings, adds),
     "add every file, even one with a rank's number"},
    {"quiet", 'q', NULL, pc_parse_flag, offsetof(settings, job.quiet),
     "log only warnings and errors"},
    {0},
};

static int run(const pc_command *command, pc_topology *topology, char **args) {
    settings chosen = {0};
    int status;
    if (pc_client_parse(command, args, &(pc_option_group){"Options", options, &chosen}, 1,
                        &chosen.job.inputs, &status))
        status = chosen.job.inputs.len
                     ? (int)pc_push(topology, &chosen.job, &chosen.target, chosen.adds)
                     : pc_command_misuse(command, "no input is named");
    pc_merge_options_free(&chosen.job);
    return status;
}

const pc_command pc_command_push = {
    .name = "push",
    .summary = PC_PUSH_SUMMARY,
    .usage = "push [OPTIONS] INPUT...",
    .description =
        "Sends dumps to a daemon, for clusters with no shared disk. A dump with a rank's\n"
        "number, as from %d, replaces that rank's last one. Any other file is added, once.\n"
        "It never uses MPI: under a launcher each process sends what it sees.\n"
        "\n"
        "Examples:\n"
        "  srun --ntasks-per-node=1 profconcat push '/tmp/prof.%d'\n"
        "  profconcat push --run nightly-41 --project solver job.pcprof\n",
    .run = run,
};
