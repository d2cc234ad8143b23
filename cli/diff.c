#include "report/diff.h"

#include "base/log.h"
#include "cli/flame_options.h"
#include "cli/report_command.h"
#include "job/output/report_file.h"

enum { EXIT_REGRESSED = 4 };

typedef struct {
    const char *output;
    pc_diff_options diff;
    const pc_profile *before; /* set by a host that has both profiles already */
} settings;

static bool parse_percent(const char *value, void *field, pc_error *err) {
    pc_bytes number = pc_bytes_of(value);
    number.len -= pc_bytes_ends(number, "%");
    return (pc_value_parse(number, PC_ONE, field) && *(pc_value *)field >= 0) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is not a percentage such as 5", value);
}

static bool parse_growth(const char *value, void *field, pc_error *err) {
    pc_diff_options *diff = field;
    diff->judges = true;
    return parse_percent(value, &diff->limits.growth, err);
}

static const pc_option options[] = {
    {"fail-above", 0, "PERCENT", parse_growth, offsetof(settings, diff),
     "exit 4 if the total or a function grew by more"},
    {"noise-floor", 0, "PERCENT", parse_percent, offsetof(settings, diff.limits.noise),
     "overlook growth up to this share of the total\n(default 1)"},
    {"output", 'o', "FILE", pc_parse_text, offsetof(settings, output),
     "draw a differential flame graph there; a name in\n.json or .csv chooses that form instead"},
    PC_FLAME_OPTIONS(settings, diff.flame),
    {0},
};

static bool prepare(pc_report *report, pc_error *err) {
    settings *chosen = report->options;
    const pc_flame_options *flame = &chosen->diff.flame;
    pc_report_suit_output(report, chosen->output);
    chosen->diff.as_flame = chosen->output && report->view.form == PC_AS_TEXT;
    if (report->job.inputs.len != PC_SIDES)
        return pc_fail(err, PC_ERR_USAGE,
                       "give two inputs, not %zu; quote a pattern that stands for many files",
                       report->job.inputs.len);
    if (chosen->output && !chosen->diff.as_flame &&
        pc_bytes_ends(pc_bytes_of(chosen->output), ".svg"))
        return pc_fail(err, PC_ERR_USAGE, "a picture has no form as JSON or CSV");
    if (!chosen->diff.as_flame &&
        (flame->title || flame->count_name || flame->width || flame->inverted || flame->reverse))
        return pc_fail(err, PC_ERR_USAGE, "the options of a picture need -o FILE.svg");
    chosen->output = chosen->output ? chosen->output : "-";
    return true;
}

static bool render(const pc_profile *after, const pc_render_options *view, const void *given,
                   pc_buffer *out, pc_error *err) {
    const settings *chosen = given;
    return pc_report_diff(chosen->before, after, view, &chosen->diff, out, NULL, err);
}

static int compare(const pc_report *report, const pc_command *command, pc_topology *topology) {
    (void)command;
    const settings *chosen = report->options;
    pc_merge_result sides[PC_SIDES] = {0};
    pc_buffer out = {0};
    pc_buffer verdict = {0};
    pc_error err;
    bool ok = true;
    for (int side = 0; ok && side < PC_SIDES; side++) {
        pc_merge_options job = report->job; /* a view; it owns nothing */
        job.inputs = (pc_texts){report->job.inputs.items + side, 1};
        ok = pc_report_file_collect(topology, &job, chosen->output, &sides[side], &err);
    }
    ok = ok &&
         pc_report_diff(&sides[PC_BEFORE].profile, &sides[PC_AFTER].profile, &report->view,
                        &chosen->diff, &out, &verdict, &err) &&
         pc_report_file_save(chosen->output, &out, &err);
    int status = ok ? PC_EXIT_OK : (int)pc_job_fail(&err);
    for (int side = 0; side < PC_SIDES; side++) {
        status = status ? status : (int)pc_merge_result_exit(&sides[side]);
        pc_merge_result_free(&sides[side]);
    }
    if (ok && verdict.len) {
        pc_log_error("beyond --fail-above: %s", pc_buffer_text(&verdict));
        status = EXIT_REGRESSED;
    }
    pc_buffer_free(&out);
    pc_buffer_free(&verdict);
    return status;
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    settings chosen = {.diff.limits.noise = PC_USUAL_NOISE};
    pc_report report = {.takes = PC_TAKES_ALL,
                        .own = options,
                        .options = &chosen,
                        .prepare = prepare,
                        .render = render,
                        .deliver = compare,
                        .base = &chosen.before};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_diff = {
    .name = "diff",
    .summary = "what grew and shrank between two runs",
    .usage = "diff [OPTIONS] BEFORE AFTER",
    .description =
        "Compares two runs function by function. Each is a file, a directory or a quoted\n"
        "pattern. Moved lines and other path prefixes still match, and runs of different\n"
        "sizes are compared by the mean of one rank.\n"
        "\n"
        "Examples:\n"
        "  profconcat diff old.pcprof 'prof.%d'\n"
        "  profconcat diff old/ new/ -o change.svg\n"
        "  profconcat diff --fail-above 10 main.pcprof branch.pcprof\n",
    .run = run,
};
