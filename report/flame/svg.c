#include "report/flame/flame.h"

#include "analysis/memory/allocations.h"
#include "base/text.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/transform/estimate_tree.h"
#include "report/flame/palette.h"
#include "report/render/display_width.h"
#include "report/render/format_number.h"
#include "report/render/frame_labels.h"
#include "report/render/xml_escape.h"

extern const pc_bytes pc_flame_script, pc_flame_style;

/* In pixels. flame.js has the same numbers where it needs them. */
enum { USUAL_WIDTH = 1200, MARGIN = 12, ROW = 17, LINE = 18, PADDING = 3, BASELINE = 12, WIDE = 3 };
static const double character_width = 6.7;
static const double narrowest_box = 0.1;

typedef struct {
    const pc_profile *profile;
    uint32_t metric, baseline;
    const pc_flame_options *options;
    pc_buffer *out;
    pc_boxes boxes;
    pc_palette palette;
    pc_labels labels;
    uint32_t width;
    pc_buffer raw, name; /* scratch */
} picture;

/* "1.20 s", or with a plain unit "1,234 samples". */
static void add_amount(picture *p, double value) {
    const pc_dictionary *dictionary = &p->profile->dictionary;
    pc_bytes unit = pc_unit_word(dictionary, p->metric);
    pc_figure figure = pc_figure_of(dictionary, p->metric, value);
    if (p->options->count_name) {
        figure = pc_figure_count(value / (double)pc_metric_scale(dictionary, p->metric));
        unit = pc_bytes_of(p->options->count_name);
    }
    pc_buffer_printf(p->out, "%s%s", figure.text, unit.len ? " " : "");
    pc_xml_add_text(p->out, unit);
}

static void add_change(picture *p, const pc_box_size *size) {
    add_amount(p, (double)size->baseline);
    pc_buffer_add_text(p->out, " → ");
    add_amount(p, (double)size->value);
    if (size->baseline > 0)
        pc_buffer_printf(p->out, ", %+.1f%%",
                         100 * (double)(size->value - size->baseline) / (double)size->baseline);
}

static void add_spread(picture *p, const pc_box *box) {
    pc_spread_kind kind;
    pc_summary spread;
    if (p->palette.paint != PC_PAINT_IMBALANCE ||
        !pc_palette_spread(&p->palette, box, &kind, &spread))
        return;
    pc_buffer_add_text(p->out, kind == PC_BY_NODE ? "; mean " : "; the function's self: mean ");
    add_amount(p, spread.mean);
    pc_buffer_add_text(p->out, ", max ");
    add_amount(p, (double)spread.max);
    pc_buffer_printf(p->out, " on rank %u", spread.max_rank);
}

static bool is_estimated(const picture *p, const pc_box *box) {
    if (!box->depth || !(p->profile->values.traits & PC_ESTIMATED))
        return false;
    if (box->node == PC_NONE) /* reversed: self values are measured, their callers are not */
        return box->depth > 1;
    return pc_profile_find_note(p->profile, box->node, PC_NOTE_ESTIMATED) != PC_NONE;
}

static double percent_of(const picture *p, pc_value weight) {
    pc_value whole = p->boxes.items[0].size.weight;
    return whole ? 100 * (double)weight / (double)whole : 0;
}

static void add_tooltip(picture *p, const pc_box *box) {
    pc_buffer_add_text(p->out, "<title>");
    pc_xml_add_text(p->out, pc_buffer_bytes(&p->name));
    pc_buffer_add_text(p->out, " (");
    if (p->baseline != PC_NONE) {
        add_change(p, &box->size);
    } else {
        add_amount(p, (double)box->size.value);
        pc_buffer_printf(p->out, ", %.2f%%", box->depth ? percent_of(p, box->size.weight) : 100);
    }
    add_spread(p, box);
    pc_buffer_add_text(p->out, is_estimated(p, box) ? "; estimated)</title>" : ")</title>");
}

static void add_label(picture *p, double left, size_t y, double pixels) {
    double room = (pixels - 2 * PADDING) / character_width;
    if (room < 3)
        return;
    pc_bytes name = pc_buffer_bytes(&p->name);
    bool is_cut = pc_width_of(name) > (size_t)room;
    pc_buffer_printf(p->out, "<text x=\"%.5f%%\" y=\"%zu\" dx=\"%d\">", left, y + BASELINE,
                     PADDING);
    pc_xml_add_text(p->out, is_cut ? pc_width_head(name, (size_t)room - 1) : name);
    pc_buffer_add_text(p->out, is_cut ? "…</text>" : "</text>");
}

static void add_box(picture *p, const pc_box *box) {
    p->raw.len = p->name.len = 0;
    if (box->depth)
        pc_label_frame(&p->raw, &p->labels, box->frame);
    pc_text_add_printable(&p->name, box->depth ? pc_buffer_bytes(&p->raw) : pc_bytes_of("all"));
    double left = percent_of(p, box->start);
    double width = box->depth ? percent_of(p, box->size.weight) : 100;
    double pixels = width / 100 * (p->width - 2 * MARGIN);
    size_t y = (size_t)ROW * (p->options->inverted ? box->depth : p->boxes.max_depth - box->depth);
    static const char *const classes[] = {"", " class=\"wide\"", " class=\"estimated\"",
                                          " class=\"wide estimated\""};
    pc_buffer_printf(p->out, "<g%s data-name=\"",
                     classes[(pixels >= WIDE) + 2 * is_estimated(p, box)]);
    pc_xml_add_text(p->out, pc_buffer_bytes(&p->name));
    pc_buffer_add_text(p->out, "\">");
    add_tooltip(p, box);
    pc_buffer_printf(p->out,
                     "<rect x=\"%.5f%%\" y=\"%zu\" width=\"%.5f%%\" height=\"%d\" fill=\"#%06x\"/>",
                     left, y, width, ROW - 1, pc_palette_colour(&p->palette, box));
    add_label(p, left, y, pixels);
    pc_buffer_add_text(p->out, "</g>\n");
}

static void add_caption(picture *p, const char *caption) {
    if (caption) {
        pc_xml_add_text(p->out, pc_bytes_of(caption));
    } else {
        size_t ranks = pc_profile_rank_count(p->profile, p->metric);
        pc_xml_add_text(p->out, pc_metric_name(&p->profile->dictionary, p->metric));
        pc_buffer_add_text(p->out, ": ");
        add_amount(p, (double)p->boxes.items[0].size.value);
        if (ranks > 1)
            pc_buffer_printf(p->out, " over %zu ranks", ranks);
        if (pc_is_upper_bound(p->profile, p->metric))
            pc_buffer_add_text(p->out, " (" PC_UPPER_BOUND_LABEL ")");
    }
    pc_buffer_add_text(p->out, p->options->reverse ? " · stacks reversed" : "");
    pc_buffer_add_text(p->out, p->boxes.is_cut ? " · the deepest rows are left out" : "");
    if (p->profile->values.traits & PC_ESTIMATED)
        pc_buffer_add_text(p->out, " · <tspan class=\"caveat\">call paths are estimated from "
                                   "function stats</tspan>");
}

/* Writes it to `out` in as many lines as it needs, and returns their number. */
static size_t add_legend(picture *p, size_t y, pc_buffer *out) {
    enum { GAP = 10, SWATCH = 20, LONGEST = 32 };
    size_t lines = 0;
    double used = 0;
    pc_buffer_printf(out, "<text id=\"legend\" x=\"%d\" y=\"%zu\">", MARGIN, y);
    for (size_t i = 0; i < p->palette.swatches; i++) {
        const pc_swatch *swatch = &p->palette.legend[i];
        p->name.len = 0;
        pc_text_add_printable(&p->name, swatch->label);
        pc_bytes label = pc_width_head(pc_buffer_bytes(&p->name), LONGEST);
        double needed = GAP + SWATCH + character_width * (double)pc_width_of(label);
        if (i && used + needed <= p->width - 2 * MARGIN) {
            pc_buffer_printf(out, "<tspan dx=\"%d\"", GAP);
        } else {
            pc_buffer_printf(out, "<tspan x=\"%d\" y=\"%zu\"", MARGIN, y + LINE * lines++);
            used = 0;
        }
        used += needed;
        pc_buffer_printf(out, " font-size=\"15\" fill=\"#%06x\">■</tspan> ", swatch->colour);
        pc_xml_add_text(out, label);
    }
    pc_buffer_add_text(out, "</text>\n");
    return lines;
}

static void add_picture(picture *p, const char *caption) {
    enum { TITLE_Y = 27, CAPTION_Y = TITLE_Y + LINE + 3, LEGEND_Y = CAPTION_Y + LINE + 2 };
    pc_buffer *out = p->out;
    const char *title = p->options->title        ? p->options->title
                        : p->baseline != PC_NONE ? "Differential flame graph"
                                                 : "Flame graph";
    pc_buffer legend = {0};
    size_t legend_lines = add_legend(p, LEGEND_Y, &legend);
    size_t top = (legend_lines ? LEGEND_Y + LINE * (legend_lines - 1) : CAPTION_Y) + MARGIN;
    size_t rows = ROW * ((size_t)p->boxes.max_depth + 1);
    size_t height = top + rows + LINE + MARGIN;
    pc_buffer_printf(out,
                     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                     "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%zu\" "
                     "viewBox=\"0 0 %u %zu\"%s>\n<style>\n%.*s</style>\n"
                     "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                     "<text id=\"title\" x=\"%d\" y=\"%d\">",
                     p->width, height, p->width, height,
                     p->options->width ? "" : " data-fluid=\"\"", PC_BYTES_ARGS(pc_flame_style),
                     MARGIN, TITLE_Y);
    pc_xml_add_text(p->out, pc_bytes_of(title));
    pc_buffer_printf(out, "</text>\n<text id=\"caption\" x=\"%d\" y=\"%d\">", MARGIN, CAPTION_Y);
    add_caption(p, caption);
    pc_buffer_add_text(out, "</text>\n");
    pc_buffer_add_bytes(out, pc_buffer_bytes(&legend));
    pc_scratch_free(&legend, out);
    pc_buffer_printf(out, "<svg id=\"frames\" x=\"%d\" y=\"%zu\" width=\"%u\" height=\"%zu\"%s>\n",
                     MARGIN, top, p->width - 2 * MARGIN, rows,
                     p->boxes.is_thinned || p->boxes.is_cut ? " data-partial=\"\"" : "");
    for (size_t i = 0; i < p->boxes.len; i++)
        add_box(p, &p->boxes.items[i]);
    pc_buffer_printf(out,
                     "</svg>\n<text id=\"details\" x=\"%d\" y=\"%zu\"/>\n"
                     "<script><![CDATA[\n%.*s]]></script>\n</svg>\n",
                     MARGIN, top + rows + LINE, PC_BYTES_ARGS(pc_flame_script));
}

bool pc_flame_draw(const pc_profile *profile, uint32_t metric, uint32_t baseline,
                   const char *caption, const pc_flame_options *options, pc_buffer *out,
                   pc_error *err) {
    pc_paint paint = baseline != PC_NONE                   ? PC_PAINT_CHANGE
                     : options->colours == PC_BY_IMBALANCE ? PC_PAINT_IMBALANCE
                                                           : PC_PAINT_MODULE;
    picture p = {profile, metric, baseline, options, out, .palette = {profile, metric, paint}};
    p.width = options->width ? PC_MAX(options->width, PC_FLAME_NARROWEST) : USUAL_WIDTH;
    pc_box_options wanted = {metric, baseline, options->reverse, narrowest_box / p.width};
    bool ok = pc_boxes_find(&p.boxes, profile, &wanted, err) &&
              pc_labels_init(&p.labels, &profile->dictionary, err) &&
              (pc_palette_prepare(&p.palette, &p.boxes) || pc_fail_nomem(err));
    if (ok)
        add_picture(&p, caption);
    if (p.raw.failure || p.name.failure)
        ok = pc_fail_nomem(err);
    free(p.boxes.items);
    pc_palette_free(&p.palette);
    pc_labels_free(&p.labels);
    pc_buffer_free(&p.raw);
    pc_buffer_free(&p.name);
    return ok;
}

bool pc_report_flame(const pc_profile *profile, const pc_render_options *view,
                     const pc_flame_options *options, pc_buffer *out, pc_error *err) {
    uint32_t metric;
    if (!pc_profile_choose_metric(profile, view->metric, &metric, err))
        return false;
    if (options->colours == PC_BY_IMBALANCE && !pc_profile_population(profile, PC_NONE).count)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "the input is already added up, so it has no imbalance to show; give the "
                       "ranks' own dumps, or a .pcprof file merged from them");
    pc_profile estimate = {0};
    const pc_profile *shown =
        metric < PC_FIXED_METRICS ? pc_profile_as_tree(profile, &estimate, err) : profile;
    bool ok = shown && pc_flame_draw(shown, metric, PC_NONE, NULL, options, out, err);
    pc_profile_free(&estimate);
    return ok;
}
