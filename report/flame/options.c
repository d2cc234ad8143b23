#include "report/flame/options.h"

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
    *(pc_flame_colours *)field = choice == 1 ? PC_BY_IMBALANCE : PC_BY_MODULE;
    return ok;
}

static const pc_option options[] = {
    PC_FLAME_OPTIONS(0),
    {"colour", 0, "module|imbalance", parse_colours, offsetof(pc_flame_options, colours),
     "by package or file (the default), or by the spread\nover ranks"},
    {"color", 0, "module|imbalance", parse_colours, offsetof(pc_flame_options, colours),
     "the same"},
    {0},
};

static bool prepare(pc_report_request *request, pc_error *err) {
    (void)err;
    const pc_flame_options *flame = request->settings;
    if (flame->colours == PC_BY_IMBALANCE)
        request->needs.keep |= PC_KEEP_FUNCTION_SPREAD | PC_KEEP_NODE_SPREAD;
    return true;
}

static bool render(const pc_report_request *request, const pc_report_data *data,
                   pc_report_answer *answer, pc_error *err) {
    const pc_render_options view = {.metric = request->view.metric};
    return pc_report_flame(data->profile, &view, request->settings, answer->out, err);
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
    .takes = PC_TAKES_METRIC,
    .options = options,
    .settings_size = sizeof(pc_flame_options),
    .prepare = prepare,
    .render = render,
};
