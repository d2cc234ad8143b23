/* Reports totals of memory, the ranks and lines that hold most, allocators and sizes. */
#include "base/text.h"
#include "report/memory/common.h"

#include <inttypes.h>

enum { SCREENFUL = 5, BAR_WIDTH = 30 };

static size_t rows_of(const pc_render_context *context, size_t count) {
    return pc_render_row_limit(context->view, count, SCREENFUL);
}

/* A sum of several files' peaks has none. */
static const pc_value *peak_time(const pc_render_context *context, const pc_rank *row) {
    return row->files > 1 ? NULL : pc_rank_fact(row, context->dictionary, PC_NOTE_PEAK_TIME);
}

static pc_figure show_time(const pc_value *time) {
    return time ? pc_show_seconds(pc_value_to_double(*time, PC_SECOND)) : (pc_figure){""};
}

/* 0 if it was not sampled. */
static pc_value most_resident(const pc_render_context *context, const pc_rank *row) {
    const pc_series *series = pc_rank_series(row, context->dictionary, PC_SERIES_RESIDENT);
    pc_value most = 0;
    for (size_t i = 0; series && i < series->points.len; i++)
        most = PC_MAX(most, series->points.items[i].value);
    return most;
}

/* Text */

static void write_highest(pc_render_context *context, const pc_memory_stats *stats, bool leaks) {
    const pc_rank_memory *top = &stats->ranks.items[0];
    pc_buffer *text = &context->scratch;
    pc_buffer_add_text(text, leaks ? "Most leaked: " : "Highest peak: ");
    pc_rank_label(text, context->dictionary, top->row);
    pc_buffer_printf(text, ", %s", pc_show_bytes(top->bytes).text);
    if (top->row->files > 1)
        pc_buffer_printf(text, " summed over %" PRIu32 " files", top->row->files);
    pc_value sum = 0;
    for (size_t i = 0; i < stats->ranks.len; i++)
        sum += stats->ranks.items[i].bytes;
    if (stats->ranks.len > 1 && sum > 0)
        pc_buffer_printf(text, " (%.2f x the mean)",
                         (double)top->bytes * (double)stats->ranks.len / (double)sum);
    if (!leaks && peak_time(context, top->row))
        pc_buffer_printf(text, " after %s", show_time(peak_time(context, top->row)).text);
    if (top->largest.value) {
        pc_buffer_printf(text, "; %s of it is from ", pc_show_bytes(top->largest.value).text);
        pc_label_frame(text, &context->labels, top->largest.id);
    }
    pc_render_context_flush(context, PC_PLAIN);
}

static void write_ranks(pc_render_context *context, const pc_memory_stats *stats, bool leaks) {
    const pc_heading headings[] = {
        {"rank", PC_NUMBERS},           {"host", PC_NAMES, 1},    {leaks ? "leaked" : "peak"},
        {"allocations", PC_NUMBERS, 4}, {"after", PC_NUMBERS, 2}, {"max resident", PC_NUMBERS, 3},
        {"largest line", PC_NAMES},
    };
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_memory_section(context, leaks ? "Ranks that leaked most" : "Ranks that peaked highest");
    for (size_t i = 0; i < rows_of(context, stats->ranks.len); i++) {
        const pc_rank_memory *rank = &stats->ranks.items[i];
        pc_value resident = most_resident(context, rank->row);
        pc_rank_cells(&table, context->dictionary, rank->row);
        pc_table_add_text(&table, PC_PLAIN, pc_show_bytes(rank->bytes).text);
        pc_table_add_text(&table, PC_PLAIN, pc_show_count(rank->count).text);
        pc_table_add_text(&table, PC_PLAIN,
                          show_time(leaks ? NULL : peak_time(context, rank->row)).text);
        pc_table_add_text(&table, PC_PLAIN, resident ? pc_show_bytes(resident).text : "");
        if (rank->largest.value)
            pc_label_frame(&table.scratch, &context->labels, rank->largest.id);
        pc_table_add_scratch(&table, PC_PLAIN);
    }
    pc_table_finish(&table, context->view, context->out);
}

static void write_lines(pc_render_context *context, const char *title, pc_alloc_stats *lines,
                        bool by_count) {
    const pc_heading headings[] = {
        {by_count ? "allocations" : "bytes"},
        {"share", PC_NUMBERS, 2},
        {by_count ? "bytes" : "allocations", PC_NUMBERS, 1},
        {"function", PC_NAMES},
        {"line", PC_PATHS},
    };
    if (!lines->len)
        return;
    pc_alloc_stats_sort(lines, by_count);
    pc_value total = 0;
    for (size_t i = 0; i < lines->len; i++)
        total += by_count ? lines->items[i].count : lines->items[i].bytes;
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_memory_section(context, title);
    for (size_t i = 0; i < rows_of(context, lines->len); i++) {
        pc_alloc_stat line = lines->items[i];
        pc_figure figures[] = {pc_show_bytes(line.bytes), pc_show_count(line.count)};
        pc_table_add_text(&table, PC_PLAIN, figures[by_count].text);
        pc_table_add_text(&table, PC_DIM,
                          pc_show_share(by_count ? line.count : line.bytes, total).text);
        pc_table_add_text(&table, PC_PLAIN, figures[!by_count].text);
        pc_label_cells(&table, &context->labels, line.id, PC_PLAIN);
    }
    pc_table_finish(&table, context->view, context->out);
}

static void write_allocators(pc_render_context *context, const pc_memory_stats *stats) {
    static const pc_heading headings[] = {{"allocations"}, {"share"}, {"allocator", PC_NAMES}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_memory_section(context, "Allocators");
    for (size_t i = 0; i < stats->allocators.len; i++) {
        pc_alloc_stat allocator = stats->allocators.items[i];
        pc_table_add_text(&table, PC_PLAIN, pc_show_count(allocator.count).text);
        pc_table_add_text(&table, PC_DIM, pc_show_share(allocator.count, stats->all.count).text);
        pc_table_add(&table, PC_PLAIN, pc_dictionary_text(context->dictionary, allocator.id));
    }
    pc_table_finish(&table, context->view, context->out);
}

static void write_histogram(pc_render_context *context, const pc_memory_stats *stats) {
    static const pc_heading headings[] = {{"from"}, {"to"}, {"allocations"}, {"", PC_WORDS, 1}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_value most = 1;
    for (size_t i = 0; i < stats->bins; i++)
        most = PC_MAX(most, stats->histogram[i].count);
    pc_memory_section(context,
                      stats->sizes_rounded ? "Sizes (some rounded by up to 0.2%)" : "Sizes");
    for (size_t i = 0; i < stats->bins; i++) {
        pc_size_bin bin = stats->histogram[i];
        if (bin.most < bin.least && !bin.count)
            continue;
        pc_table_add_text(&table, PC_PLAIN, pc_figure_bytes((double)bin.least).text);
        pc_table_add_text(&table, PC_PLAIN,
                          pc_figure_bytes((double)PC_MAX(bin.least, bin.most)).text);
        pc_table_add_text(&table, PC_PLAIN, pc_show_count(bin.count).text);
        for (int at = 0; at < BAR_WIDTH && at * (double)most < BAR_WIDTH * (double)bin.count; at++)
            pc_buffer_add_text(&table.scratch, context->view->ascii ? "#" : "\u2588");
        pc_table_add_scratch(&table, PC_CYAN);
    }
    pc_table_finish(&table, context->view, context->out);
}

static void write_all_allocations(pc_render_context *context, pc_memory_stats *stats) {
    pc_buffer_add_byte(context->out, '\n');
    if (!stats->has_all) {
        pc_render_paragraph(context, PC_DIM,
                            "Allocators, sizes and freed allocations are not known: they need "
                            "captures that were neither aggregated nor converted.");
        return;
    }
    pc_render_paragraph(context, PC_BOLD, "All allocations, freed or not: %s, of %s in all",
                        pc_show_count(stats->all.count).text, pc_show_bytes(stats->all.bytes).text);
    if (stats->ranks_without_all)
        pc_render_paragraph(context, PC_YELLOW,
                            "What follows leaves out %zu rank%s with only an aggregated capture.",
                            stats->ranks_without_all, pc_plural(stats->ranks_without_all));
    if (!stats->all.count)
        return;
    write_lines(context, "Lines that allocated most bytes", &stats->allocated, false);
    write_lines(context, "Lines that allocated most often", &stats->allocated, true);
    write_allocators(context, stats);
    write_histogram(context, stats);
}

static void write_text(pc_render_context *context, pc_memory_stats *stats, bool leaks) {
    pc_memory_heading(context, stats->metrics, leaks);
    bool holds_any = stats->ranks.len && stats->held.len;
    if (holds_any)
        write_highest(context, stats, leaks);
    pc_memory_cut_ranks(context);
    if (holds_any && stats->ranks.len > 1)
        write_ranks(context, stats, leaks);
    write_lines(context,
                leaks ? "Lines that leaked most bytes" : "Lines with most bytes at the peak",
                &stats->held, false);
    write_lines(context,
                leaks ? "Lines that leaked most often" : "Lines with most allocations at the peak",
                &stats->held, true);
    write_all_allocations(context, stats);
}

/* JSON */

static void json_ranks(pc_render_context *context, const pc_memory_stats *stats) {
    pc_rows_begin(context, "per_rank", NULL);
    for (size_t i = 0; i < rows_of(context, stats->ranks.len); i++) {
        const pc_rank_memory *rank = &stats->ranks.items[i];
        pc_value resident = most_resident(context, rank->row);
        pc_row_begin(context);
        pc_put_rank(context, rank->row);
        pc_put_value(context, "bytes", rank->bytes);
        pc_put_value(context, "allocations", rank->count);
        pc_put_scaled(context, "peak_seconds", peak_time(context, rank->row), PC_SECOND);
        pc_put_scaled(context, "max_resident_bytes", resident ? &resident : NULL, PC_ONE);
        if (rank->largest.value) {
            pc_put_frame(context, rank->largest.id);
            pc_put_value(context, "line_bytes", rank->largest.value);
        } else {
            pc_put_nulls(context, PC_FRAME_COLUMNS ",line_bytes");
        }
        pc_row_end(context);
    }
    pc_rows_end(context);
}

static void json_lines(pc_render_context *context, pc_alloc_stats *lines) {
    for (int by_count = 0; by_count < 2; by_count++) {
        pc_alloc_stats_sort(lines, by_count);
        pc_rows_begin(context, by_count ? "lines_by_count" : "lines_by_bytes", NULL);
        for (size_t i = 0; i < rows_of(context, lines->len); i++) {
            pc_row_begin(context);
            pc_put_frame(context, lines->items[i].id);
            pc_put_value(context, "bytes", lines->items[i].bytes);
            pc_put_value(context, "allocations", lines->items[i].count);
            pc_row_end(context);
        }
        pc_rows_end(context);
    }
}

static void json_all_allocations(pc_render_context *context, pc_memory_stats *stats) {
    pc_json_begin_object(&context->json, "all");
    pc_put_value(context, "bytes", stats->all.bytes);
    pc_put_value(context, "allocations", stats->all.count);
    pc_put_integer(context, "ranks_left_out", stats->ranks_without_all);
    pc_put_bool(context, "sizes_rounded", stats->sizes_rounded);
    pc_rows_begin(context, "allocators", NULL);
    for (size_t i = 0; i < stats->allocators.len; i++) {
        pc_row_begin(context);
        pc_put_text(context, "name",
                    pc_dictionary_text(context->dictionary, stats->allocators.items[i].id));
        pc_put_value(context, "allocations", stats->allocators.items[i].count);
        pc_row_end(context);
    }
    pc_rows_end(context);
    pc_rows_begin(context, "histogram", NULL);
    for (size_t i = 0; i < stats->bins; i++) {
        pc_row_begin(context);
        pc_put_integer(context, "min_bytes", stats->histogram[i].least);
        pc_put_integer(context, "max_bytes", stats->histogram[i].most);
        pc_put_value(context, "count", stats->histogram[i].count);
        pc_row_end(context);
    }
    pc_rows_end(context);
    json_lines(context, &stats->allocated);
    pc_json_end_object(&context->json);
}

static void write_json(pc_render_context *context, pc_memory_stats *stats) {
    pc_memory_json_head(context, stats->metrics);
    json_ranks(context, stats);
    json_lines(context, &stats->held);
    if (stats->has_all)
        json_all_allocations(context, stats);
    else
        pc_put_nulls(context, "all");
    pc_json_end_object(&context->json);
}

bool pc_report_memory_stats(pc_render_context *context, bool leaks, pc_error *err) {
    const pc_profile *profile = context->profile;
    pc_memory_stats stats = {0};
    bool ok = pc_memory_stats_init(&stats, profile, leaks, err) &&
              pc_render_context_init(context, profile, stats.metrics.bytes, err);
    if (ok && context->view->form == PC_AS_TEXT)
        write_text(context, &stats, leaks);
    else if (ok)
        write_json(context, &stats);
    pc_memory_stats_free(&stats);
    return ok;
}
