/* Reports memory over time as text, JSON or CSV. */
#include "analysis/memory/holders.h"
#include "base/text.h"
#include "report/memory/common.h"

#include <errno.h>
#include <inttypes.h>

enum { RANKS_SHOWN = 16, SPARK_WIDTH = 40, BAR_WIDTH = 20 };
/* A plot has a bin for every three pixels or so. A table has a line for each. */
enum { PLOT_BINS = PC_BINS_MAX, TABLE_BINS = 99 };

/* JSON and CSV count in KiB, as vmprof does. */
#define KIB 1024.0

static bool is_single(const pc_usage_over_time *timeline) {
    return timeline->ranks.len == 1;
}

void pc_timeline_title(pc_buffer *out, const pc_dictionary *dictionary,
                       const pc_usage_over_time *timeline, const char *series) {
    pc_buffer_printf(out, "%s memory of ",
                     strcmp(series, PC_SERIES_HEAP) == 0 ? "Heap" : "Resident");
    if (is_single(timeline))
        pc_rank_label(out, dictionary, timeline->ranks.items[0].row);
    else
        pc_buffer_printf(out, "%zu ranks", timeline->ranks.len);
}

void pc_timeline_subtitle(pc_buffer *out, const pc_usage_over_time *timeline) {
    const pc_bin_edges *window = &timeline->window;
    if (window->bins)
        pc_buffer_printf(out, "Samples %" PRIu64 " to %" PRIu64 " of %" PRIu64, window->edges[0],
                         PC_MIN(window->edges[window->bins], timeline->longest.samples - 1),
                         timeline->longest.samples);
    else
        pc_buffer_printf(out, "The window holds none of the %" PRIu64 " samples",
                         timeline->longest.samples);
    if (!is_single(timeline))
        pc_buffer_printf(out, " of rank %" PRIu32 ", which ran longest",
                         timeline->longest.row->number);
    if (window->bins && !timeline->exact)
        pc_buffer_add_text(out, "; neighbours were joined, keeping the higher");
}

/* Text */

static double share_of_peak(const pc_usage_over_time *timeline, pc_value value) {
    pc_value peak = timeline->ranks.items[0].peak;
    return peak > 0 && value > 0 ? (double)value / (double)peak : 0;
}

static void add_sparkline(pc_buffer *out, const pc_render_options *view,
                          const pc_usage_over_time *timeline, const pc_rank_timeline *rank,
                          const pc_bin *bins) {
    size_t count = timeline->window.bins;
    size_t width = PC_MIN(count, SPARK_WIDTH);
    for (size_t at = 0; at < width && at * count / width < rank->bins; at++) {
        pc_value most = 0;
        for (size_t i = at * count / width; i < (at + 1) * count / width; i++)
            most = PC_MAX(most, bins[i].max);
        pc_render_bar(out, view, (size_t)(share_of_peak(timeline, most) * PC_BAR_LEVELS));
    }
}

static void write_ranks(pc_render_context *context, const pc_usage_over_time *timeline) {
    static const pc_heading headings[] = {
        {"rank"},  {"host", PC_NAMES, 2},      {"peak"},
        {"after"}, {"samples", PC_NUMBERS, 3}, {"over time", PC_WORDS, 1},
    };
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    size_t shown = pc_render_row_limit(context->view, timeline->ranks.len, RANKS_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const pc_rank_timeline *rank = &timeline->ranks.items[i];
        pc_bin bins[PC_BINS_MAX];
        pc_timeline_rank_bins(timeline, rank, bins);
        pc_rank_cells(&table, context->dictionary, rank->row);
        pc_table_add_text(&table, PC_PLAIN, rank->bins ? pc_show_bytes(rank->peak).text : "-");
        pc_table_add_text(
            &table, PC_PLAIN,
            rank->bins ? pc_show_seconds(pc_series_seconds(bins[rank->peak_bin].at)).text : "-");
        pc_table_printf(&table, PC_PLAIN, "%" PRIu64, rank->samples);
        add_sparkline(&table.scratch, context->view, timeline, rank, bins);
        pc_table_add_scratch(&table, PC_CYAN);
    }
    pc_buffer_add_byte(context->out, '\n');
    pc_table_finish(&table, context->view, context->out);
    if (shown < timeline->ranks.len)
        pc_render_paragraph(context, PC_DIM, "%zu more; -n all shows them",
                            timeline->ranks.len - shown);
}

/* Solid up to `low`, and shaded from there to `high`. */
static void add_bar(pc_table *table, const pc_render_options *view, double low, double high) {
    for (int at = 0; at + 0.5 < high * BAR_WIDTH; at++) {
        bool is_solid = at + 0.5 < low * BAR_WIDTH;
        pc_buffer_add_text(&table->scratch,
                           view->ascii ? (is_solid ? "#" : "-") : (is_solid ? "\u2588" : "\u2591"));
    }
    pc_table_add_scratch(table, PC_CYAN);
}

static void add_bin(pc_render_context *context, const pc_usage_over_time *timeline, size_t i,
                    pc_table *table) {
    const pc_band *band = &timeline->band[i];
    const pc_bin *bin = &timeline->bins[i];
    bool single = is_single(timeline);
    pc_table_printf(table, PC_PLAIN, "%" PRIu64, timeline->window.edges[i]);
    pc_table_add_text(table, PC_DIM, pc_show_seconds(band->seconds).text);
    pc_table_add_text(table, PC_PLAIN, single ? "" : pc_show_bytes(band->min).text);
    pc_table_add_text(table, PC_PLAIN, pc_figure_bytes(pc_timeline_mean(timeline, i)).text);
    pc_table_add_text(table, band->max == timeline->ranks.items[0].peak ? PC_BOLD : PC_PLAIN,
                      pc_show_bytes(band->max).text);
    if (!single)
        pc_buffer_printf(&table->scratch, "%" PRIu32, band->max_rank);
    pc_table_add_scratch(table, PC_PLAIN);
    if (!single)
        pc_buffer_printf(&table->scratch, "%zu", band->ranks);
    pc_table_add_scratch(table, PC_DIM);
    add_bar(table, context->view, share_of_peak(timeline, band->min),
            share_of_peak(timeline, band->max));
    if (single && bin->stack != PC_ROOT)
        pc_buffer_printf(&table->scratch, "%" PRIu64 "/%" PRIu64, bin->stack_rows, bin->rows);
    pc_table_add_scratch(table, PC_DIM);
    pc_memory_stack_cell(context, table, PC_PLAIN, single ? bin->stack : PC_ROOT);
}

static void write_text(pc_render_context *context, const pc_usage_over_time *timeline,
                       const char *series) {
    static const pc_heading headings[] = {
        {"sample"},
        {"time"},
        {"min"},
        {"mean"},
        {"max"},
        {"on rank"},
        {"ranks", PC_NUMBERS, 2},
        {"", PC_WORDS, 3},
        {"samples", PC_NUMBERS, 1},
        {"most frequent stack", PC_NAMES},
    };
    pc_timeline_title(&context->scratch, context->dictionary, timeline, series);
    pc_render_context_flush(context, PC_BOLD);
    pc_timeline_subtitle(&context->scratch, timeline);
    pc_render_context_flush(context, PC_PLAIN);
    pc_memory_cut_ranks(context);
    if (!timeline->window.bins)
        return;
    write_ranks(context, timeline);
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    for (size_t i = 0; i < timeline->window.bins; i++)
        add_bin(context, timeline, i, &table);
    pc_buffer_add_byte(context->out, '\n');
    pc_table_finish(&table, context->view, context->out);
}

/* JSON and CSV */

enum {
    X,
    SECONDS,
    MEAN,
    MAX,
    SINGLE_COLUMNS,
    MIN = SINGLE_COLUMNS,
    MIN_RANK,
    MAX_RANK,
    RUNNING,
    COLUMNS
};
static const char *const column_names[COLUMNS] = {"x",   "seconds",  "mean",     "max",
                                                  "min", "min_rank", "max_rank", "running"};

static double cell_of(const pc_usage_over_time *timeline, int column, size_t bin) {
    const pc_band *band = &timeline->band[bin];
    const double cells[COLUMNS] = {
        [X] = (double)timeline->window.edges[bin],
        [SECONDS] = band->seconds,
        [MEAN] = pc_timeline_mean(timeline, bin) / KIB,
        [MAX] = pc_bytes_as_double(band->max) / KIB,
        [MIN] = pc_bytes_as_double(band->min) / KIB,
        [MIN_RANK] = band->min_rank,
        [MAX_RANK] = band->max_rank,
        [RUNNING] = (double)band->ranks,
    };
    return cells[column];
}

static int columns_of(const pc_usage_over_time *timeline) {
    return is_single(timeline) ? SINGLE_COLUMNS : COLUMNS;
}

static void write_csv(pc_render_context *context, const pc_usage_over_time *timeline) {
    for (int column = 0; column < columns_of(timeline); column++)
        pc_buffer_printf(&context->scratch, "%s%s", column ? "," : "", column_names[column]);
    pc_rows_begin(context, NULL, pc_buffer_text(&context->scratch));
    for (size_t bin = 0; bin < timeline->window.bins; bin++) {
        pc_row_begin(context);
        for (int column = 0; column < columns_of(timeline); column++)
            pc_put_double(context, column_names[column], cell_of(timeline, column, bin));
        pc_row_end(context);
    }
    pc_rows_end(context);
}

static void json_trace(pc_render_context *context, const pc_usage_over_time *timeline) {
    pc_json_writer *json = &context->json;
    pc_json_begin_array(json, "trace");
    for (size_t i = 0; i < timeline->window.bins; i++) {
        const pc_bin *bin = &timeline->bins[i];
        pc_json_newline(json);
        pc_json_begin_array(json, NULL);
        pc_json_put_integer(json, NULL, bin->rows);
        pc_put_stack(context, NULL, PC_ROOT, bin->prefix);
        pc_json_put_integer(json, NULL, bin->stack_rows);
        pc_put_stack(context, NULL, bin->prefix, bin->stack);
        pc_json_end_array(json);
    }
    pc_json_end_array(json);
}

static void json_holders(pc_render_context *context, const pc_usage_over_time *timeline) {
    pc_holder holders[PC_BINS_MAX];
    if (!pc_holders_find(timeline->longest.series, timeline->bins, timeline->window.bins,
                         holders)) {
        context->out->failure = ENOMEM;
        return;
    }
    pc_rows_begin(context, "holders", NULL);
    for (size_t i = 0; i < timeline->window.bins; i++) {
        pc_row_begin(context);
        pc_put_double(context, "held", pc_bytes_as_double(holders[i].held) / KIB);
        pc_put_stack(context, "stack", PC_ROOT, holders[i].stack);
        pc_row_end(context);
    }
    pc_rows_end(context);
}

static void json_bins(pc_json_writer *json, const pc_bin *bins, size_t count, bool means) {
    pc_json_begin_array(json, means ? "mean" : "max");
    for (size_t i = 0; i < count; i++) {
        double bytes = means ? pc_bin_mean(&bins[i], PC_ONE) : pc_bytes_as_double(bins[i].max);
        pc_json_put_double(json, NULL, bytes / KIB);
    }
    pc_json_end_array(json);
}

static void json_ranks(pc_render_context *context, const pc_usage_over_time *timeline) {
    pc_rows_begin(context, "per_rank", NULL);
    for (size_t i = 0; i < pc_render_row_limit(context->view, timeline->ranks.len, RANKS_SHOWN);
         i++) {
        const pc_rank_timeline *rank = &timeline->ranks.items[i];
        pc_bin bins[PC_BINS_MAX];
        pc_timeline_rank_bins(timeline, rank, bins);
        pc_row_begin(context);
        pc_put_rank(context, rank->row);
        pc_put_integer(context, "ntotal", rank->samples);
        json_bins(&context->json, bins, rank->bins, true);
        json_bins(&context->json, bins, rank->bins, false);
        pc_row_end(context);
    }
    pc_rows_end(context);
}

static void write_json(pc_render_context *context, const pc_usage_over_time *timeline,
                       const char *series, bool is_drawn) {
    pc_json_writer *json = &context->json;
    pc_json_begin_object(json, NULL);
    pc_json_put_integer(json, "ranks", timeline->ranks.len);
    pc_json_put_string(json, "series", series);
    pc_json_put_string(json, "unit", "KiB");
    pc_json_put_bool(json, "exact", timeline->exact);
    pc_json_put_integer(json, "ntotal", timeline->longest.samples);
    pc_json_put_integer(json, "x_rank", timeline->longest.row->number);
    for (int column = 0; column < columns_of(timeline); column++) {
        pc_json_newline(json);
        pc_json_begin_array(json, column_names[column]);
        for (size_t bin = 0; bin < timeline->window.bins; bin++)
            pc_json_put_double(json, NULL, cell_of(timeline, column, bin));
        pc_json_end_array(json);
    }
    if (is_single(timeline))
        json_trace(context, timeline);
    if (is_single(timeline) && is_drawn)
        json_holders(context, timeline);
    json_ranks(context, timeline);
    pc_json_end_object(json);
}

bool pc_report_memory_timeline(pc_render_context *context, const pc_timeline_options *options,
                               pc_error *err) {
    const pc_profile *profile = context->profile;
    const char *series = options->series ? options->series : PC_SERIES_RESIDENT;
    pc_render_context_set(context, profile, PC_TIME);
    bool plots = context->view->form == PC_AS_SVG;
    size_t bins = plots || options->is_drawn ? PLOT_BINS : TABLE_BINS;
    pc_usage_over_time timeline = {0};
    bool ok =
        pc_render_context_label(context, err) &&
        pc_usage_over_time_init(&timeline, profile, series, options->x0, options->x1, bins, err);
    if (ok && plots)
        pc_timeline_plot(context, &timeline, series);
    else if (ok && context->view->form == PC_AS_JSON)
        write_json(context, &timeline, series, options->is_drawn);
    else if (ok && context->view->form == PC_AS_CSV)
        write_csv(context, &timeline);
    else if (ok)
        write_text(context, &timeline, series);
    pc_usage_over_time_free(&timeline);
    return ok;
}
