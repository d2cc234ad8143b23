#include "report/flame/options.h"

#include "merge/transform/estimate_tree.h"
#include "report/registry.h"

bool pc_parse_pixels(const char *value, void *field, pc_error *err) {
    const uint32_t *pixels = field;
    if (pc_parse_count(value, field, err) && *pixels >= PC_FLAME_NARROWEST &&
        *pixels <= PC_FLAME_WIDEST)
        return true;
    return pc_fail(err, PC_ERR_USAGE, "'%s' is not a width of %d to %d pixels", value,
                   PC_FLAME_NARROWEST, PC_FLAME_WIDEST);
}

static bool parse_colours(const char *value, void *field, pc_error *err) {
    unsigned choice;
    bool ok = pc_parse_choice(value, "module imbalance", &choice, err);
    *(pc_paint *)field = choice == 1 ? PC_PAINT_IMBALANCE : PC_PAINT_MODULE;
    return ok;
}

static const pc_option option_table[] = {
    PC_FLAME_OPTIONS(0),
    {"colour", 0, "module|imbalance", parse_colours, offsetof(pc_flame_options, colours),
     "colour frames by package or file (the default), or\nby their imbalance over ranks"},
    {"color", 0, "module|imbalance", parse_colours, offsetof(pc_flame_options, colours),
     "the same as --colour"},
    {0},
};

static bool prepare(pc_report_request *request, pc_error *err) {
    (void)err;
    const pc_flame_options *flame = request->settings;
    if (flame->colours == PC_PAINT_IMBALANCE)
        request->needs.keep |= PC_KEEP_FUNCTION_SPREAD | PC_KEEP_NODE_SPREAD;
    return true;
}

static bool draw(pc_render_context *context, const pc_profile *shown, uint32_t metric,
                 const pc_report_request *request, pc_error *err) {
    pc_flame_options options = *(const pc_flame_options *)request->settings;
    if (options.colours == PC_PAINT_IMBALANCE) {
        options.waits = context->waits = PC_NEW_ARRAY(pc_wait_kind, shown->dictionary.frames.len);
        if (!context->waits)
            return pc_fail_nomem(err);
        if (!pc_waits_mark(&shown->dictionary, &request->waits, context->waits, err))
            return false;
    }
    return pc_flame_draw(shown, metric, PC_NONE, NULL, &options, context->out, err);
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const pc_profile *profile = context->profile;
    const pc_flame_options *options = call->request->settings;
    uint32_t metric;
    if (!pc_profile_choose_metric(profile, context->view->metric, &metric, err))
        return false;
    if (options->colours == PC_PAINT_IMBALANCE && !pc_profile_population(profile, PC_NONE).count)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "the input is already added up, so it has no imbalance to show; give the "
                       "ranks' own dumps, or a .pcprof file merged from them");
    pc_profile estimate = {0};
    const pc_profile *shown =
        metric < PC_FIXED_METRICS ? pc_profile_as_tree(profile, &estimate, err) : profile;
    bool ok = shown && draw(context, shown, metric, call->request, err);
    pc_profile_free(&estimate);
    return ok;
}

const pc_report pc_flame_report = {
    .name = "flame",
    .summary = "a flame graph, as SVG",
    .operands = "INPUT... -o FILE.svg",
    .description = "Draws the call tree of all ranks as one SVG file, with zoom and search.\n"
                   "\n"
                   "Examples:\n"
                   "  profconcat flame 'prof.%d' -o job.svg\n"
                   "  profconcat flame --colour imbalance --inverted job.pcprof -o job.svg\n",
    .forms = PC_FORM_SVG,
    .takes = PC_TAKES_WINDOW | PC_TAKES_METRIC | PC_TAKES_WAITS,
    .options = option_table,
    .settings_size = sizeof(pc_flame_options),
    .prepare = prepare,
    .render = render,
};
