#include "cli/report_command.h"

#include "base/atomic_file.h"
#include "base/env/launcher.h"
#include "base/regex.h"
#include "cli/network.h"
#include "cli/terminal.h"
#include "job/output/report_file.h"
#include "job/pipeline.h"

#include <signal.h>
#include <unistd.h>

static bool set_form(pc_form *field, pc_form form, pc_error *err) {
    if (*field != PC_AS_TEXT && *field != form)
        return pc_fail(err, PC_ERR_USAGE, "give --json or --csv, not both");
    *field = form;
    return true;
}

static bool parse_json(const char *value, void *field, pc_error *err) {
    (void)value;
    return set_form(field, PC_AS_JSON, err);
}

static bool parse_csv(const char *value, void *field, pc_error *err) {
    (void)value;
    return set_form(field, PC_AS_CSV, err);
}

bool pc_parse_limit(const char *value, void *field, pc_error *err) {
    *(uint32_t *)field = PC_ALL_ROWS;
    return strcmp(value, "all") == 0 || strcmp(value, "0") == 0 ||
           pc_parse_count(value, field, err) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is neither a whole number nor 'all'", value);
}

/* In the order of the PC_TAKES_ flags. */
static const pc_option view_options[] = {
    {"json", 0, NULL, parse_json, offsetof(pc_render_options, form), "print JSON"},
    {"csv", 0, NULL, parse_csv, offsetof(pc_render_options, form), "print CSV"},
    {"metric", 0, "NAME", pc_parse_text, offsetof(pc_render_options, metric),
     "what to measure, such as time, calls or samples"},
    {"limit", 'n', "N|all", pc_parse_limit, offsetof(pc_render_options, limit),
     "how many rows (default: a screenful of text,\nand all in other forms)"},
};

bool pc_check_regex(const char *pattern, pc_error *err) {
    pc_regex *regex = pc_regex_create(pattern, err);
    bool compiled = regex;
    pc_regex_destroy(regex);
    return compiled;
}

static bool take_operand(pc_report *report, pc_error *err) {
    pc_texts *words = &report->job.inputs;
    if (report->operand && !words->len)
        return pc_fail(err, PC_ERR_USAGE, "no REGEX is given");
    if (report->operand) {
        *report->operand = words->items[0];
        memmove(words->items, words->items + 1, --words->len * sizeof *words->items);
        if (!pc_check_regex(*report->operand, err))
            return false;
    }
    return words->len || pc_fail(err, PC_ERR_USAGE, "no input is named");
}

static bool parse(pc_report *report, const pc_command *command, char **args, int *status) {
    static const pc_option none[] = {{0}};
    pc_option taken[PC_COUNT(view_options) + 1] = {{0}};
    for (size_t i = 0, len = 0; i < PC_COUNT(view_options); i++)
        if (report->takes & 1U << i)
            taken[len++] = view_options[i];
    pc_option_group groups[] = {{"Showing", report->own ? report->own : none, report->options},
                                {NULL, taken, &report->view}};
    pc_terminal_detect(&report->view);
    if (!pc_command_parse(command, args, groups, PC_COUNT(groups), &report->job, status))
        return false;
    report->job.keep |= report->keep;
    if (report->view.metric && pc_bytes_starts(pc_bytes_of(report->view.metric), "calls"))
        report->job.keep |= PC_KEEP_CALLS_SPREAD;
    pc_error err;
    if (take_operand(report, &err) && (!report->prepare || report->prepare(report, &err)))
        return true;
    *status = err.code == PC_ERR_USAGE ? pc_command_misuse(command, "%s", err.text)
                                       : (int)pc_job_fail(&err);
    return false;
}

static int print(const pc_report *report, const pc_profile *profile) {
    pc_new_file file;
    pc_error err;
    signal(SIGPIPE, SIG_DFL); /* a reader that has seen enough is no error, whatever we inherited */
    bool ok = pc_new_file_open(&file, "-", false, &err) &&
              report->render(profile, &report->view, report->options, &file.out, &err) &&
              pc_new_file_close(&file, &err);
    pc_new_file_discard(&file);
    return ok ? PC_EXIT_OK : (int)pc_job_fail(&err);
}

void pc_report_suit_output(pc_report *report, const char *output) {
    if (!output || strcmp(output, "-") == 0)
        return;
    pc_render_options *view = &report->view;
    *view = (pc_render_options){.form = view->form, .metric = view->metric, .limit = view->limit};
    if (view->form == PC_AS_TEXT && pc_bytes_ends(pc_bytes_of(output), ".json"))
        view->form = PC_AS_JSON;
    if (view->form == PC_AS_TEXT && pc_bytes_ends(pc_bytes_of(output), ".csv"))
        view->form = PC_AS_CSV;
}

int pc_report_save(const pc_report *report, const pc_command *command, pc_topology *topology,
                   const char *output, bool is_picture) {
    if (!output && is_picture && isatty(STDOUT_FILENO) && !pc_launcher_detect().name)
        return pc_command_misuse(command, "name the SVG file with -o");
    const char *path = output ? output : "-";
    pc_merge_result result = {0};
    pc_buffer content = {0};
    pc_error err;
    bool ok = pc_report_file_collect(topology, &report->job, path, &result, &err) &&
              report->render(&result.profile, &report->view, report->options, &content, &err) &&
              pc_report_file_save(path, &content, &err);
    pc_exit status = ok ? pc_merge_result_exit(&result) : pc_job_fail(&err);
    pc_buffer_free(&content);
    pc_merge_result_free(&result);
    return (int)status;
}

static int collect_and_print(const pc_report *report, pc_topology *topology) {
    pc_merge_result result = {0};
    pc_error err;
    int status = pc_collect(topology, &report->job, &result, &err) ? print(report, &result.profile)
                                                                   : (int)pc_job_fail(&err);
    if (status == PC_EXIT_OK)
        status = (int)pc_merge_result_exit(&result);
    pc_merge_result_free(&result);
    return status;
}

static int fetch_and_deliver(pc_report *report, const pc_command *command, pc_topology *topology) {
    pc_error err;
    if (!pc_network_fetch(&report->job.inputs, &err))
        return (int)pc_job_fail(&err);
    return report->deliver ? report->deliver(report, command, topology)
                           : collect_and_print(report, topology);
}

int pc_report_run(pc_report *report, const pc_command *command, pc_topology *topology,
                  char **args) {
    if (command->host)
        return command->host(command, report);
    int status;
    if (parse(report, command, args, &status))
        status = fetch_and_deliver(report, command, topology);
    pc_merge_options_free(&report->job);
    return status;
}
