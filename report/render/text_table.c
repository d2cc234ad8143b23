#include "report/render/text_table.h"

#include "base/text.h"
#include "report/render/display_width.h"

#include <errno.h>

/* Names are cut to the first of these before a column goes, and never below the second. */
enum { GAP = 2, COMFORTABLE = 24, NARROWEST = 8 };

typedef struct {
    const pc_table *table;
    const pc_render_options *view;
    size_t widths[PC_TABLE_COLUMNS]; /* 0 for a column that is left out */
} layout;

void pc_table_add(pc_table *table, pc_tint tint, pc_bytes text) {
    pc_text_add_printable(&table->text, text);
    if (!PC_PUSH(table->cells, (pc_table_cell){table->text.len, tint}))
        table->text.failure = ENOMEM;
}

void pc_table_add_text(pc_table *table, pc_tint tint, const char *text) {
    pc_table_add(table, tint, pc_bytes_of(text));
}

void pc_table_skip(pc_table *table, size_t count) {
    while (count--)
        pc_table_add_text(table, PC_PLAIN, "");
}

void pc_table_add_scratch(pc_table *table, pc_tint tint) {
    pc_table_add(table, tint, pc_buffer_bytes(&table->scratch));
    table->scratch.len = 0;
}

void pc_table_printf(pc_table *table, pc_tint tint, const char *format, ...) {
    va_list args;
    va_start(args, format);
    pc_buffer_vprintf(&table->scratch, format, args);
    va_end(args);
    pc_table_add_scratch(table, tint);
}

static pc_bytes cell_text(const pc_table *table, size_t cell) {
    return pc_bytes_slice(pc_buffer_bytes(&table->text),
                          cell ? table->cells.items[cell - 1].end : 0,
                          table->cells.items[cell].end);
}

/* The width of column `i` if names and paths are cut to `cap`. */
static size_t capped(const layout *plan, size_t i, size_t cap) {
    bool can_be_cut = plan->table->headings[i].content >= PC_NAMES;
    return can_be_cut ? PC_MIN(plan->widths[i], cap) : plan->widths[i];
}

static bool fits(const layout *plan, size_t cap) {
    size_t total = 0;
    for (size_t i = 0; i < plan->table->columns; i++)
        total += plan->widths[i] ? capped(plan, i, cap) + GAP : 0;
    return total <= (size_t)plan->view->width + GAP;
}

static bool drop_column(layout *plan) {
    size_t *dropped = NULL;
    unsigned highest = 1;
    for (size_t i = 0; i < plan->table->columns; i++) {
        if (plan->widths[i] && plan->table->headings[i].expendable >= highest) {
            highest = plan->table->headings[i].expendable;
            dropped = &plan->widths[i];
        }
    }
    if (dropped)
        *dropped = 0;
    return dropped;
}

static void fit(layout *plan) {
    while (!fits(plan, COMFORTABLE) && drop_column(plan))
        continue;
    size_t cap = plan->view->width;
    while (cap > NARROWEST && !fits(plan, cap))
        cap--;
    for (size_t i = 0; i < plan->table->columns; i++)
        plan->widths[i] = capped(plan, i, PC_MAX(cap, NARROWEST));
}

/* Writes `count` spaces. */
static void pad(pc_buffer *out, size_t count) {
    uint8_t *room = pc_buffer_room(out, count);
    if (room) {
        memset(room, ' ', count);
        out->len += count;
    }
}

/* `*pending` is the spaces that must precede any further text, so that no line ends in spaces. */
static void write_cell(const layout *plan, size_t column, pc_bytes text, pc_tint tint,
                       size_t *pending, pc_buffer *out) {
    pc_content content = plan->table->headings[column].content;
    size_t room = plan->widths[column];
    size_t used = pc_width_of(text);
    const char *dots = used <= room ? "" : plan->view->ascii ? "..." : "…";
    if (*dots) {
        size_t dots_width = pc_width_of(pc_bytes_of(dots));
        text = (content == PC_PATHS ? pc_width_tail : pc_width_head)(text, room - dots_width);
        used = pc_width_of(text) + dots_width;
    }
    size_t before = content == PC_NUMBERS ? room - used : 0;
    *pending += before;
    if (text.len) {
        pad(out, *pending);
        *pending = 0;
        pc_tint_begin(out, plan->view, tint);
        pc_buffer_add_text(out, content == PC_PATHS ? dots : "");
        pc_buffer_add_bytes(out, text);
        pc_buffer_add_text(out, content == PC_PATHS ? "" : dots);
        pc_tint_end(out, plan->view, tint);
    }
    *pending += room - used - before + GAP;
}

static void write_rows(const layout *plan, pc_buffer *out) {
    const pc_table *table = plan->table;
    size_t pending = 0;
    for (size_t cell = 0; cell < table->cells.len; cell++) {
        size_t column = cell % table->columns;
        if (plan->widths[column])
            write_cell(plan, column, cell_text(table, cell), table->cells.items[cell].tint,
                       &pending, out);
        if (column + 1 == table->columns) {
            pc_buffer_add_byte(out, '\n');
            pending = 0;
        }
    }
}

static void write_table(const pc_table *table, const pc_render_options *view, pc_buffer *out) {
    pc_table titles = {.headings = table->headings, .columns = table->columns};
    layout plan = {.table = table, .view = view};
    for (size_t cell = 0; cell < table->cells.len; cell++) {
        size_t *width = &plan.widths[cell % table->columns];
        size_t used = pc_width_of(cell_text(table, cell));
        *width = PC_MAX(*width, used);
    }
    for (size_t i = 0; i < table->columns; i++)
        pc_table_add_text(&titles, PC_BOLD, table->headings[i].title);
    for (size_t i = 0; i < titles.cells.len; i++)
        if (plan.widths[i])
            plan.widths[i] = PC_MAX(plan.widths[i], pc_width_of(cell_text(&titles, i)));
    if (view->width)
        fit(&plan);
    layout head = plan;
    head.table = &titles;
    if (titles.text.len)
        write_rows(&head, out);
    write_rows(&plan, out);
    if (titles.text.failure)
        out->failure = ENOMEM;
    pc_buffer_free(&titles.text);
    free(titles.cells.items);
}

void pc_table_finish(pc_table *table, const pc_render_options *view, pc_buffer *out) {
    if (table->text.failure || table->scratch.failure)
        out->failure = ENOMEM;
    else if (table->cells.len)
        write_table(table, view, out);
    pc_buffer_free(&table->text);
    pc_buffer_free(&table->scratch);
    free(table->cells.items);
    *table = (pc_table){.headings = table->headings, .columns = table->columns};
}
