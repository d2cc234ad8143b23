/* Reports the source of some functions, with each line's value and its spread over ranks. */
#include "analysis/functions/line_spread.h"
#include "report/registry.h"
#include "report/render/fields.h"
#include "report/source/listing.h"

#include <inttypes.h>

enum { FUNCTIONS_SHOWN = 5, TAB_WIDTH = 8 };

typedef struct {
    pc_render_context *context;
    pc_line_table table;
    pc_line_spread spread;
    pc_listing listing;
} source_report;

static const pc_spread_summary *spread_of(const source_report *report, const pc_listed_line *line,
                                          pc_spread_summary *summary) {
    return line->entry ? pc_line_spread_of(&report->spread, line->entry, summary) : NULL;
}

static void add_text_cell(pc_table *table, pc_bytes text) {
    pc_buffer *cell = &table->scratch;
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '\t')
            pc_buffer_printf(cell, "%*s", (int)(TAB_WIDTH - cell->len % TAB_WIDTH), "");
        else
            pc_buffer_add_byte(cell, text.data[i]);
    }
    while (cell->len && cell->data[cell->len - 1] == ' ')
        cell->len--;
    pc_table_add_scratch(table, PC_PLAIN);
}

static void write_file_notice(const source_report *report) {
    const pc_listing *listing = &report->listing;
    if (!listing->file.is_found)
        pc_render_paragraph(report->context, PC_YELLOW,
                            "Its source was not found; see --source-path and --map-path.");
    else if (listing->is_newer)
        pc_render_paragraph(report->context, PC_YELLOW,
                            "%s is newer than the profile, so its lines may have moved.",
                            listing->file.path.text);
    else
        pc_render_paragraph(report->context, PC_DIM, "%s", listing->file.path.text);
}

static void write_text(const source_report *report, pc_function subject) {
    static const pc_heading headings[] = {
        {"cumul.", PC_NUMBERS, 0}, {"%", PC_NUMBERS, 0},    {"min", PC_NUMBERS, 3},
        {"mean", PC_NUMBERS, 2},   {"max", PC_NUMBERS, 1},  {"on rank", PC_NUMBERS, 1},
        {"line", PC_NUMBERS, 0},   {"source", PC_NAMES, 0},
    };
    const pc_render_context *context = report->context;
    write_file_notice(report);
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    for (size_t i = 0; i < report->listing.lines.len; i++) {
        const pc_listed_line *line = &report->listing.lines.items[i];
        if (line->entry)
            pc_render_context_share_cells(context, &table, line->entry->value,
                                          pc_render_context_base(context, subject));
        else
            pc_table_skip(&table, 2);
        pc_spread_summary summary;
        bool has_several = report->spread.population.count > 1;
        pc_render_context_spread_cells(context, &table,
                                       has_several ? spread_of(report, line, &summary) : NULL);
        pc_table_printf(&table, PC_CYAN, "%" PRId64, line->number);
        add_text_cell(&table, line->text ? *line->text : pc_bytes_of(""));
    }
    pc_table_finish(&table, context->view, context->out);
}

#define LINE_COLUMNS "line,text,cumulative,share," PC_SPREAD_COLUMNS

static void put_line(const source_report *report, pc_function subject, const pc_listed_line *line) {
    pc_render_context *context = report->context;
    pc_put_integer(context, "line", line->number);
    if (line->text)
        pc_put_text(context, "text", *line->text);
    else
        pc_put_nulls(context, "text");
    pc_value value = line->entry ? line->entry->value : 0;
    pc_value whole = pc_render_context_base(context, subject);
    pc_put_value(context, "cumulative", value);
    pc_put_double(context, "share", whole ? (double)pc_value_abs(value) / (double)whole : 0);
    pc_spread_summary summary;
    pc_put_spread(context, spread_of(report, line, &summary));
}

static void write_rows(const source_report *report, pc_function subject) {
    pc_render_context *context = report->context;
    bool is_json = context->view->form == PC_AS_JSON;
    if (is_json) {
        pc_row_begin(context);
        pc_put_function(context, subject);
        pc_put_source_file(context, &report->listing);
        pc_rows_begin(context, "lines", NULL);
    }
    for (size_t i = 0; i < report->listing.lines.len; i++) {
        pc_row_begin(context);
        if (!is_json) {
            pc_put_frame(context, subject.frame);
            pc_put_source_file(context, &report->listing);
        }
        put_line(report, subject, &report->listing.lines.items[i]);
        pc_row_end(context);
    }
    if (is_json) {
        pc_rows_end(context);
        pc_row_end(context);
    }
}

static bool write_all(source_report *report, pc_error *err) {
    pc_render_context *context = report->context;
    const pc_function_list *rows = &report->table.functions.rows;
    size_t count = pc_render_row_limit(context->view, rows->len, FUNCTIONS_SHOWN);
    pc_render_begin(context, false);
    pc_rows_begin(context, "functions",
                  "function_file,function_line,function_name,source,newer," LINE_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        if (!pc_listing_show(&report->listing, rows->items[i].frame, err))
            return false;
        if (context->view->form == PC_AS_TEXT) {
            pc_render_context_subject(context, rows->items[i], i == 0);
            write_text(report, rows->items[i]);
        } else {
            write_rows(report, rows->items[i]);
        }
    }
    pc_rows_end(context);
    pc_render_end(context);
    pc_render_context_end_subjects(context, count, rows->len);
    return true;
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    /* Only a command line can fill the settings. */
    pc_source_rules own = *(const pc_source_rules *)call->request->settings;
    own.reads_anywhere = true;
    const pc_source_rules *rules = call->data->is_for_command ? &own : call->data->sources;
    source_report report = {context};
    bool ok = pc_line_table_find(&report.table, context->profile, context->view->metric,
                                 call->request->function, err) &&
              pc_line_spread_init(&report.spread, &report.table, err) &&
              pc_render_context_init(context, context->profile, report.table.functions.metric, err);
    if (ok) {
        report.listing = pc_listing_of(&report.table, rules, call->data->written);
        ok = write_all(&report, err);
    }
    pc_listing_free(&report.listing);
    pc_line_spread_free(&report.spread);
    pc_line_table_free(&report.table);
    return ok;
}

static const pc_option options[] = {
    {"source-path", 0, "DIR", pc_parse_source_folder, 0,
     "look for source files in this directory too;\nrepeatable", PC_READING_ONLY},
    {0},
};

const pc_report pc_source_report = {
    .name = "source",
    .summary = "a function's source, with each line's value",
    .operands = "REGEX INPUT...",
    .description =
        "Prints the source of each function that matches REGEX, with each line's value\n"
        "and its minimum, mean and maximum over ranks. A line's value includes what the\n"
        "line calls. A daemon shows only files beneath its own --source-path.\n"
        "\n"
        "Examples:\n"
        "  mpirun -n 4 python -m profconcat --engine sample -o 'prof.%d' app.py\n"
        "  profconcat source '^stencil$' 'prof.%d'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_FUNCTION,
    .options = options,
    .settings_size = sizeof(pc_source_rules),
    .needs = {.keep = PC_KEEP_RANK_VALUES, .lines = true},
    .render = render,
};
