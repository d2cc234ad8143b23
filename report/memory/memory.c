/* The report `memory`: its options, and the choice among its parts. */
#include "report/memory/memory.h"

#include "analysis/memory/allocations.h"
#include "merge/annotations.h"
#include "report/flame/flame.h"
#include "report/registry.h"
#include "report/tree.h"

#include <math.h>

#define PARTS "stats table tree flame timeline"
enum { STATS, TABLE, TREE, FLAME, TIMELINE, UNNAMED };

typedef struct {
    unsigned part;
    bool leaks, plot;
    pc_timeline_options timeline;
} settings;

static bool parse_part(const char *value, void *field, pc_error *err) {
    return pc_parse_choice(value, PARTS, field, err);
}

static bool parse_series(const char *value, void *field, pc_error *err) {
    unsigned choice;
    return pc_parse_choice(value, PC_SERIES_RESIDENT " " PC_SERIES_HEAP, &choice, err) &&
           pc_parse_text(value, field, err);
}

#define SETTING(field) offsetof(settings, field)

static const pc_option options[] = {
    {"report", 0, "NAME", parse_part, SETTING(part),
     "stats, table, tree, flame or timeline (default:\nstats of memray captures, or else timeline)",
     .choices = PARTS},
    {"leaks", 0, NULL, pc_parse_flag, SETTING(leaks),
     "show what was never freed, instead of the peak"},
    {"series", 0, "resident|heap", parse_series, SETTING(timeline.series),
     "timeline: the process's resident memory (the\ndefault), or what memray saw allocated"},
    {"x0", 0, "SAMPLE", pc_parse_number, SETTING(timeline.x0), "timeline: where the window starts"},
    {"x1", 0, "SAMPLE", pc_parse_number, SETTING(timeline.x1), "timeline: where the window ends"},
    {"svg", 0, NULL, pc_parse_flag, SETTING(plot), "timeline: draw a plot"},
    {0},
};

static bool prepare(pc_report_request *request, pc_error *err) {
    static const unsigned forms[] = {
        [STATS] = PC_FORM_TEXT | PC_FORM_JSON,        [TABLE] = PC_FORMS_OF_TABLE,
        [TREE] = PC_FORM_TEXT | PC_FORM_JSON,         [FLAME] = PC_FORM_SVG,
        [TIMELINE] = PC_FORMS_OF_TABLE | PC_FORM_SVG, [UNNAMED] = PC_FORM_TEXT | PC_FORM_JSON};
    const settings *chosen = request->settings;
    const pc_timeline_options *timeline = &chosen->timeline;
    bool is_timeline = chosen->part == TIMELINE;
    if (!is_timeline && (!isnan(timeline->x0) || !isnan(timeline->x1) || timeline->series))
        return pc_fail(err, PC_ERR_USAGE, "--x0, --x1 and --series go with --report timeline");
    if (is_timeline && chosen->leaks)
        return pc_fail(err, PC_ERR_USAGE, "--leaks does not go with --report timeline");
    bool plots = chosen->plot || request->wanted_form == PC_FORM_SVG;
    request->forms = forms[chosen->part] & (plots ? PC_FORM_SVG : ~0U);
    if (!request->forms)
        return pc_fail(err, PC_ERR_USAGE, "only --report flame and timeline give SVG");
    if (chosen->part == TABLE || chosen->part == TREE)
        request->needs.keep |= PC_KEEP_NODE_SPREAD;
    request->needs.whole_series = is_timeline;
    return true;
}

static const char *name_of(const pc_profile *profile, uint32_t metric) {
    return (const char *)pc_metric_name(&profile->dictionary, metric).data;
}

static unsigned default_part(const pc_profile *profile, bool leaks) {
    pc_memory_metrics metrics;
    if (leaks || pc_memory_metrics_of(profile, false, &metrics, &(pc_error){0}))
        return STATS;
    for (size_t i = 0; i < profile->rows.len; i++)
        if (pc_rank_series(&profile->rows.items[i], &profile->dictionary, PC_SERIES_RESIDENT))
            return TIMELINE;
    return STATS;
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const settings *chosen = call->request->settings;
    const pc_profile *profile = context->profile;
    unsigned part = chosen->part == UNNAMED ? default_part(profile, chosen->leaks) : chosen->part;
    if (part == STATS)
        return pc_report_memory_stats(context, chosen->leaks, err);
    if (part == TABLE)
        return pc_report_memory_table(context, chosen->leaks, err);
    if (part == TIMELINE)
        return pc_report_memory_timeline(context, &chosen->timeline, err);
    pc_memory_metrics metrics;
    if (!pc_memory_metrics_of(profile, chosen->leaks, &metrics, err))
        return false;
    if (part == FLAME) {
        pc_flame_options flame = {.title = chosen->leaks ? "Leaked memory" : "Peak memory"};
        return pc_flame_draw(profile, metrics.bytes, PC_NONE, NULL, &flame, context->out, err);
    }
    pc_tree_options tree = {{name_of(profile, metrics.bytes), name_of(profile, metrics.count)}, 2};
    return pc_report_tree(context, &tree, err);
}

const pc_report pc_memory_report = {
    .name = "memory",
    .summary = "peaks, leaks and memory over time",
    .description =
        "Shows which ranks used most memory. For the dumps of profconcat's own writers\n"
        "and of vmprof --mem, it shows resident memory over time. For memray captures, it\n"
        "also shows which lines held memory at each rank's peak. Ranks peak at different\n"
        "times, so the sum of their peaks is an upper bound.\n"
        "\n"
        "Examples:\n"
        "  profconcat memory 'memray.%d.bin'\n"
        "  profconcat memory --report tree --leaks --ranks 37 'memray.%d.bin'\n"
        "  profconcat memory --report flame -o peak.svg 'memray.%d.bin'\n"
        "  profconcat memory --report timeline -o memory.svg 'memray.%d.bin'\n"
        "  profconcat memory --report timeline --ranks 37 --x0 1000 --x1 1200 'memray.%d.bin'\n",
    .forms = PC_FORMS_OF_TABLE | PC_FORM_SVG,
    .takes = PC_TAKES_LIMIT,
    .options = options,
    .settings_size = sizeof(settings),
    .defaults = &(const settings){.part = UNNAMED, .timeline = {.x0 = NAN, .x1 = NAN}},
    .needs = {PC_KEEP_FUNCTION_SPREAD | PC_KEEP_SELF_VALUES},
    .prepare = prepare,
    .render = render,
};
