/* Options as tables. The same rows parse a command line and a query string, and print the help,
 * the man pages, the completion scripts and the OpenAPI file. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Stores an option's value, which is NULL for a flag, in `field`. The error need not name it. */
typedef bool pc_option_parser(const char *value, void *field, pc_error *err);

/* Where an option may be given. */
typedef enum {
    PC_ANYWHERE,
    PC_COMMAND_ONLY, /* never in an HTTP request; `query` acts on it itself */
    PC_READING_ONLY, /* only while dumps are read, so it means nothing to a daemon's run */
    PC_REQUEST_ONLY, /* never on a command line */
} pc_option_scope;

/* A table of these ends in a row of zeros. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows read best in this order
typedef struct {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* its name in the help, or NULL for a flag */
    pc_option_parser *parse;
    size_t field; /* an offset into the structure that the table fills */
    const char *help;
    pc_option_scope scope;
    const char *choices; /* for completion, separated by spaces; not needed if `value` is "a|b" */
} pc_option;

typedef struct {
    const pc_option *option;
    void *field;
    const char *title; /* of the section of the help that the option is in */
} pc_bound_option;

/* All options of one command or request. A zeroed set is empty, and needs no freeing. */
typedef struct {
    pc_bound_option items[96];
    size_t len;
    bool is_request; /* if not, rows that are PC_REQUEST_ONLY are left out */
} pc_option_set;

/* Adds one row, or a whole table, to fill `target`. A NULL title continues the section. */
void pc_options_add_row(pc_option_set *set, const char *title, const pc_option *row, void *target);
void pc_options_add(pc_option_set *set, const char *title, const pc_option *table, void *target);
/* The last option with the long `name`, or with `letter` unless that is 0; or NULL. */
const pc_bound_option *pc_options_find(const pc_option_set *set, pc_bytes name, char letter);
/* Whether the option at `index` is the first of its section. */
static inline bool pc_options_start_section(const pc_option_set *set, size_t index) {
    return !index || strcmp(set->items[index].title, set->items[index - 1].title) != 0;
}

/* Takes one parameter of a query string. A flag's value is true, false, 1, 0, empty or NULL. Fails
 * with PC_ERR_USAGE and the parameter's name. */
bool pc_options_take_parameter(const pc_option_set *set, const char *name, const char *value,
                               pc_error *err);

pc_option_parser pc_parse_flag;    /* bool */
pc_option_parser pc_parse_text;    /* const char *, which is borrowed */
pc_option_parser pc_parse_regex;   /* the same, if it compiles */
pc_option_parser pc_parse_count;   /* uint32_t, 1 or more */
pc_option_parser pc_parse_number;  /* double */
pc_option_parser pc_parse_seconds; /* double, 0 or more */

/* Finds `value` among `choices`, which are separated by spaces. The error lists them. */
bool pc_parse_choice(const char *value, const char *choices, unsigned *index, pc_error *err);
