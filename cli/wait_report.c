#include "cli/wait_report.h"

#include "analysis/imbalance/rank_matrix.h"

static bool parse_wait(const char *value, void *field, pc_error *err) {
    return pc_check_regex(value, err) && pc_wait_rules_add(field, value, false, err);
}

static bool parse_wait_self(const char *value, void *field, pc_error *err) {
    return pc_check_regex(value, err) && pc_wait_rules_add(field, value, true, err);
}

static const pc_option options[] = {
    {"wait", 0, "REGEX", parse_wait, 0,
     "more functions that wait, beside MPI calls, sleeps\nand locks; repeatable"},
    {"wait-self", 0, "REGEX", parse_wait_self, 0,
     "the same for their self time only, as where a profiler\ncharges MPI calls to their caller"},
    {0},
};

int pc_wait_report_run(pc_renderer *render, const pc_command *command, pc_topology *topology,
                       char **args) {
    pc_wait_rules waits = {0};
    pc_report report = {.takes = PC_TAKES_ALL,
                        .own = options,
                        .options = &waits,
                        .keep = PC_KEEP_RANK_MATRIX,
                        .render = render};
    return pc_report_run(&report, command, topology, args);
}
