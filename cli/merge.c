#include "job/batch_merge.h"

#include "cli/commands.h"
#include "cli/network.h"
#include "cli/output_options.h"

#include <unistd.h>

#define JOB(field) offsetof(pc_merge_options, field)

static const pc_option options[] = {
    {"append", 0, NULL, pc_parse_flag, JOB(append), "add to an existing output"},
    {"remove", 0, NULL, pc_parse_flag, JOB(remove),
     "delete the inputs once they are safely merged"},
    {"source-path", 0, "DIR", pc_parse_source_folder, JOB(sources),
     "include source files from this directory in an HTML\noutput; repeatable"},
    {0},
};

static bool declare(pc_invocation *call, pc_error *err) {
    (void)err;
    pc_add_output_options(&call->options, &call->job);
    pc_options_add(&call->options, NULL, options, &call->job);
    pc_add_keeping_options(&call->options, NULL, &call->job);
    pc_invocation_add_reading(call);
    return true;
}

static int run(pc_invocation *call) {
    const pc_command *command = &call->command;
    pc_merge_options *job = &call->job;
    /* A command that is mistyped or misplaced would be taken for an input. The last word would then
     * be an output, and replace what `diff` was meant to read. */
    const char *first = job->inputs.len ? job->inputs.items[0] : "";
    const char *meant = pc_command_resembling(first);
    if (meant && access(first, F_OK) != 0)
        return pc_command_misuse(
            command, "there is no file '%s'; for the command, write `profconcat %s` first", first,
            meant);
    bool last_word_is_output = !job->outputs.len;
    if (job->inputs.len < (last_word_is_output ? 2 : 1))
        return pc_command_misuse(command, "%s",
                                 job->inputs.len ? "no output was given" : "no input was given");
    pc_error err;
    if (last_word_is_output &&
        !pc_parse_texts(job->inputs.items[--job->inputs.len], &job->outputs, &err))
        return (int)pc_job_fail(&err);
    for (size_t i = 0; i < job->outputs.len; i++)
        if (pc_is_url(job->outputs.items[i]))
            return pc_command_misuse(
                command, "the output is a URL; name a file, or send dumps with `profconcat push`");
    if (!pc_network_fetch(&job->inputs, &err))
        return (int)pc_job_fail(&err);
    pc_warnings warnings = {0};
    pc_exit status = pc_batch_merge(call->topology, job, last_word_is_output, &warnings, &err);
    pc_warnings_print(&warnings, job->quiet);
    if (err.code)
        pc_job_fail(&err);
    return (int)status;
}

const pc_command pc_command_merge = {
    .name = "merge",
    .summary = "add profiles up and write them (the default)",
    .operands = "INPUT... OUTPUT",
    .description =
        "Adds up the profile dumps of all ranks of a job. It runs alone or under mpirun.\n"
        "To ask a question about a job instead, use a command such as imbalance.\n"
        "\n"
        "An INPUT is a file, a directory, @FILE with a list of inputs, - for standard\n"
        "input, or a quoted pattern. In a pattern, %d matches the rank, %h the host and\n"
        "%j the job, and * ? [...] work as in the shell. The input format is detected.\n"
        "\n"
        "The last word is the OUTPUT, unless -o is given. Its extension chooses the\n"
        "format. With %d in its name, each rank is written separately.\n"
        "\n"
        "Examples:\n"
        "  mpirun -n 64 profconcat 'prof.%d' merged.prof\n"
        "  profconcat dumps/ -o job.pcprof -o job.svg\n"
        "  profconcat --append --remove '/tmp/prof.%d' node.pcprof\n"
        "  profconcat 'prof.%d.*' 'rank.%d.prof'\n"
        "\n"
        "The exit status is 0 on success, 1 on failure, and 2 for a mistake on the\n"
        "command line. It is 3 if the output was written but some input was left out.\n"
        "--version names the MPI library whose launcher you must use.\n",
    .declare = declare,
    .run = run,
};
