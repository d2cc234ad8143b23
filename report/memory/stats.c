#include "base/text.h"
#include "report/memory/common.h"
#include "report/render/json_values.h"

#include <inttypes.h>

enum { SCREENFUL = 5, BAR_WIDTH = 30 };

static size_t rows_of(const pc_draft *draft, size_t count) {
    return pc_render_row_limit(draft->view, count, SCREENFUL);
}

/* A sum of several files' peaks has none. */
static const pc_value *peak_time(const pc_draft *draft, const pc_rank *row) {
    return row->files > 1 ? NULL : pc_rank_fact(row, draft->dictionary, PC_NOTE_PEAK_TIME);
}

static pc_figure show_time(const pc_value *time) {
    return time ? pc_show_seconds(pc_value_to_double(*time, PC_SECOND)) : (pc_figure){""};
}

/* 0 if it was not sampled. */
static pc_value most_resident(const pc_draft *draft, const pc_rank *row) {
    const pc_series *series = pc_rank_series(row, draft->dictionary, PC_SERIES_RESIDENT);
    pc_value most = 0;
    for (size_t i = 0; series && i < series->points.len; i++)
        most = PC_MAX(most, series->points.items[i].value);
    return most;
}

/* Text */

static void write_highest(pc_draft *draft, const pc_memory_stats *stats, bool leaks) {
    const pc_rank_memory *top = &stats->ranks.items[0];
    pc_buffer text = {0};
    pc_buffer_add_text(&text, leaks ? "Most leaked: " : "Highest peak: ");
    pc_rank_label(&text, draft->dictionary, top->row);
    pc_buffer_printf(&text, ", %s", pc_show_bytes(top->bytes).text);
    if (top->row->files > 1)
        pc_buffer_printf(&text, " summed over %" PRIu32 " files", top->row->files);
    pc_value sum = 0;
    for (size_t i = 0; i < stats->ranks.len; i++)
        sum += stats->ranks.items[i].bytes;
    if (stats->ranks.len > 1 && sum > 0)
        pc_buffer_printf(&text, " (%.2f x the mean)",
                         (double)top->bytes * (double)stats->ranks.len / (double)sum);
    if (!leaks && peak_time(draft, top->row))
        pc_buffer_printf(&text, " after %s", show_time(peak_time(draft, top->row)).text);
    if (top->largest) {
        pc_buffer_printf(&text, "; %s of it is from ", pc_show_bytes(top->largest->value).text);
        pc_label_frame(&text, &draft->labels, top->largest->id);
    }
    pc_render_paragraph(draft->out, draft->view, PC_PLAIN, "%s", pc_buffer_text(&text));
    pc_scratch_free(&text, draft->out);
}

static void write_ranks(pc_draft *draft, const pc_memory_stats *stats, bool leaks) {
    const pc_heading headings[] = {
        {"rank", PC_NUMBERS},           {"host", PC_NAMES, 1},    {leaks ? "leaked" : "peak"},
        {"allocations", PC_NUMBERS, 4}, {"after", PC_NUMBERS, 2}, {"max resident", PC_NUMBERS, 3},
        {"largest line", PC_NAMES},
    };
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_draft_section(draft, leaks ? "Ranks that leaked most" : "Ranks that peaked highest");
    for (size_t i = 0; i < rows_of(draft, stats->ranks.len); i++) {
        const pc_rank_memory *rank = &stats->ranks.items[i];
        pc_value resident = most_resident(draft, rank->row);
        pc_rank_cells(&table, draft->dictionary, rank->row);
        pc_table_add_text(&table, PC_PLAIN, pc_show_bytes(rank->bytes).text);
        pc_table_add_text(&table, PC_PLAIN, pc_show_count(rank->count).text);
        pc_table_add_text(&table, PC_PLAIN,
                          show_time(leaks ? NULL : peak_time(draft, rank->row)).text);
        pc_table_add_text(&table, PC_PLAIN, resident ? pc_show_bytes(resident).text : "");
        if (rank->largest)
            pc_label_frame(&table.scratch, &draft->labels, rank->largest->id);
        pc_table_add_scratch(&table, PC_PLAIN);
    }
    pc_table_finish(&table, draft->view, draft->out);
}

static void write_lines(pc_draft *draft, const char *title, pc_holdings *lines, bool by_count) {
    const pc_heading headings[] = {
        {by_count ? "allocations" : "bytes"},
        {"share", PC_NUMBERS, 2},
        {by_count ? "bytes" : "allocations", PC_NUMBERS, 1},
        {"function", PC_NAMES},
        {"line", PC_PATHS},
    };
    if (!lines->len)
        return;
    (by_count ? pc_alloc_stats_sort_by_count : pc_alloc_stats_sort_by_bytes)(lines);
    pc_value total = 0;
    for (size_t i = 0; i < lines->len; i++)
        total += by_count ? lines->items[i].count : lines->items[i].bytes;
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_draft_section(draft, title);
    for (size_t i = 0; i < rows_of(draft, lines->len); i++) {
        pc_alloc_stat line = lines->items[i];
        pc_figure figures[] = {pc_show_bytes(line.bytes), pc_show_count(line.count)};
        pc_table_add_text(&table, PC_PLAIN, figures[by_count].text);
        pc_table_add_text(&table, PC_DIM,
                          pc_show_share(by_count ? line.count : line.bytes, total).text);
        pc_table_add_text(&table, PC_PLAIN, figures[!by_count].text);
        pc_label_cells(&table, &draft->labels, line.id, PC_PLAIN);
    }
    pc_table_finish(&table, draft->view, draft->out);
}

static void write_allocators(pc_draft *draft, const pc_memory_stats *stats) {
    static const pc_heading headings[] = {{"allocations"}, {"share"}, {"allocator", PC_NAMES}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_draft_section(draft, "Allocators");
    for (size_t i = 0; i < stats->allocators.len; i++) {
        pc_alloc_stat allocator = stats->allocators.items[i];
        pc_table_add_text(&table, PC_PLAIN, pc_show_count(allocator.count).text);
        pc_table_add_text(&table, PC_DIM, pc_show_share(allocator.count, stats->all.count).text);
        pc_table_add(&table, PC_PLAIN, pc_dictionary_text(draft->dictionary, allocator.id));
    }
    pc_table_finish(&table, draft->view, draft->out);
}

static void write_histogram(pc_draft *draft, const pc_memory_stats *stats) {
    static const pc_heading headings[] = {{"from"}, {"to"}, {"allocations"}, {"", PC_WORDS, 1}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_value most = 1;
    for (size_t i = 0; i < stats->bins; i++)
        most = PC_MAX(most, stats->histogram[i].count);
    pc_draft_section(draft, stats->sizes_rounded ? "Sizes (some rounded by up to 0.2%)" : "Sizes");
    for (size_t i = 0; i < stats->bins; i++) {
        pc_size_bin bin = stats->histogram[i];
        if (bin.most < bin.least && !bin.count)
            continue;
        pc_table_add_text(&table, PC_PLAIN, pc_figure_bytes((double)bin.least).text);
        pc_table_add_text(&table, PC_PLAIN,
                          pc_figure_bytes((double)PC_MAX(bin.least, bin.most)).text);
        pc_table_add_text(&table, PC_PLAIN, pc_show_count(bin.count).text);
        for (int at = 0; at < BAR_WIDTH && at * (double)most < BAR_WIDTH * (double)bin.count; at++)
            pc_buffer_add_text(&table.scratch, draft->view->ascii ? "#" : "\u2588");
        pc_table_add_scratch(&table, PC_CYAN);
    }
    pc_table_finish(&table, draft->view, draft->out);
}

static void write_all_allocations(pc_draft *draft, pc_memory_stats *stats) {
    pc_buffer_add_byte(draft->out, '\n');
    if (!stats->has_all) {
        pc_render_paragraph(draft->out, draft->view, PC_DIM,
                            "Allocators, sizes and freed allocations are not known: they need "
                            "captures that were neither aggregated nor converted.");
        return;
    }
    pc_render_paragraph(draft->out, draft->view, PC_BOLD,
                        "All allocations, freed or not: %s, of %s in all",
                        pc_show_count(stats->all.count).text, pc_show_bytes(stats->all.bytes).text);
    if (stats->ranks_without_all)
        pc_render_paragraph(draft->out, draft->view, PC_YELLOW,
                            "What follows leaves out %zu rank%s with only an aggregated capture.",
                            stats->ranks_without_all, pc_plural(stats->ranks_without_all));
    if (!stats->all.count)
        return;
    write_lines(draft, "Lines that allocated most bytes", &stats->allocated, false);
    write_lines(draft, "Lines that allocated most often", &stats->allocated, true);
    write_allocators(draft, stats);
    write_histogram(draft, stats);
}

static void write_text(pc_draft *draft, pc_memory_stats *stats, bool leaks) {
    pc_draft_total(draft, stats->metrics, leaks);
    bool holds_any = stats->ranks.len && stats->held.len;
    if (holds_any)
        write_highest(draft, stats, leaks);
    pc_draft_cut_ranks(draft);
    if (holds_any && stats->ranks.len > 1)
        write_ranks(draft, stats, leaks);
    write_lines(draft, leaks ? "Lines that leaked most bytes" : "Lines with most bytes at the peak",
                &stats->held, false);
    write_lines(draft,
                leaks ? "Lines that leaked most often" : "Lines with most allocations at the peak",
                &stats->held, true);
    write_all_allocations(draft, stats);
}

/* JSON */

static pc_records begin_list(pc_draft *draft, const char *name, const char *keys) {
    pc_buffer_printf(draft->out, ",\n\"%s\": ", name);
    return pc_records_begin(draft->out, PC_AS_JSON, keys);
}

static void record_if(pc_records *records, const pc_value *value, int64_t scale) {
    if (value)
        pc_record_value(records, *value, scale);
    else
        pc_record_nulls(records, 1);
}

static void json_ranks(pc_draft *draft, const pc_memory_stats *stats) {
    pc_records records = begin_list(draft, "per_rank",
                                    "rank,host,state,bytes,allocations,peak_seconds,"
                                    "max_resident_bytes,file,line,name,line_bytes");
    for (size_t i = 0; i < rows_of(draft, stats->ranks.len); i++) {
        const pc_rank_memory *rank = &stats->ranks.items[i];
        pc_value resident = most_resident(draft, rank->row);
        pc_record_rank(&records, draft->dictionary, rank->row);
        pc_record_value(&records, rank->bytes, PC_ONE);
        pc_record_value(&records, rank->count, PC_ONE);
        record_if(&records, peak_time(draft, rank->row), PC_SECOND);
        record_if(&records, resident ? &resident : NULL, PC_ONE);
        if (rank->largest) {
            pc_record_frame(&records, draft->dictionary, rank->largest->id);
            pc_record_value(&records, rank->largest->value, PC_ONE);
        } else {
            pc_record_nulls(&records, 4);
        }
    }
    pc_records_end(&records);
}

static void json_lines(pc_draft *draft, pc_holdings *lines) {
    for (int by_count = 0; by_count < 2; by_count++) {
        (by_count ? pc_alloc_stats_sort_by_count : pc_alloc_stats_sort_by_bytes)(lines);
        pc_records records = begin_list(draft, by_count ? "lines_by_count" : "lines_by_bytes",
                                        "file,line,name,bytes,allocations");
        for (size_t i = 0; i < rows_of(draft, lines->len); i++) {
            pc_record_frame(&records, draft->dictionary, lines->items[i].id);
            pc_record_value(&records, lines->items[i].bytes, PC_ONE);
            pc_record_value(&records, lines->items[i].count, PC_ONE);
        }
        pc_records_end(&records);
    }
}

static void json_all_allocations(pc_draft *draft, pc_memory_stats *stats) {
    pc_buffer_add_text(draft->out, "{\"bytes\": ");
    pc_json_value(draft->out, stats->all.bytes, PC_ONE);
    pc_buffer_add_text(draft->out, ", \"allocations\": ");
    pc_json_value(draft->out, stats->all.count, PC_ONE);
    pc_buffer_printf(draft->out, ", \"ranks_left_out\": %zu, \"sizes_rounded\": %s",
                     stats->ranks_without_all, stats->sizes_rounded ? "true" : "false");
    pc_records records = begin_list(draft, "allocators", "name,allocations");
    for (size_t i = 0; i < stats->allocators.len; i++) {
        pc_record_text(&records,
                       pc_dictionary_text(draft->dictionary, stats->allocators.items[i].id));
        pc_record_value(&records, stats->allocators.items[i].count, PC_ONE);
    }
    pc_records_end(&records);
    records = begin_list(draft, "histogram", "min_bytes,max_bytes,count");
    for (size_t i = 0; i < stats->bins; i++) {
        pc_record_integer(&records, stats->histogram[i].least);
        pc_record_integer(&records, stats->histogram[i].most);
        pc_record_value(&records, stats->histogram[i].count, PC_ONE);
    }
    pc_records_end(&records);
    json_lines(draft, &stats->allocated);
    pc_buffer_add_byte(draft->out, '}');
}

static void write_json(pc_draft *draft, pc_memory_stats *stats) {
    pc_draft_json_head(draft, stats->metrics);
    json_ranks(draft, stats);
    json_lines(draft, &stats->held);
    pc_buffer_add_text(draft->out, ",\n\"all\": ");
    if (stats->has_all)
        json_all_allocations(draft, stats);
    else
        pc_buffer_add_text(draft->out, "null");
    pc_buffer_add_text(draft->out, "}\n");
}

bool pc_report_memory_stats(const pc_profile *profile, const pc_render_options *view,
                            const pc_memory_options *options, pc_buffer *out, pc_error *err) {
    pc_draft draft;
    pc_memory_stats stats = {0};
    bool ok = pc_draft_open(&draft, profile, view, out, err) &&
              pc_memory_stats_init(&stats, profile, options->leaks, err);
    if (ok && view->form == PC_AS_TEXT)
        write_text(&draft, &stats, options->leaks);
    else if (ok)
        write_json(&draft, &stats);
    pc_memory_stats_free(&stats);
    return pc_draft_close(&draft, ok, err);
}
