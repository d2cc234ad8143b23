/* A subcommand, and one invocation of it. Every process parses its command line once, before MPI
 * starts. The command then runs on rank 0 alone, and job/ brings in the other processes. */
#pragma once

#include "job/input_options.h"
#include "mpi/topology.h"

typedef struct pc_invocation pc_invocation;

typedef struct {
    const char *name;
    const char *summary;     /* a few words for the list of commands */
    const char *operands;    /* what follows the options in the usage line */
    const char *description; /* for its --help, with examples; each line ends in a newline */
    size_t settings_size;
    const pc_option *options; /* they fill the settings; or NULL */
    /* If set, gives the settings their defaults, and adds further options to the invocation. */
    bool (*declare)(pc_invocation *call, pc_error *err);
    /* If set, sees the first operand while the line is parsed, and may add options. */
    bool (*take_subject)(pc_invocation *call, const char *word, pc_error *err);
    /* Returns the exit status. */
    int (*run)(pc_invocation *call);
    void (*free_settings)(void *settings); /* or NULL */
    bool never_starts_mpi;
    /* The first operand and all that follows it are a program's. The command runs on every rank,
     * with no topology, since the program needs the launcher's one MPI_Init for itself. */
    bool starts_program;
} pc_command;

typedef struct {
    const pc_bound_option *bound;
    const char *value; /* NULL for a flag */
} pc_given_option;

/* It must not move, since its options point into it. */
struct pc_invocation {
    pc_command command;
    pc_option_set options;

    /* What the options fill. */
    void *settings;            /* the command's own */
    pc_merge_options job;      /* its `inputs` are the operands */
    pc_report_request request; /* zeroed unless a report is asked for */
    bool no_mpi;
    double timeout; /* negative if not given */

    PC_VECTOR(pc_given_option) given; /* in their order */
    char **program;                   /* for `starts_program`; it ends in NULL */
    bool wants_help, wants_version;
    pc_error mistake; /* the first; its code is PC_OK if there is none */

    pc_topology *topology; /* set once MPI has started */
};

/* Sets the invocation up for `command`, with no arguments. Free it even if this fails. */
bool pc_invocation_init(pc_invocation *call, const pc_command *command, pc_error *err);
void pc_invocation_free(pc_invocation *call);
/* Adds the options of every command that reads profiles. */
void pc_invocation_add_reading(pc_invocation *call);

/* Adds the usage line, less the program's name. */
void pc_command_add_usage(const pc_command *command, pc_buffer *out);
/* Logs a mistake on the command line, and returns PC_EXIT_USAGE. */
PC_PRINTF(2) int pc_command_misuse(const pc_command *command, const char *format, ...);
/* The same for an error of PC_ERR_USAGE. Any other is logged as it is, and gives its own status. */
int pc_command_fail(const pc_command *command, const pc_error *err);
/* Writes `text` whole or not at all to `path`, or to standard output for "-", and frees it. Returns
 * the exit status. */
int pc_command_write(const char *path, pc_buffer *text);
