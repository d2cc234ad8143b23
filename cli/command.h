/* A subcommand. It runs on rank 0 alone; job/ brings in the other processes. */
#pragma once

#include "cli/options.h"
#include "mpi/topology.h"

typedef struct pc_command pc_command;
struct pc_report;

struct pc_command {
    const char *name;
    const char *summary;     /* a few words for the list of commands */
    const char *usage;       /* what follows "profconcat " */
    const char *description; /* for its --help, with examples; each line ends in a newline */
    /* `args` follows the name and ends in NULL. Returns the exit status. */
    int (*run)(const pc_command *command, pc_topology *topology, char **args);
    /* Set on a copy by whoever has the profile already: a report then hands itself over instead. */
    int (*host)(const pc_command *command, struct pc_report *report);
};

/* Parses the command's own options and those that say how to read inputs, and leaves the other
 * words in `job->inputs`. If it is false the command is over, with `*status`: it printed the help,
 * or logged a mistake. */
bool pc_command_parse(const pc_command *command, char **args, const pc_option_group *own,
                      size_t own_count, pc_merge_options *job, int *status);
/* Prints the help. Returns the exit status. */
int pc_command_help(const pc_command *command, const pc_option_group *groups, size_t count);
/* Logs a mistake on the command line, and returns PC_EXIT_USAGE. */
PC_PRINTF(2) int pc_command_misuse(const pc_command *command, const char *format, ...);
/* Writes `text` to standard output and frees it. Returns the exit status. */
int pc_command_print(pc_buffer *text);

/* The table in cli/commands.c; NULL past its end. */
const pc_command *pc_command_at(size_t index);
/* Runs the command that the first of `args` names, or else a merge. */
int pc_command_dispatch(pc_topology *topology, char **args);
