#include "cli/flame_options.h"
#include "cli/report_command.h"

typedef struct {
    const char *output;
    pc_flame_options flame;
} settings;

bool pc_parse_pixels(const char *value, void *field, pc_error *err) {
    const uint32_t *pixels = field;
    return (pc_parse_count(value, field, err) && *pixels >= PC_FLAME_NARROWEST &&
            *pixels <= PC_FLAME_WIDEST) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is not a width of %d to %d pixels", value,
                   PC_FLAME_NARROWEST, PC_FLAME_WIDEST);
}

static bool parse_colours(const char *value, void *field, pc_error *err) {
    unsigned choice;
    bool ok = pc_parse_choice(value, "module imbalance", &choice, err);
    *(pc_flame_colours *)field = choice == 1 ? PC_BY_IMBALANCE : PC_BY_MODULE;
    return ok;
}

static const pc_option options[] = {
    {"output", 'o', "FILE", pc_parse_text, offsetof(settings, output),
     "the SVG file (default: standard output)"},
    PC_FLAME_OPTIONS(settings, flame),
    {"colour", 0, "module|imbalance", parse_colours, offsetof(settings, flame.colours),
     "by package or file (the default), or by the spread\nover ranks"},
    {"color", 0, "module|imbalance", parse_colours, offsetof(settings, flame.colours), "the same"},
    {0},
};

static bool prepare(pc_report *report, pc_error *err) {
    (void)err;
    const settings *chosen = report->options;
    if (chosen->flame.colours == PC_BY_IMBALANCE)
        report->job.keep |= PC_KEEP_FUNCTION_SPREAD | PC_KEEP_NODE_SPREAD;
    return true;
}

static bool render(const pc_profile *profile, const pc_render_options *view, const void *given,
                   pc_buffer *out, pc_error *err) {
    return pc_report_flame(profile, view, &((const settings *)given)->flame, out, err);
}

static int save(const pc_report *report, const pc_command *command, pc_topology *topology) {
    const settings *chosen = report->options;
    return pc_report_save(report, command, topology, chosen->output, true);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    settings chosen = {0};
    pc_report report = {.takes = PC_TAKES_METRIC,
                        .own = options,
                        .options = &chosen,
                        .prepare = prepare,
                        .render = render,
                        .deliver = save};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_flame = {
    .name = "flame",
    .summary = "a flame graph, as SVG",
    .usage = "flame [OPTIONS] INPUT... -o FILE.svg",
    .description = "Draws the call tree of all ranks as one SVG file, with zoom and search.\n"
                   "\n"
                   "Examples:\n"
                   "  profconcat flame 'prof.%d' -o job.svg\n"
                   "  profconcat flame --colour imbalance --inverted job.pcprof -o job.svg\n",
    .run = run,
};
