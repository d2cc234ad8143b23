/* The commands callers and callees. */
#include "report/callers_callees.h"

#include "cli/selection_options.h"

static bool parse_all(const char *value, void *field, pc_error *err) {
    (void)value;
    (void)err;
    *(pc_relation *)field = PC_BENEATH;
    return true;
}

/* The first is for callees only. */
static const pc_option options[] = {
    {"all", 0, NULL, parse_all, offsetof(pc_calls_options, relation),
     "everything beneath, each function once per stack"},
    PC_SELECTION_OPTIONS(pc_calls_options),
    {0},
};

static bool prepare(pc_report *report, pc_error *err) {
    const pc_calls_options *calls = report->options;
    if (calls->as_pstats && calls->relation == PC_BENEATH)
        return pc_fail(err, PC_ERR_USAGE, "pstats has no table for --all");
    return pc_check_pstats_form(calls->as_pstats, &report->view, err);
}

static bool render(const pc_profile *profile, const pc_render_options *view, const void *calls,
                   pc_buffer *out, pc_error *err) {
    return pc_report_calls(profile, view, calls, out, err);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    bool up = strcmp(command->name, "callers") == 0;
    pc_calls_options calls = {.relation = up ? PC_CALLERS : PC_CALLEES};
    pc_report report = {.takes = PC_TAKES_ALL,
                        .own = options + up,
                        .options = &calls,
                        .operand = &calls.pattern,
                        .prepare = prepare,
                        .render = render};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_callers = {
    .name = "callers",
    .summary = "who calls a function",
    .usage = "callers [OPTIONS] REGEX INPUT...",
    .description = "Lists the direct callers of each function whose name, or file:line(name),\n"
                   "matches REGEX, with what it cost when called from there.\n"
                   "\n"
                   "Example:\n"
                   "  profconcat callers '^solve$' 'prof.%d'\n",
    .run = run,
};

const pc_command pc_command_callees = {
    .name = "callees",
    .summary = "what a function calls",
    .usage = "callees [OPTIONS] REGEX INPUT...",
    .description = "Lists the direct callees of each function whose name, or file:line(name),\n"
                   "matches REGEX, with what they cost when called from it.\n"
                   "\n"
                   "Example:\n"
                   "  profconcat callees --all '^solve$' 'prof.%d'\n",
    .run = run,
};
