#include "report/memory/memory.h"

#include "cli/report_command.h"
#include "merge/annotations.h"

#include <math.h>

enum { STATS, TABLE, TREE, FLAME, TIMELINE };

typedef struct {
    unsigned report;
    const char *output;
    pc_memory_options snapshot;
    pc_timeline_options timeline;
} settings;

static bool parse_report(const char *value, void *field, pc_error *err) {
    return pc_parse_choice(value, "stats table tree flame timeline", field, err);
}

static bool parse_series(const char *value, void *field, pc_error *err) {
    unsigned choice;
    return pc_parse_choice(value, PC_SERIES_RESIDENT " " PC_SERIES_HEAP, &choice, err) &&
           pc_parse_text(value, field, err);
}

static bool parse_sample(const char *value, void *field, pc_error *err) {
    char *end;
    *(double *)field = strtod(value, &end);
    return (end != value && !*end) || pc_fail(err, PC_ERR_USAGE, "'%s' is not a number", value);
}

#define SETTING(field) offsetof(settings, field)

static const pc_option options[] = {
    {"report", 0, "NAME", parse_report, SETTING(report),
     "stats (the default), table, tree, flame or timeline"},
    {"leaks", 0, NULL, pc_parse_flag, SETTING(snapshot.leaks),
     "what was left at the end, not the high watermark"},
    {"series", 0, "resident|heap", parse_series, SETTING(timeline.series),
     "timeline: the process's resident memory (the\ndefault), or what memray saw allocated"},
    {"x0", 0, "SAMPLE", parse_sample, SETTING(timeline.x0), "timeline: where the window starts"},
    {"x1", 0, "SAMPLE", parse_sample, SETTING(timeline.x1), "timeline: where it ends"},
    {"svg", 0, NULL, pc_parse_flag, SETTING(timeline.plot), "timeline: draw a plot"},
    {"output", 'o', "FILE", pc_parse_text, SETTING(output),
     "where to write (default: standard output); a name\nin .json, .csv or .svg chooses that form"},
    {0},
};

static bool is_picture(const settings *chosen) {
    return chosen->report == FLAME || chosen->timeline.plot;
}

static bool check(const settings *chosen, pc_form form, pc_error *err) {
    const pc_timeline_options *timeline = &chosen->timeline;
    bool is_timeline = chosen->report == TIMELINE;
    if (!is_timeline && (!isnan(timeline->x0) || !isnan(timeline->x1) || timeline->series))
        return pc_fail(err, PC_ERR_USAGE, "--x0, --x1 and --series go with --report timeline");
    if (is_timeline && chosen->snapshot.leaks)
        return pc_fail(err, PC_ERR_USAGE, "--leaks does not go with --report timeline");
    if (timeline->plot && !is_timeline && chosen->report != FLAME)
        return pc_fail(err, PC_ERR_USAGE, "only --report flame and timeline give SVG");
    if (is_picture(chosen) && form != PC_AS_TEXT)
        return pc_fail(err, PC_ERR_USAGE, "a picture has no form as JSON or CSV");
    return form != PC_AS_CSV || is_timeline || chosen->report == TABLE ||
           pc_fail(err, PC_ERR_USAGE, "only --report table and timeline give CSV");
}

static bool prepare(pc_report *report, pc_error *err) {
    settings *chosen = report->options;
    pc_report_suit_output(report, chosen->output);
    chosen->timeline.plot |= chosen->output && pc_bytes_ends(pc_bytes_of(chosen->output), ".svg");
    report->job.keep |= PC_KEEP_FUNCTION_SPREAD; /* for each rank's totals */
    if (chosen->report == TABLE || chosen->report == TREE)
        report->job.keep |= PC_KEEP_NODE_SPREAD;
    report->job.exact_if_alone = chosen->report == TIMELINE;
    return check(chosen, report->view.form, err);
}

static bool render(const pc_profile *profile, const pc_render_options *view, const void *given,
                   pc_buffer *out, pc_error *err) {
    const settings *chosen = given;
    switch (chosen->report) {
    case STATS:
        return pc_report_memory_stats(profile, view, &chosen->snapshot, out, err);
    case TABLE:
        return pc_report_memory_table(profile, view, &chosen->snapshot, out, err);
    case TREE:
        return pc_report_memory_tree(profile, view, &chosen->snapshot, out, err);
    case FLAME:
        return pc_report_memory_flame(profile, &chosen->snapshot, out, err);
    default:
        return pc_report_memory_timeline(profile, view, &chosen->timeline, out, err);
    }
}

static int save(const pc_report *report, const pc_command *command, pc_topology *topology) {
    const settings *chosen = report->options;
    return pc_report_save(report, command, topology, chosen->output, is_picture(chosen));
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    settings chosen = {.timeline = {.x0 = NAN, .x1 = NAN}};
    pc_report report = {.takes = PC_TAKES_JSON | PC_TAKES_CSV | PC_TAKES_LIMIT,
                        .own = options,
                        .options = &chosen,
                        .prepare = prepare,
                        .render = render,
                        .deliver = save};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_memory = {
    .name = "memory",
    .summary = "peaks, leaks and memory over time",
    .usage = "memory [OPTIONS] INPUT...",
    .description =
        "Shows what each rank had allocated at its high watermark, from memray captures.\n"
        "Ranks peak at different moments, so the sum of their peaks is an upper bound.\n"
        "The timeline also takes vmprof dumps that were recorded with --mem.\n"
        "\n"
        "Examples:\n"
        "  profconcat memory 'memray.%d.bin'\n"
        "  profconcat memory --report tree --leaks --ranks 37 'memray.%d.bin'\n"
        "  profconcat memory --report flame -o peak.svg 'memray.%d.bin'\n"
        "  profconcat memory --report timeline -o memory.svg 'memray.%d.bin'\n"
        "  profconcat memory --report timeline --ranks 37 --x0 1000 --x1 1200 'memray.%d.bin'\n",
    .run = run,
};
