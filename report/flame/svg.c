#include "base/cancel.h"
#include "report/flame/flame.h"

#include "analysis/memory/allocations.h"
#include "analysis/unknown_ranks.h"
#include "base/text.h"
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
    uint32_t metric;
    const pc_flame_options *options;
    pc_buffer *out;
    pc_subtree boxes;
    pc_palette palette;
    pc_labels labels;
    uint32_t width, max_depth;
    pc_value absolute_total; /* 0 unless there are negative values, which take no width */
    pc_buffer raw, name;     /* scratch */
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

static void add_change(picture *p, pc_value before, pc_value after) {
    add_amount(p, (double)before);
    pc_buffer_add_text(p->out, " → ");
    add_amount(p, (double)after);
    if (before > 0)
        pc_buffer_printf(p->out, ", %+.1f%%", 100 * (double)(after - before) / (double)before);
}

static void add_spread(picture *p, size_t index) {
    pc_spread_kind kind;
    pc_spread_summary spread;
    if (p->palette.paint != PC_PAINT_IMBALANCE || !pc_box_spread(&p->boxes, index, &kind, &spread))
        return;
    pc_buffer_add_text(p->out, kind == PC_BY_NODE ? "; mean " : "; the function's self: mean ");
    add_amount(p, spread.mean);
    pc_buffer_add_text(p->out, ", max ");
    add_amount(p, (double)spread.max);
    pc_buffer_printf(p->out, " on rank %u", spread.max_rank);
}

static double percent_of(const picture *p, pc_value weight) {
    pc_value whole = p->boxes.nodes.items[0].weight;
    return whole ? 100 * (double)weight / (double)whole : 0;
}

static void add_tooltip(picture *p, size_t index, double percent) {
    const pc_amounts *amounts = pc_subtree_amounts(&p->boxes, index);
    pc_buffer_add_text(p->out, "<title>");
    pc_xml_add_text(p->out, pc_buffer_bytes(&p->name));
    pc_buffer_add_text(p->out, " (");
    if (p->palette.paint == PC_PAINT_CHANGE) {
        add_change(p, amounts[1].inclusive, amounts[0].inclusive);
    } else {
        add_amount(p, (double)amounts->inclusive);
        if (p->absolute_total)
            percent = 100 * (double)pc_value_abs(amounts->inclusive) / (double)p->absolute_total;
        pc_buffer_printf(p->out, ", %.2f%%", percent);
    }
    add_spread(p, index);
    pc_buffer_add_text(p->out, p->boxes.nodes.items[index].is_estimated ? "; estimated" : "");
    pc_buffer_add_text(p->out, ")</title>");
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

static void add_box(picture *p, size_t index) {
    const pc_subtree_node *box = &p->boxes.nodes.items[index];
    uint32_t depth = box->path.depth;
    p->raw.len = p->name.len = 0;
    if (depth)
        pc_label_frame(&p->raw, &p->labels, box->frame);
    pc_text_add_printable(&p->name, depth ? pc_buffer_bytes(&p->raw) : pc_bytes_of("all"));
    double left = percent_of(p, box->offset);
    double width = depth ? percent_of(p, box->weight) : 100;
    double pixels = width / 100 * (p->width - 2 * MARGIN);
    size_t y = (size_t)ROW * (p->options->inverted ? depth : p->max_depth - depth);
    static const char *const classes[] = {"", " class=\"wide\"", " class=\"estimated\"",
                                          " class=\"wide estimated\""};
    pc_buffer_printf(p->out, "<g%s data-name=\"",
                     classes[(pixels >= WIDE) + 2 * box->is_estimated]);
    pc_xml_add_text(p->out, pc_buffer_bytes(&p->name));
    pc_buffer_add_text(p->out, "\">");
    add_tooltip(p, index, width);
    pc_buffer_printf(p->out,
                     "<rect x=\"%.5f%%\" y=\"%zu\" width=\"%.5f%%\" height=\"%d\" fill=\"#%06x\"/>",
                     left, y, width, ROW - 1, pc_palette_colour(&p->palette, index));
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
        add_amount(p, (double)pc_subtree_amounts(&p->boxes, 0)->inclusive);
        if (ranks > 1)
            pc_buffer_printf(p->out, " over %zu ranks", ranks);
        if (pc_is_upper_bound(p->profile, p->metric))
            pc_buffer_add_text(p->out, " (" PC_UPPER_BOUND_LABEL ")");
        pc_buffer unknown = {0};
        pc_unknown_ranks_describe(p->profile, p->metric, &unknown);
        pc_buffer_add_text(p->out, unknown.len ? " · " : "");
        pc_xml_add_text(p->out, pc_buffer_bytes(&unknown));
        pc_scratch_free(&unknown, p->out);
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
    const char *title = p->options->title                     ? p->options->title
                        : p->palette.paint == PC_PAINT_CHANGE ? "Differential flame graph"
                                                              : "Flame graph";
    bool is_partial = false;
    for (size_t i = 0; i < p->boxes.nodes.len; i++) {
        p->max_depth = PC_MAX(p->max_depth, p->boxes.nodes.items[i].path.depth);
        is_partial |= p->boxes.nodes.items[i].others > 0;
    }
    pc_buffer legend = {0};
    size_t legend_lines = add_legend(p, LEGEND_Y, &legend);
    size_t top = (legend_lines ? LEGEND_Y + LINE * (legend_lines - 1) : CAPTION_Y) + MARGIN;
    size_t rows = ROW * ((size_t)p->max_depth + 1);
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
                     is_partial ? " data-partial=\"\"" : "");
    for (size_t i = 0; i < p->boxes.nodes.len && !pc_is_cancelled(i); i++)
        add_box(p, i);
    pc_buffer_printf(out,
                     "</svg>\n<text id=\"details\" x=\"%d\" y=\"%zu\"/>\n"
                     "<script><![CDATA[\n%.*s]]></script>\n</svg>\n",
                     MARGIN, top + rows + LINE, PC_BYTES_ARGS(pc_flame_script));
}

static bool draw(picture *p, const pc_calltree *tree, pc_paint paint, const char *caption,
                 pc_error *err) {
    pc_subtree_options visible = {.reversed = p->options->reverse,
                                  .min_share = narrowest_box / p->width};
    if (!pc_subtree_select(&p->boxes, tree, &visible, err) ||
        !pc_labels_init(&p->labels, &p->profile->dictionary, err))
        return false;
    if (!pc_palette_init(&p->palette, &p->boxes, paint, p->options->waits))
        return pc_fail_nomem(err);
    add_picture(p, caption);
    return pc_may_continue(err);
}

bool pc_flame_draw(const pc_profile *profile, uint32_t metric, uint32_t baseline,
                   const char *caption, const pc_flame_options *options, pc_buffer *out,
                   pc_error *err) {
    pc_paint paint = baseline != PC_NONE ? PC_PAINT_CHANGE : options->colours;
    pc_calltree_options wanted = {.metrics = {metric, baseline},
                                  .metric_count = baseline == PC_NONE ? 1 : 2,
                                  .weighting = PC_WEIGH_WIDTH,
                                  .with_frame_sums = paint == PC_PAINT_IMBALANCE};
    picture p = {profile, metric, options, out};
    pc_value absolute_total = pc_values_absolute_total(&profile->values, metric);
    if (absolute_total > pc_values_total(&profile->values, metric))
        p.absolute_total = absolute_total;
    p.width = options->width ? PC_MAX(options->width, PC_FLAME_NARROWEST) : USUAL_WIDTH;
    pc_calltree *tree = pc_calltree_create(profile, &wanted, err);
    bool ok = tree && draw(&p, tree, paint, caption, err);
    pc_subtree_free(&p.boxes);
    pc_calltree_destroy(tree);
    pc_labels_free(&p.labels);
    pc_scratch_free(&p.raw, out);
    pc_scratch_free(&p.name, out);
    return ok;
}
