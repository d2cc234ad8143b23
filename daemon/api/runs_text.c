/* The list of runs as a table of text. */
#include "daemon/api/api.h"
#include "report/render/format_number.h"
#include "report/render/text_table.h"

#include <time.h>

static const pc_heading headings[] = {{"run", PC_WORDS},         {"project", PC_WORDS},
                                      {"start (UTC)", PC_WORDS}, {"duration", PC_NUMBERS},
                                      {"period", PC_NUMBERS},    {"peak memory", PC_NUMBERS},
                                      {"top function", PC_NAMES}};

static void add_figure(pc_table *table, pc_figure (*format)(double), double number) {
    pc_table_add_text(table, PC_PLAIN, isnan(number) ? "" : format(number).text);
}

static void add_row(pc_table *table, const pc_run_record *record) {
    char start[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)pc_run_start(record)}, &parts))
        strftime(start, sizeof start, "%Y-%m-%d %H:%M:%S", &parts);
    pc_table_add_text(table, PC_PLAIN, record->name);
    pc_table_add_text(table, PC_PLAIN, record->project);
    pc_table_add_text(table, PC_PLAIN, start);
    add_figure(table, pc_figure_seconds, record->summary.duration);
    add_figure(table, pc_figure_seconds, record->summary.period);
    add_figure(table, pc_figure_bytes, record->summary.peak_memory);
    pc_table_add_text(table, PC_PLAIN, record->summary.top_function);
}

void pc_run_table(const pc_run_list *list, size_t first, size_t end, pc_buffer *out) {
    pc_table table = {headings, PC_COUNT(headings)};
    for (size_t i = first; i < end; i++)
        add_row(&table, &list->items[i]->record);
    pc_table_finish(&table, &(pc_render_options){0}, out);
    if (end - first < list->len || !list->len)
        pc_buffer_printf(out, "%zu of %zu runs\n", end - first, list->len);
}
