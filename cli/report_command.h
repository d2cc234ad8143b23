/* What the report commands share: options, collecting the inputs, and standard output. */
#pragma once

#include "cli/command.h"
#include "report/render/options.h"

/* The shared options that a command takes. */
enum {
    PC_TAKES_JSON = 1 << 0,
    PC_TAKES_CSV = 1 << 1,
    PC_TAKES_METRIC = 1 << 2,
    PC_TAKES_LIMIT = 1 << 3,
    PC_TAKES_ALL = (1 << 4) - 1,
};

/* Renders a sorted profile, with no I/O of its own. `options` is the command's own structure. */
typedef bool pc_renderer(const pc_profile *profile, const pc_render_options *view,
                         const void *options, pc_buffer *out, pc_error *err);

/* A command fills in the first group of fields, and leaves the rest zero. */
typedef struct pc_report pc_report;
struct pc_report {
    unsigned takes;       /* PC_TAKES_ flags */
    const pc_option *own; /* the command's other options, or NULL */
    void *options;        /* what they fill */
    const char **operand; /* if set, takes the REGEX that precedes the inputs */
    unsigned keep;        /* PC_KEEP_ flags; that for calls is added if need be */
    /* If set, runs before any input is read: it may check the options and change the job. */
    bool (*prepare)(pc_report *report, pc_error *err);
    pc_renderer *render;
    /* If set, collects and writes, instead of printing. Returns the exit status. */
    int (*deliver)(const pc_report *report, const pc_command *command, pc_topology *topology);
    const pc_profile **base; /* where the options hold a profile to compare with, or NULL */

    pc_merge_options job;
    pc_render_options view;
};

/* Does a whole command, and returns its exit status. */
int pc_report_run(pc_report *report, const pc_command *command, pc_topology *topology, char **args);

/* For a report that goes to `output`, which may be NULL: a file has no width or colour, and a name
 * that ends in .json or .csv chooses the form unless an option did. */
void pc_report_suit_output(pc_report *report, const char *output);
/* Collects, and renders into the file `output`, or to standard output for NULL, unless that would
 * put a picture on a terminal. Returns the exit status. */
int pc_report_save(const pc_report *report, const pc_command *command, pc_topology *topology,
                   const char *output, bool is_picture);

pc_option_parser pc_parse_limit; /* uint32_t: a count, or PC_ALL_ROWS for "all" or 0 */
/* Compiles a pattern once, so that a mistake shows before any file is read. */
bool pc_check_regex(const char *pattern, pc_error *err);
