/* Command-line options as tables, from which both the parser and the help are made. */
#pragma once

#include "job/options.h"

/* Stores an option's value, which is NULL for a flag, in `field`. The error need not name it. */
typedef bool pc_option_parser(const char *value, void *field, pc_error *err);

typedef struct {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* its name in the help, or NULL for a flag */
    pc_option_parser *parse;
    size_t field; /* an offset into the group's target */
    const char *help;
} pc_option;

/* A table that ends in a row of zeros, and the structure that it fills. */
typedef struct {
    const char *title;
    const pc_option *options;
    void *target;
} pc_option_group;

pc_option_parser pc_parse_flag;    /* bool */
pc_option_parser pc_parse_text;    /* const char * */
pc_option_parser pc_parse_texts;   /* pc_texts, for an option that may be repeated */
pc_option_parser pc_parse_count;   /* uint32_t, 1 or more */
pc_option_parser pc_parse_seconds; /* double, 0 or more */
pc_option_parser pc_parse_nothing; /* for a flag that is only accepted */

/* A row for a command that never starts MPI, so that a script may give the flag to any command. */
// clang-format off
#define PC_IDLE_NO_MPI_OPTION                                                                      \
    {"no-mpi", 0, NULL, pc_parse_nothing, 0, "changes nothing, since this never starts MPI"}
// clang-format on

/* Finds `value` among `choices`, which are separated by spaces. The error lists them. */
bool pc_parse_choice(const char *value, const char *choices, unsigned *index, pc_error *err);

/* Parses `args`, which ends in NULL, and adds what is no option to `words`. Sets `*wants_help`,
 * and stops, at -h or --help. */
bool pc_options_parse(char **args, const pc_option_group *groups, size_t count, pc_texts *words,
                      bool *wants_help, pc_error *err);
void pc_options_describe(const pc_option_group *groups, size_t count, pc_buffer *out);
