/* The list of runs as a table of text. */
#include "daemon/api/api.h"
#include "report/render/format_number.h"
#include "report/render/text_table.h"

#include <time.h>

enum { NAME, PROJECT, START, DURATION, PERIOD, PEAK, TOP, COLUMNS };

static const pc_heading headings[COLUMNS] = {{"run", PC_WORDS},         {"project", PC_WORDS},
                                             {"start (UTC)", PC_WORDS}, {"duration", PC_NUMBERS},
                                             {"period", PC_NUMBERS},    {"peak memory", PC_NUMBERS},
                                             {"top function", PC_NAMES}};

/* The text may be in `room`. */
static const char *cell_of(const pc_run_record *record, int column, pc_figure *room) {
    const pc_run_summary *digest = &record->digest;
    double number = column == DURATION ? digest->duration
                    : column == PERIOD ? digest->period
                                       : digest->peak_memory;
    struct tm parts;
    *room = (pc_figure){""};
    if (column == NAME || column == PROJECT || column == TOP)
        return column == NAME  ? record->name
               : column == TOP ? digest->top_function
                               : record->project;
    if (column == START && gmtime_r(&(time_t){(time_t)pc_run_start(record)}, &parts))
        strftime(room->text, sizeof room->text, "%Y-%m-%d %H:%M:%S", &parts);
    else if (column != START && !isnan(number))
        *room = column == PEAK ? pc_figure_bytes(number) : pc_figure_seconds(number);
    return room->text;
}

void pc_run_table(const pc_run_list *list, size_t first, size_t end, pc_buffer *out) {
    pc_table table = {headings, COLUMNS};
    pc_figure room;
    for (size_t i = first; i < end; i++)
        for (int column = 0; column < COLUMNS; column++)
            pc_table_add_text(&table, PC_PLAIN, cell_of(&list->items[i]->record, column, &room));
    if (end > first)
        pc_table_finish(&table, &(pc_render_options){0}, out);
    if (end - first < list->len || !list->len)
        pc_buffer_printf(out, "%zu of %zu runs\n", end - first, list->len);
}
