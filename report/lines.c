#include "report/lines.h"

#include "report/registry.h"
#include "report/render/fields.h"

#include <inttypes.h>
#include <stdio.h>

enum { FUNCTIONS_SHOWN = 5 };

/* The entries of one function that are all lines, or all machine code. */
typedef struct {
    const pc_line *items;
    size_t len;
} run;

static run run_of(const pc_line_table *lines, uint32_t frame, bool jitcodes) {
    size_t count;
    const pc_line *items = pc_line_table_of(lines, frame, &count);
    size_t plain = 0;
    while (plain < count && !items[plain].is_jitcode)
        plain++;
    return jitcodes ? (run){items + plain, count - plain} : (run){items, plain};
}

/* As text, since an address may not fit a JSON reader's numbers. */
static pc_figure address_of(const pc_line *entry) {
    pc_figure address;
    snprintf(address.text, sizeof address.text, "0x%" PRIx64, (uint64_t)entry->number);
    return address;
}

static void write_text(const pc_render_context *context, const pc_line_table *lines,
                       pc_function subject) {
    static const pc_heading by_line[] = {
        {"line", PC_NUMBERS, 0}, {"cumul.", PC_NUMBERS, 0}, {"%", PC_NUMBERS, 0}};
    static const pc_heading by_code[] = {{"jitcode", PC_NUMBERS, 0}, {"samples", PC_NUMBERS, 0}};
    pc_table table = {.headings = by_line, .columns = PC_COUNT(by_line)};
    run entries = run_of(lines, subject.frame, false);
    for (size_t i = 0; i < entries.len; i++) {
        pc_table_printf(&table, PC_CYAN, "%" PRId64, entries.items[i].number);
        pc_render_context_share_cells(context, &table, entries.items[i].value,
                                      pc_render_context_base(context, subject));
    }
    pc_table_finish(&table, context->view, context->out);
    table = (pc_table){.headings = by_code, .columns = PC_COUNT(by_code)};
    entries = run_of(lines, subject.frame, true);
    for (size_t i = 0; i < entries.len; i++) {
        pc_table_add_text(&table, PC_CYAN, address_of(&entries.items[i]).text);
        pc_table_add_text(&table, PC_PLAIN,
                          pc_figure_count(pc_value_to_double(entries.items[i].value, PC_ONE)).text);
    }
    pc_table_finish(&table, context->view, context->out);
}

void pc_put_line(pc_render_context *context, const pc_line *entry, int64_t scale) {
    if (entry->is_jitcode) {
        pc_put_text(context, "address", pc_bytes_of(address_of(entry).text));
        pc_put_scaled(context, "samples", &entry->value, PC_ONE);
    } else {
        pc_put_integer(context, "line", entry->number);
        pc_put_scaled(context, "cumulative", &entry->value, scale);
    }
}

static void write_json(pc_render_context *context, const pc_line_table *lines,
                       pc_function subject) {
    pc_row_begin(context);
    pc_put_function(context, subject);
    for (int jitcodes = 0; jitcodes < 2; jitcodes++) {
        run entries = run_of(lines, subject.frame, jitcodes);
        pc_rows_begin(context, jitcodes ? "jitcodes" : "lines", NULL);
        for (size_t i = 0; i < entries.len; i++) {
            pc_row_begin(context);
            pc_put_line(context, &entries.items[i], context->scale);
            pc_row_end(context);
        }
        pc_rows_end(context);
    }
    pc_row_end(context);
}

static void write_csv(pc_render_context *context, const pc_line_table *lines, pc_function subject) {
    size_t count;
    const pc_line *entries = pc_line_table_of(lines, subject.frame, &count);
    for (size_t i = 0; i < count; i++) {
        pc_row_begin(context);
        pc_put_frame(context, subject.frame);
        pc_put_nulls(context, entries[i].is_jitcode ? "line,cumulative" : "");
        pc_put_line(context, &entries[i], context->scale);
        pc_put_nulls(context, entries[i].is_jitcode ? "" : "address,samples");
        pc_row_end(context);
    }
}

static void write_all(pc_render_context *context, const pc_line_table *lines) {
    const pc_function_list *rows = &lines->functions.rows;
    pc_form form = context->view->form;
    size_t count = pc_render_row_limit(context->view, rows->len, FUNCTIONS_SHOWN);
    pc_render_begin(context, false);
    pc_rows_begin(context, "functions",
                  "function_file,function_line,function_name,line,cumulative,address,samples");
    for (size_t i = 0; i < count; i++) {
        if (form == PC_AS_TEXT) {
            pc_render_context_subject(context, rows->items[i], i == 0);
            write_text(context, lines, rows->items[i]);
        } else {
            (form == PC_AS_JSON ? write_json : write_csv)(context, lines, rows->items[i]);
        }
    }
    pc_rows_end(context);
    pc_render_end(context);
    pc_render_context_end_subjects(context, count, rows->len);
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const pc_profile *profile = context->profile;
    pc_line_table lines;
    bool ok =
        pc_line_table_find(&lines, profile, context->view->metric, call->request->function, err) &&
        pc_render_context_init(context, profile, lines.functions.metric, err);
    if (ok)
        write_all(context, &lines);
    pc_line_table_free(&lines);
    return ok;
}

const pc_report pc_lines_report = {
    .name = "lines",
    .summary = "a function's values line by line",
    .operands = "REGEX INPUT...",
    .description =
        "Divides the value of each function that matches REGEX among its lines. A line's\n"
        "value includes what the line calls.\n"
        "\n"
        "Example:\n"
        "  profconcat lines '^stencil$' 'rank.%d.pyisession'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_FUNCTION,
    .needs = {.lines = true},
    .render = render,
};
