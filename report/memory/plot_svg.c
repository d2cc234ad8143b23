/* Draws memory over time as plain SVG, with no script. */
#include "base/text.h"
#include "report/memory/common.h"
#include "report/render/xml_escape.h"

#include <inttypes.h>
#include <math.h>

enum { WIDTH = 1000, HEIGHT = 520, LEFT = 84, RIGHT = WIDTH - 32, TOP = 104, BOTTOM = HEIGHT - 72 };
enum { MARGIN = 24, RANK_LINES = 32 };

static const char style[] =
    "<style>\n"
    "svg{--paper:#fff;--ink:#1c2430;--soft:#5d6877;--grid:#e5e8ed;--cool:#2563c9;--warm:#cf4520}\n"
    "@media (prefers-color-scheme:dark){svg{--paper:#14181f;--ink:#e8ebf0;--soft:#9aa5b4;"
    "--grid:#2a313c;--cool:#6ea4f7;--warm:#ff8a65}}\n"
    "text{font:12px system-ui,sans-serif;fill:#5d6877}\n"
    "@supports (fill:var(--ink)){.paper{fill:var(--paper)}text{fill:var(--soft)}"
    ".title,.tick,.cut{fill:var(--ink)}.cross{stroke:var(--ink)}"
    ".grid{stroke:var(--grid)}.axis{stroke:var(--soft)}"
    ".band{fill:var(--cool)}.mean,.rank{stroke:var(--cool)}.max{stroke:var(--warm)}"
    ".peak{fill:var(--warm);stroke:var(--paper)}}\n"
    ".title{font-size:19px;font-weight:600}\n"
    "text.peak{font-weight:600;stroke-width:4;paint-order:stroke;stroke-linejoin:round}\n"
    ".bin:hover{fill-opacity:.18}\n"
    "</style>\n";

/* Viewers that know no CSS variables use these. */
#define LINE "fill=\"none\" stroke-linejoin=\"round\" "
#define BAND "class=\"band\" fill=\"#2563c9\" fill-opacity=\".16\""
#define MEAN "class=\"mean\" " LINE "stroke=\"#2563c9\" stroke-width=\"2.25\""
#define HIGHEST "class=\"max\" " LINE "stroke=\"#cf4520\" stroke-width=\"1.5\""
#define RANK "class=\"rank\" " LINE "stroke=\"#2563c9\" stroke-opacity=\".35\" stroke-width=\".75\""
#define CROSS "class=\"cross\" stroke=\"#1c2430\" stroke-width=\"2\""
#define GRID "class=\"grid\" stroke=\"#e5e8ed\""
#define AXIS "class=\"axis\" stroke=\"#5d6877\""

typedef struct {
    pc_render_context *context;
    pc_buffer *out;
    const pc_usage_over_time *timeline;
    size_t bins;
    double first, last; /* samples */
    double unit, step;  /* bytes */
    const char *unit_name;
    int steps;
    pc_buffer text; /* raw, for add_text */
} plot;

/* Moves `p->text` into the picture. */
static void add_text(plot *p) {
    pc_xml_add_text(p->out, pc_buffer_bytes(&p->text));
    p->text.len = 0;
}

/* The least of 1, 2, 5, 10, 20 and so on that is not below `least`. */
static double round_step(double least) {
    double power = 1;
    while (10 * power < least)
        power *= 10;
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/* All ticks are round numbers of the unit that suits the peak. */
static void choose_scale(plot *p, double peak) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t power = 0;
    for (p->unit = 1; peak >= 1024 * p->unit && power + 1 < PC_COUNT(units); power++)
        p->unit *= 1024;
    p->unit_name = units[power];
    p->step = fmax(round_step(10 * peak / p->unit / 7) / 10 * p->unit, 1);
    p->steps = (int)fmax(ceil(peak / p->step), 1);
}

static double x_of(const plot *p, double sample) {
    return LEFT +
           (RIGHT - LEFT) * (p->last > p->first ? (sample - p->first) / (p->last - p->first) : 0.5);
}

static double y_of(const plot *p, double bytes) {
    return BOTTOM - (BOTTOM - TOP) * fmax(bytes, 0) / (p->steps * p->step);
}

static double first_sample(const plot *p, size_t bin) {
    return (double)pc_bin_edges_first_row(&p->timeline->window, bin);
}

static double last_sample(const plot *p, size_t bin) {
    return fmin((double)p->timeline->window.edges[bin + 1], p->last);
}

static double middle_x(const plot *p, size_t bin) {
    return x_of(p, (first_sample(p, bin) + last_sample(p, bin)) / 2);
}

/* Where a bin begins; for one past the last, where that ends. */
static double edge_x(const plot *p, size_t bin) {
    return bin == 0 ? LEFT : bin == p->bins ? RIGHT : x_of(p, first_sample(p, bin) - 0.5);
}

/* The points of a line through the first `count` bins, from edge to edge. */
static void add_points(plot *p, const double *bytes, size_t count, bool backwards) {
    for (size_t step = 0; step < count + 2; step++) {
        size_t at = backwards ? count + 1 - step : step;
        size_t bin = at ? PC_MIN(at, count) - 1 : 0;
        double x = at == 0 ? LEFT : at > count ? edge_x(p, count) : middle_x(p, bin);
        pc_buffer_printf(p->out, " %.1f,%.1f", x, y_of(p, bytes[bin]));
    }
}

static void draw_line(plot *p, const char *look, const double *bytes, size_t count) {
    pc_buffer_printf(p->out, "<polyline %s points=\"", look);
    add_points(p, bytes, count, false);
    pc_buffer_add_text(p->out, "\"/>\n");
}

static void draw_ranks(plot *p) {
    for (size_t i = 0; i < PC_MIN(p->timeline->ranks.len, RANK_LINES); i++) {
        const pc_rank_timeline *rank = &p->timeline->ranks.items[i];
        pc_bin bins[PC_BINS_MAX];
        double bytes[PC_BINS_MAX] = {0};
        pc_timeline_rank_bins(p->timeline, rank, bins);
        for (size_t bin = 0; bin < rank->bins; bin++)
            bytes[bin] = pc_bytes_as_double(bins[bin].max);
        if (rank->bins)
            draw_line(p, RANK, bytes, rank->bins);
    }
}

static void draw_curves(plot *p) {
    bool is_many = p->timeline->ranks.len > 1;
    double min[PC_BINS_MAX] = {0};
    double mean[PC_BINS_MAX] = {0};
    double max[PC_BINS_MAX] = {0};
    for (size_t i = 0; i < p->bins; i++) {
        min[i] = is_many ? pc_bytes_as_double(p->timeline->band[i].min) : 0;
        mean[i] = pc_timeline_mean(p->timeline, i);
        max[i] = pc_bytes_as_double(p->timeline->band[i].max);
    }
    pc_buffer_add_text(p->out, "<polygon " BAND " points=\"");
    add_points(p, is_many ? max : mean, p->bins, false);
    add_points(p, min, p->bins, true);
    pc_buffer_add_text(p->out, "\"/>\n");
    if (is_many)
        draw_ranks(p);
    draw_line(p, HIGHEST, max, p->bins);
    draw_line(p, MEAN, mean, p->bins);
}

static void draw_memory_axis(plot *p) {
    for (int i = 0; i <= p->steps; i++) {
        double y = round(y_of(p, i * p->step)) + 0.5;
        pc_buffer_printf(p->out,
                         "<path %s d=\"M%d %.1fH%d\"/><text class=\"tick\" x=\"%d\" y=\"%.1f\" "
                         "text-anchor=\"end\">%g %s</text>\n",
                         i ? GRID : AXIS, LEFT, y, RIGHT, LEFT - 10, y + 4, i * p->step / p->unit,
                         p->unit_name);
    }
}

/* Along the line through the starts of the bins. */
static double seconds_at(const plot *p, double sample) {
    const pc_band *band = p->timeline->band;
    size_t bin = 0;
    while (bin + 2 < p->bins && first_sample(p, bin + 1) <= sample)
        bin++;
    if (p->bins == 1)
        return band[0].seconds;
    double along =
        (sample - first_sample(p, bin)) / (first_sample(p, bin + 1) - first_sample(p, bin));
    return band[bin].seconds + along * (band[bin + 1].seconds - band[bin].seconds);
}

static void draw_time_axis(plot *p) {
    double step = round_step((p->last - p->first) / 9);
    for (int i = 0; (ceil(p->first / step) + i) * step <= p->last; i++) {
        double sample = (ceil(p->first / step) + i) * step;
        double x = round(x_of(p, sample)) + 0.5;
        pc_buffer_printf(p->out,
                         "<path " AXIS " d=\"M%.1f %dv6\"/><g text-anchor=\"middle\">"
                         "<text class=\"tick\" x=\"%.1f\" y=\"%d\">%s</text>"
                         "<text x=\"%.1f\" y=\"%d\">%s</text></g>\n",
                         x, BOTTOM, x, BOTTOM + 22, pc_show_seconds(seconds_at(p, sample)).text, x,
                         BOTTOM + 39, pc_figure_count(sample).text);
    }
    pc_buffer_printf(p->out,
                     "<text class=\"tick\" x=\"%d\" y=\"%d\">time</text>"
                     "<text x=\"%d\" y=\"%d\">sample</text>\n",
                     MARGIN - 8, BOTTOM + 22, MARGIN - 8, BOTTOM + 39);
}

/* Opens a label that stays inside the picture. */
static void begin_label(plot *p, const char *class, double x, double y) {
    const char *anchor = x > RIGHT - 160 ? "end" : x < LEFT + 160 ? "start" : "middle";
    pc_buffer_printf(p->out, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", class,
                     x, y, anchor);
}

/* A cross where the first rank to be cut off ends, unless that is outside the window. */
static void draw_cut(plot *p) {
    const pc_usage_over_time *timeline = p->timeline;
    const pc_rank *row = pc_cut_ranks_of(p->context->profile).first;
    const pc_rank_timeline *rank = NULL;
    for (size_t i = 0; i < timeline->ranks.len; i++)
        if (timeline->ranks.items[i].row == row)
            rank = &timeline->ranks.items[i];
    if (!rank || !rank->bins || rank->row->files > 1 ||
        pc_series_end(rank->series) > timeline->edge_times[p->bins])
        return;
    pc_bin bins[PC_BINS_MAX];
    pc_timeline_rank_bins(timeline, rank, bins);
    double x = edge_x(p, rank->bins);
    double y = y_of(p, pc_bytes_as_double(bins[rank->bins - 1].max));
    pc_buffer_printf(p->out, "<path " CROSS " d=\"M%.1f %.1fl10 10m0 -10l-10 10\"/>", x - 5, y - 5);
    begin_label(p, "cut", x, y > BOTTOM - 24 ? y - 11 : y + 20);
    pc_rank_label(&p->text, p->context->dictionary, rank->row);
    pc_buffer_add_text(&p->text, " cut off");
    add_text(p);
    pc_buffer_add_text(p->out, "</text>\n");
}

static void draw_peak(plot *p) {
    const pc_rank_timeline *rank = &p->timeline->ranks.items[0];
    double x = middle_x(p, rank->peak_bin);
    double y = y_of(p, pc_bytes_as_double(rank->peak));
    pc_buffer_printf(p->out,
                     "<g fill=\"#cf4520\" stroke=\"#fff\"><circle class=\"peak\" cx=\"%.1f\" "
                     "cy=\"%.1f\" r=\"4.5\" stroke-width=\"1.5\"/></g>",
                     x, y);
    begin_label(p, "peak", x, y - 11);
    pc_buffer_printf(&p->text, "peak %s", pc_show_bytes(rank->peak).text);
    if (p->timeline->ranks.len > 1) {
        pc_buffer_add_text(&p->text, ", ");
        pc_rank_label(&p->text, p->context->dictionary, rank->row);
    }
    add_text(p);
    pc_buffer_add_text(p->out, "</text>\n");
}

static void describe_stack(plot *p, const pc_bin *bin) {
    enum { SHOWN = 8 };
    const pc_node *nodes = p->context->dictionary->nodes.items;
    if (bin->stack != PC_ROOT)
        pc_buffer_printf(p->out, "\n\nIn %" PRIu64 " of %" PRIu64 " samples:", bin->stack_rows,
                         bin->rows);
    int shown = 0;
    for (uint32_t node = bin->stack; node != PC_ROOT && shown++ < SHOWN;
         node = nodes[node].parent) {
        pc_buffer_add_byte(p->out, '\n');
        pc_label_frame(&p->text, &p->context->labels, nodes[node].frame);
        add_text(p);
    }
}

/* A strip that lights up under the pointer, and tells the bin's figures. */
static void draw_bin(plot *p, size_t bin) {
    const pc_band *band = &p->timeline->band[bin];
    pc_buffer_printf(p->out,
                     "<rect class=\"bin\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" "
                     "fill=\"#808a99\" fill-opacity=\"0\"><title>Samples %.0f to %.0f, after %s\n",
                     edge_x(p, bin), TOP, edge_x(p, bin + 1) - edge_x(p, bin), BOTTOM - TOP,
                     first_sample(p, bin), last_sample(p, bin),
                     pc_show_seconds(band->seconds).text);
    pc_figure mean = pc_figure_bytes(pc_timeline_mean(p->timeline, bin));
    if (p->timeline->ranks.len > 1) {
        pc_buffer_printf(p->out,
                         "max %s, rank %" PRIu32 "\nmean %s, of %zu rank%s\nmin %s, rank %" PRIu32,
                         pc_show_bytes(band->max).text, band->max_rank, mean.text, band->ranks,
                         pc_plural(band->ranks), pc_show_bytes(band->min).text, band->min_rank);
    } else {
        pc_buffer_printf(p->out, "max %s\nmean %s", pc_show_bytes(band->max).text, mean.text);
        describe_stack(p, &p->timeline->bins[bin]);
    }
    pc_buffer_add_text(p->out, "</title></rect>\n");
}

static void draw_legend(plot *p) {
    size_t ranks = p->timeline->ranks.len;
    const struct {
        const char *look, *shape, *label;
    } keys[] = {
        {HIGHEST, "h20", "max"},
        {MEAN, "h20", "mean"},
        {BAND, "m0 -6h20v12h-20z", "min to max"},
        {RANK, "h20", ranks > RANK_LINES ? "highest ranks" : "each rank"},
    };
    int x = RIGHT;
    for (size_t i = ranks > 1 ? PC_COUNT(keys) : 2; i--;) {
        x -= 26 + 7 * (int)strlen(keys[i].label);
        pc_buffer_printf(p->out, "<path %s d=\"M%d 34%s\"/><text x=\"%d\" y=\"38\">%s</text>\n",
                         keys[i].look, x, keys[i].shape, x + 26, keys[i].label);
        x -= 16;
    }
}

static void draw_data(plot *p) {
    double peak = pc_bytes_as_double(p->timeline->ranks.items[0].peak);
    p->first = first_sample(p, 0);
    p->last = (double)PC_MIN(p->timeline->window.edges[p->bins], p->timeline->longest.samples - 1);
    choose_scale(p, peak);
    draw_legend(p);
    draw_memory_axis(p);
    draw_time_axis(p);
    draw_curves(p);
    draw_peak(p);
    draw_cut(p);
    for (size_t bin = 0; bin < p->bins; bin++)
        draw_bin(p, bin);
}

void pc_timeline_plot(pc_render_context *context, const pc_usage_over_time *timeline,
                      const char *series) {
    plot p = {.context = context,
              .out = context->out,
              .timeline = timeline,
              .bins = timeline->window.bins};
    pc_buffer_printf(p.out,
                     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                     "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                     "viewBox=\"0 0 %d %d\">\n%s<rect class=\"paper\" width=\"100%%\" "
                     "height=\"100%%\" fill=\"#fff\"/>\n<text class=\"title\" x=\"%d\" y=\"40\">",
                     WIDTH, HEIGHT, WIDTH, HEIGHT, style, MARGIN);
    pc_timeline_title(&p.text, context->dictionary, timeline, series);
    add_text(&p);
    pc_buffer_printf(p.out, "</text>\n<text x=\"%d\" y=\"62\">", MARGIN);
    pc_timeline_subtitle(&p.text, timeline);
    add_text(&p);
    pc_buffer_add_text(p.out, "</text>\n");
    if (p.bins)
        draw_data(&p);
    pc_buffer_add_text(p.out, "</svg>\n");
    pc_scratch_free(&p.text, p.out);
}
