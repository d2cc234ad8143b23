/* Draws the timeline as plain SVG: a strip for each rank, in which the parts of time are stacked.
 */
#include "report/timeline/timeline.h"

#include "report/render/xml_escape.h"

#include <math.h>

enum { WIDTH = 1000, LEFT = 110, RIGHT = WIDTH - 32, TOP = 76, FOOT = 44, MARGIN = 24 };
enum { USUAL_ROWS = 64, TALLEST = 48, LOWEST = 12, USUAL_HEIGHT = 640, GAP = 2, TICKS = 10 };

static const char style[] =
    "<style>\n"
    "text{font:11px system-ui,sans-serif;fill:#5d6877}.title{font-size:17px;fill:#1c2430}\n"
    "@media (prefers-color-scheme:dark){.paper{fill:#14181f}text{fill:#9aa5b4}"
    ".title{fill:#e8ebf0}.waiting{fill:#3a4553}}\n"
    "</style>\n";
static const char *const colours[] = {"#2563c9", "#e3a008", "#cf4520", "#cdd5e0"};

typedef struct {
    const pc_rank_chart *chart;
    pc_buffer *out;
    size_t rows;
    size_t row_height;
} picture;

static double x_of(const picture *p, double interval) {
    return LEFT + (RIGHT - LEFT) * interval / (double)p->chart->grid->axis.count;
}

/* Of several ranks, the one that the others are most likely to wait for. */
static const pc_time_split *busiest(const pc_time_grid *grid, size_t first, size_t end,
                                    size_t interval) {
    const pc_time_split *cell = &pc_time_grid_row(grid, first)[interval];
    for (size_t rank = first + 1; rank < end; rank++) {
        const pc_time_split *other = &pc_time_grid_row(grid, rank)[interval];
        if (pc_time_split_load(other) > pc_time_split_load(cell))
            cell = other;
    }
    return cell;
}

/* The share of the strip that `part` and those beneath it fill. Several threads' work can be longer
 * than the interval, so it gets the room that the other parts leave. */
static double filled(const pc_rank_chart *chart, const pc_time_split *cell, pc_time_part part) {
    double others = cell->ready + cell->blocked + cell->waiting;
    double sum = fmin(cell->work, fmax(chart->full - others, 0));
    for (pc_time_part below = PC_PART_WORK + 1; below <= part; below++)
        sum += pc_time_part_of(cell, below);
    return fmin(fmax(sum / chart->full, 0), 1);
}

static void draw_row(const picture *p, size_t row) {
    const pc_time_grid *grid = p->chart->grid;
    size_t first = row * grid->ranks / p->rows;
    size_t end = (row + 1) * grid->ranks / p->rows;
    size_t bottom = TOP + (row + 1) * p->row_height - GAP;
    pc_buffer_printf(p->out, "<text x=\"%d\" y=\"%zu\" text-anchor=\"end\">%s</text>\n", LEFT - 8,
                     bottom - p->row_height / 2 + 5,
                     pc_rank_chart_label(p->chart, first, end).text);
    for (pc_time_part part = PC_PARTS; part-- > 0;) {
        if (!p->chart->has[part])
            continue;
        pc_buffer_printf(p->out, "<path class=\"%s\" fill=\"%s\" d=\"M%d %zu",
                         pc_time_part_name(part), colours[part], LEFT, bottom);
        double last = 0;
        for (size_t i = 0; i < grid->axis.count; i++) {
            double share = filled(p->chart, busiest(grid, first, end, i), part);
            double height = round(share * (double)(p->row_height - GAP) * 2) / 2;
            if (height != last)
                pc_buffer_printf(p->out, "H%.1fV%.1f", x_of(p, (double)i), (double)bottom - height);
            last = height;
        }
        pc_buffer_printf(p->out, "H%dV%zuz\"/>\n", RIGHT, bottom);
    }
}

static void draw_time_axis(const picture *p) {
    const pc_job_axis *axis = &p->chart->grid->axis;
    size_t y = TOP + p->rows * p->row_height;
    double step = pc_rank_chart_tick_step(axis->width * (double)axis->count / TICKS);
    double first = ceil(pc_job_axis_seconds(axis, 0) / step);
    for (int tick = 0; tick <= TICKS; tick++) {
        double seconds = (first + tick) * step;
        double x = x_of(p, (seconds - axis->offset) / axis->width);
        if (x <= RIGHT)
            pc_buffer_printf(p->out,
                             "<path stroke=\"#5d6877\" d=\"M%.1f %zuv6\"/><text x=\"%.1f\" "
                             "y=\"%zu\" text-anchor=\"middle\">%.9g s</text>\n",
                             x, y, x, y + 20, seconds);
    }
}

static void draw_legend(const picture *p) {
    enum { KEY_WIDTH = 80, Y = TOP - 12 };
    bool is_grouped = p->rows < p->chart->grid->ranks;
    pc_buffer_printf(p->out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n", LEFT - 8, Y,
                     is_grouped ? "busiest of ranks" : "rank");
    int x = LEFT;
    for (pc_time_part part = 0; p->chart->has[PC_PART_WAITING] && part < PC_PARTS; part++) {
        if (!p->chart->has[part])
            continue;
        pc_buffer_printf(p->out,
                         "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"10\" height=\"10\" "
                         "fill=\"%s\"/><text x=\"%d\" y=\"%d\">%s</text>\n",
                         pc_time_part_name(part), x, Y - 9, colours[part], x + 15, Y,
                         pc_time_part_name(part));
        x += KEY_WIDTH;
    }
}

void pc_rank_chart_write_svg(const pc_rank_chart *chart) {
    pc_render_context *context = chart->context;
    size_t limit = context->view->limit ? context->view->limit : USUAL_ROWS;
    picture p = {chart, context->out, PC_MIN(chart->grid->ranks, limit)};
    p.row_height = PC_MAX(PC_MIN(USUAL_HEIGHT / p.rows, TALLEST), LOWEST);
    size_t height = TOP + p.rows * p.row_height + FOOT;
    pc_buffer_printf(p.out,
                     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                     "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
                     "viewBox=\"0 0 %d %zu\">\n%s<rect class=\"paper\" width=\"100%%\" "
                     "height=\"100%%\" fill=\"#fff\"/>\n<text class=\"title\" x=\"%d\" y=\"34\">"
                     "Each rank's ",
                     WIDTH, height, WIDTH, height, style, MARGIN);
    pc_rank_chart_title(chart, &context->scratch);
    pc_xml_add_text(p.out, pc_buffer_bytes(&context->scratch));
    context->scratch.len = 0;
    pc_buffer_add_text(p.out, "</text>\n");
    draw_legend(&p);
    for (size_t row = 0; row < p.rows; row++)
        draw_row(&p, row);
    draw_time_axis(&p);
    pc_buffer_add_text(p.out, "</svg>\n");
}
