/* Draws the timeline as rows of bars that fit a terminal, with one block for each part of time. */
#include "report/timeline/timeline.h"

#include "report/render/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { SCREENFUL = 8, USUAL_WIDTH = 100, FEWEST_COLUMNS = 8, TOTAL_WIDTH = 9, TICK_ROOM = 10 };

typedef struct {
    const pc_rank_chart *chart;
    size_t rows, columns;
    size_t per_column; /* intervals */
    int label_width;
    bool names_rank; /* a row is several ranks, so its total says whose it is */
} layout;

static layout lay_out(const pc_rank_chart *chart) {
    const pc_render_options *view = chart->context->view;
    size_t ranks = chart->grid->ranks;
    size_t count = chart->grid->axis.count;
    layout l = {chart, pc_render_row_limit(view, ranks, SCREENFUL)};
    l.names_rank = l.rows < ranks;
    size_t digits = strlen(pc_rank_chart_label(chart, ranks - 1, ranks).text);
    l.label_width = (int)(l.names_rank ? 2 * digits + 1 : digits);
    size_t beside = (size_t)l.label_width + 2 + TOTAL_WIDTH + (l.names_rank ? digits + 2 : 0);
    size_t width = view->width ? view->width : USUAL_WIDTH;
    size_t room = PC_MAX(width, beside + FEWEST_COLUMNS) - beside;
    l.per_column = (count + room - 1) / room;
    l.columns = (count + l.per_column - 1) / l.per_column;
    return l;
}

static double sum_of(const pc_rank_chart *chart, size_t rank, size_t from, size_t to,
                     pc_time_part part) {
    const pc_time_split *row = pc_time_grid_row(chart->grid, rank);
    double sum = 0;
    for (size_t i = from; i < to; i++)
        sum += pc_time_part_of(&row[i], part);
    return sum;
}

/* The highest mean of one interval among the ranks from `first` up to `end`. */
static double height_of(const layout *l, size_t first, size_t end, size_t column,
                        pc_time_part part) {
    size_t from = column * l->per_column;
    size_t to = PC_MIN(from + l->per_column, l->chart->grid->axis.count);
    double highest = 0;
    for (size_t rank = first; rank < end; rank++)
        highest = fmax(highest, sum_of(l->chart, rank, from, to, part));
    return highest / (double)(to - from);
}

static void write_row(const layout *l, size_t row, pc_time_part part, double full) {
    static const pc_tint tints[] = {PC_GREEN, PC_YELLOW, PC_RED, PC_CYAN};
    const pc_rank_chart *chart = l->chart;
    const pc_render_context *context = chart->context;
    size_t first = row * chart->grid->ranks / l->rows;
    size_t end = (row + 1) * chart->grid->ranks / l->rows;
    pc_buffer_printf(context->out, "%*s ", l->label_width,
                     pc_rank_chart_label(chart, first, end).text);
    pc_tint_begin(context->out, context->view, tints[part]);
    for (size_t column = 0; column < l->columns; column++) {
        double level = round(height_of(l, first, end, column, part) / full * PC_BAR_LEVELS);
        if (level < 1)
            pc_buffer_add_byte(context->out, ' ');
        else
            pc_render_bar(context->out, context->view, (size_t)fmin(level, PC_BAR_LEVELS) - 1);
    }
    pc_tint_end(context->out, context->view, tints[part]);
    size_t highest = first;
    double most = -INFINITY;
    for (size_t rank = first; rank < end; rank++) {
        double sum = sum_of(chart, rank, 0, chart->grid->axis.count, part);
        highest = sum > most ? rank : highest;
        most = fmax(most, sum);
    }
    pc_buffer_printf(context->out, " %*s", TOTAL_WIDTH,
                     pc_render_context_figure(context, most).text);
    if (l->names_rank)
        pc_buffer_printf(context->out, " #%" PRIu32, chart->matrix->ranks[highest].row->number);
    pc_buffer_add_byte(context->out, '\n');
}

/* Each label starts in the column that holds its time. */
static void write_ruler(const layout *l) {
    const pc_render_context *context = l->chart->context;
    const pc_job_axis *axis = &l->chart->grid->axis;
    double column_seconds = axis->width * (double)l->per_column;
    double step = pc_rank_chart_tick_step(TICK_ROOM * column_seconds);
    double first = ceil(fmax(axis->offset - column_seconds, 0) / step);
    size_t written = 0;
    pc_buffer_printf(context->out, "%*s ", l->label_width, "");
    pc_tint_begin(context->out, context->view, PC_DIM);
    for (size_t tick = 0; tick < l->columns; tick++) {
        double seconds = (first + (double)tick) * step;
        size_t column = (size_t)fmax((seconds - axis->offset) / column_seconds, 0);
        pc_figure label;
        size_t len = (size_t)snprintf(label.text, sizeof label.text, "|%.9g s", seconds);
        if (column < written || column >= l->columns || column + len > l->columns + TOTAL_WIDTH)
            continue;
        pc_buffer_printf(context->out, "%*s%s", (int)(column - written), "", label.text);
        written = column + len;
    }
    pc_tint_end(context->out, context->view, PC_DIM);
    pc_buffer_add_byte(context->out, '\n');
}

/* A part that would draw next to nothing gets no block. */
static void write_block(const layout *l, pc_time_part part) {
    static const char *const titles[] = {"Work", "Ready, but without a core", "Blocked",
                                         "Waiting for other ranks"};
    const pc_rank_chart *chart = l->chart;
    const pc_render_context *context = chart->context;
    double highest = 0;
    for (size_t column = 0; column < l->columns; column++)
        highest = fmax(highest, height_of(l, 0, chart->grid->ranks, column, part));
    if (part != PC_PART_WORK && highest < chart->full / PC_BAR_LEVELS)
        return;
    /* Several threads can work for longer than an interval lasts. */
    double full = highest > 1.5 * chart->full ? highest : chart->full;
    pc_buffer_add_byte(context->out, '\n');
    pc_render_paragraph(context, PC_BOLD, "%s (a full bar is %s):",
                        chart->has[PC_PART_WAITING] ? titles[part] : "By rank",
                        pc_render_context_figure(context, full * (double)l->per_column).text);
    for (size_t row = 0; row < l->rows; row++)
        write_row(l, row, part, full);
    write_ruler(l);
}

void pc_rank_chart_write_text(const pc_rank_chart *chart) {
    pc_render_context *context = chart->context;
    layout l = lay_out(chart);
    pc_render_begin(context, false);
    pc_buffer_add_text(&context->scratch, "Each rank's ");
    pc_rank_chart_title(chart, &context->scratch);
    pc_buffer_add_byte(&context->scratch, '.');
    if (l.per_column > 1)
        pc_buffer_printf(&context->scratch, " A column is %zu intervals.", l.per_column);
    if (l.names_rank)
        pc_buffer_add_text(&context->scratch,
                           " A row shows the highest of its ranks; -n all shows every rank.");
    pc_render_context_flush(context, PC_PLAIN);
    static const pc_time_part order[] = {PC_PART_WORK, PC_PART_BLOCKED, PC_PART_WAITING,
                                         PC_PART_READY};
    for (size_t i = 0; i < PC_COUNT(order); i++)
        write_block(&l, order[i]);
}
