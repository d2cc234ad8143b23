#include "job/batch_merge.h"

#include "cli/network.h"
#include "cli/output_options.h"
#include "cli/suggest.h"

#include <unistd.h>

#define JOB(field) offsetof(pc_merge_options, field)

static const pc_option options[] = {
    {"append", 0, NULL, pc_parse_flag, JOB(append), "add to an existing output"},
    {"remove", 0, NULL, pc_parse_flag, JOB(remove),
     "delete the inputs once they are safely merged"},
    {0},
};

static int merge(const pc_command *command, pc_topology *topology, pc_merge_options *job) {
    const char *first = job->inputs.len ? job->inputs.items[0] : "";
    const pc_command *meant = pc_command_resembling(first);
    if (meant && access(first, F_OK) != 0)
        return pc_command_misuse(
            command, "there is no file '%s'; for the command, write `profconcat %s` first", first,
            meant->name);
    bool last_word_is_output = !job->outputs.len;
    if (job->inputs.len < (last_word_is_output ? 2 : 1))
        return pc_command_misuse(command, "%s",
                                 job->inputs.len ? "no output is named" : "no input is named");
    pc_error err;
    if (last_word_is_output &&
        !pc_parse_texts(job->inputs.items[--job->inputs.len], &job->outputs, &err))
        return (int)pc_job_fail(&err);
    for (size_t i = 0; i < job->outputs.len; i++)
        if (pc_is_url(job->outputs.items[i]))
            return pc_command_misuse(
                command, "the output is a URL; name a file, or send dumps with `profconcat push`");
    return (int)(pc_network_fetch(&job->inputs, &err)
                     ? pc_batch_merge(topology, job, last_word_is_output)
                     : pc_job_fail(&err));
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    pc_merge_options job = {0};
    const pc_option_group groups[] = {{"Writing", pc_output_options, &job},
                                      {NULL, pc_keeping_options, &job},
                                      {NULL, options, &job}};
    int status;
    if (pc_command_parse(command, args, groups, PC_COUNT(groups), &job, &status))
        status = merge(command, topology, &job);
    pc_merge_options_free(&job);
    return status;
}

const pc_command pc_command_merge = {
    .name = "merge",
    .summary = "add profiles up and write them (the default)",
    .usage = "[merge] [OPTIONS] INPUT... OUTPUT",
    .description =
        "Adds up the profile dumps of all ranks of a job, alone or under mpirun.\n"
        "\n"
        "An INPUT is a file, a directory, @LIST-FILE, - or a quoted pattern with * ? [...],\n"
        "%d or %04d (rank), %h (host), %j (job id) and %%. Formats and compression are told\n"
        "by content. With -o, all other words are inputs. %d in OUTPUT gives one per rank,\n"
        "and - is standard output.\n"
        "\n"
        "Examples:\n"
        "  mpirun -n 64 profconcat 'prof.%d' merged.prof\n"
        "  profconcat dumps/ -o job.pcprof -o job.svg\n"
        "  profconcat --append --remove '/tmp/prof.%d' node.pcprof\n"
        "  profconcat 'prof.%d.*' 'rank.%d.prof'\n"
        "\n"
        "Exit status: 0 all merged; 1 failed, nothing written; 2 usage; 3 written, but some\n"
        "input was left out or only partly read. --version names the MPI library.\n",
    .run = run,
};
