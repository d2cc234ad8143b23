#include "cli/network/reporter.h"

#include "cli/network.h"
#include "cli/report_command.h"
#include "daemon/api/api.h"
#include "job/read/refilter.h"

enum { NODE_BUDGET = 2000, GROUPS = 3, READING = 2 };

/* A command is handed the first member, and hands it back to `host`. */
typedef struct {
    pc_command command;
    pc_question *question;
    pc_error *err;
    bool has_form, is_answered, refines;
} hearing;

static const pc_option view_options[] = {
    {"metric", 0, "NAME", pc_parse_text, offsetof(pc_render_options, metric)},
    {"limit", 0, "N", pc_parse_limit, offsetof(pc_render_options, limit)},
    {0},
};

static bool set_form(hearing *h, pc_report *report, const char *value, pc_error *err) {
    unsigned choice;
    h->has_form = true;
    if (!pc_parse_choice(value, report->takes & PC_TAKES_CSV ? "text json csv" : "text json",
                         &choice, err))
        return false;
    report->view.form = (pc_form)choice;
    return true;
}

static bool set_option(const pc_option *option, void *target, const char *value, pc_error *err) {
    void *field = (char *)target + option->field;
    if (option->value && pc_bytes_starts(pc_bytes_of(option->value), "FILE"))
        return pc_fail(err, PC_ERR_USAGE, "no request may name a file");
    if (option->value)
        return option->parse(value, field, err);
    unsigned choice = 0;
    return (!*value || pc_parse_choice(value, "true false 1 0", &choice, err)) &&
           (choice % 2 || option->parse(NULL, field, err));
}

static bool take_parameter(hearing *h, pc_report *report, pc_parameter given, pc_error *err) {
    const char *value = given.value ? given.value : "";
    if (strcmp(given.name, "token") == 0 || (report->base && strcmp(given.name, "base") == 0))
        return true;
    if (strcmp(given.name, "format") == 0)
        return set_form(h, report, value, err);
    if (report->operand && strcmp(given.name, "function") == 0)
        return pc_check_regex(*report->operand = value, err);
    const pc_option_group groups[GROUPS] = {{NULL, report->own, report->options},
                                            {NULL, view_options, &report->view},
                                            [READING] = {NULL, pc_input_options, &report->job}};
    for (size_t i = 0; i < GROUPS; i++) {
        for (const pc_option *option = groups[i].options; option && option->name; option++) {
            if (strcmp(option->name, given.name) != 0)
                continue;
            if (i == READING && !pc_refilters_each_rank(pc_bytes_of(given.name)))
                return pc_fail(err, PC_ERR_USAGE, "it applies only while dumps are read");
            h->refines |= i == READING;
            return set_option(option, groups[i].target, value, err);
        }
    }
    return pc_fail(err, PC_ERR_USAGE, "%s has no such option", h->command.name);
}

static bool take_parameters(hearing *h, pc_report *report, pc_error *err) {
    const pc_question *question = h->question;
    if (strcmp(question->report, "tree") == 0)
        report->view.limit = NODE_BUDGET;
    for (size_t i = 0; i < question->count; i++)
        if (!take_parameter(h, report, question->parameters[i], err))
            return pc_fail_in(err, "%s", question->parameters[i].name);
    if (report->operand && !*report->operand)
        return pc_fail(err, PC_ERR_USAGE, "give function=REGEX");
    while (report->job.inputs.len < (report->base ? 2 : 1))
        if (!pc_parse_texts("the run", &report->job.inputs, err))
            return false;
    if (!h->has_form)
        report->view.form = PC_AS_JSON;
    if (!report->prepare || report->prepare(report, err))
        return true;
    /* A picture, or the text of pstats, has no JSON. */
    report->view.form = h->has_form ? report->view.form : PC_AS_TEXT;
    return !h->has_form && report->prepare(report, &(pc_error){0});
}

static bool render(hearing *h, pc_report *report, pc_error *err) {
    static const char *const types[] = {PC_TEXT, PC_JSON, "text/csv; charset=utf-8"};
    pc_question *question = h->question;
    pc_profile refined = {0};
    pc_profile refined_base = {0};
    report->job.keep |= report->keep;
    bool ok = !h->refines ||
              (pc_refilter(&report->job, question->profile, &refined, err) &&
               (!question->base || pc_refilter(&report->job, question->base, &refined_base, err)));
    if (report->base)
        *report->base = h->refines ? &refined_base : question->base;
    ok = ok && report->render(h->refines ? &refined : question->profile, &report->view,
                              report->options, question->out, err);
    question->type = pc_bytes_starts(pc_buffer_bytes(question->out), "<?xml")
                         ? "image/svg+xml"
                         : types[report->view.form];
    pc_profile_free(&refined);
    pc_profile_free(&refined_base);
    return ok;
}

static int host(const pc_command *command, pc_report *report) {
    hearing *h = (hearing *)command;
    h->is_answered = take_parameters(h, report, h->err) && render(h, report, h->err);
    pc_merge_options_free(&report->job);
    return PC_EXIT_OK;
}

bool pc_report_for_api(pc_question *question, pc_error *err) {
    pc_error_set(err, PC_ERR_UNSUPPORTED, "this release has no report %s", question->report);
    const pc_command *command = pc_command_named(question->report);
    if (!command)
        return false;
    hearing h = {*command, question, err};
    h.command.host = host;
    h.command.run(&h.command, NULL, (char *[]){NULL});
    return h.is_answered;
}
