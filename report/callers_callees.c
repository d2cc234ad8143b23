#include "report/callers_callees.h"

#include "merge/transform/estimate_tree.h"
#include "report/pstats_text.h"
#include "report/render/fields.h"

enum { FUNCTIONS_SHOWN = 5, ROWS_SHOWN = 20 };

typedef struct {
    pc_render_context context;
    pc_function_table functions;
    pc_callers_callees relatives;
} listing;

static void write_table(const listing *l, pc_function subject, size_t count) {
    static const char *const titles[] = {"called by", "calls", "beneath it"};
    const pc_render_context *context = &l->context;
    pc_relation relation = l->relatives.relation;
    bool timed = pc_function_table_have_timed_edges(&l->functions);
    const pc_heading headings[] = {{"count", PC_NUMBERS, timed ? 2 : 0},
                                   {"self", PC_NUMBERS, 3},
                                   {"cumul.", PC_NUMBERS, 0},
                                   {"%", PC_NUMBERS, 0},
                                   {titles[relation], PC_NAMES, 0},
                                   {"file", PC_PATHS, 1}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_value whole = pc_render_context_base(context, subject);
    for (size_t i = 0; i < count; i++) {
        pc_function row = l->relatives.found.items[i];
        if (relation == PC_BENEATH)
            pc_table_add_text(&table, PC_PLAIN, "");
        else
            pc_render_context_calls_cell(context, &table, row.stat);
        if (pc_stat_has_times(row.stat)) {
            pc_table_add_text(&table, PC_PLAIN,
                              pc_render_context_figure(context, (double)row.stat->self).text);
            pc_render_context_share_cells(context, &table, row.stat->cumulative, whole);
        }
        for (int cell = 0; !pc_stat_has_times(row.stat) && cell < 3; cell++)
            pc_table_add_text(&table, PC_PLAIN, "");
        pc_label_cells(&table, &context->labels, row.frame, PC_CYAN);
    }
    pc_table_finish(&table, context->view, context->out);
    if (!count)
        pc_render_paragraph(context->out, context->view, PC_DIM, "(no %s)",
                            relation == PC_CALLERS ? "callers" : "callees");
    pc_render_context_rest(context, count, l->relatives.found.len, "row");
}

static void write_relative(listing *l, pc_function row) {
    pc_render_context *context = &l->context;
    pc_put_frame(context, row.frame);
    if (l->relatives.relation == PC_BENEATH)
        pc_put_nulls(context, "calls,primitive_calls");
    else
        pc_put_calls(context, row.stat);
    if (pc_stat_has_times(row.stat)) {
        pc_put_value(context, "self", row.stat->self);
        pc_put_value(context, "cumulative", row.stat->cumulative);
    } else {
        pc_put_nulls(context, "self,cumulative");
    }
}

/* JSON lists the relatives inside their function's row. CSV repeats the function in each of theirs.
 */
static void write_rows(listing *l, pc_function subject, size_t count) {
    pc_render_context *context = &l->context;
    bool is_json = context->view->form == PC_AS_JSON;
    if (is_json) {
        pc_row_begin(context);
        pc_put_function(context, subject);
        pc_rows_begin(context, l->relatives.relation == PC_CALLERS ? "callers" : "callees", NULL);
    }
    for (size_t i = 0; i < count; i++) {
        pc_row_begin(context);
        if (!is_json) {
            pc_put_frame(context, subject.frame);
            pc_put_value(context, "function_cumulative", subject.stat->cumulative);
        }
        write_relative(l, l->relatives.found.items[i]);
        pc_row_end(context);
    }
    if (is_json) {
        pc_rows_end(context);
        pc_row_end(context);
    }
}

static bool write_all(listing *l, size_t screenful, pc_error *err) {
    pc_render_context *context = &l->context;
    pc_form form = context->view->form;
    size_t count = pc_render_row_limit(context->view, l->functions.rows.len, screenful);
    pc_render_begin(context, l->relatives.relation == PC_BENEATH);
    pc_rows_begin(
        context, "functions",
        "function_file,function_line,function_name,function_cumulative," PC_FUNCTION_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        pc_function subject = l->functions.rows.items[i];
        if (!pc_callers_callees_find(&l->relatives, subject.frame, err))
            return false;
        pc_callers_callees_sort(&l->relatives);
        size_t rows = pc_render_row_limit(context->view, l->relatives.found.len, ROWS_SHOWN);
        if (form == PC_AS_TEXT) {
            pc_render_context_subject(context, subject, i == 0);
            write_table(l, subject, rows);
        } else {
            write_rows(l, subject, rows);
        }
    }
    pc_rows_end(context);
    pc_render_end(context);
    pc_render_context_end_subjects(context, count, l->functions.rows.len);
    return true;
}

static bool make_selection(pc_selection *selection, const pc_calls_options *options,
                           pc_error *err) {
    *selection = options->selection;
    selection->restriction_count = 0;
    if (!selection->key_count)
        selection->keys[selection->key_count++] = PC_BY_CUMULATIVE;
    bool ok = pc_selection_add(selection, (pc_restriction){PC_MATCHING, 0, options->pattern}, err);
    for (size_t i = 0; ok && i < options->selection.restriction_count; i++)
        ok = pc_selection_add(selection, options->selection.restrictions[i], err);
    return ok;
}

bool pc_report_calls(const pc_profile *profile, const pc_render_options *view,
                     const pc_calls_options *options, pc_buffer *out, pc_error *err) {
    pc_selection selection;
    if (!make_selection(&selection, options, err))
        return false;
    if (options->as_pstats && options->relation != PC_BENEATH)
        return pc_pstats_text_calls(profile, view, &selection, options->relation, out, err);
    pc_profile estimate = {0};
    if (options->relation == PC_BENEATH)
        profile = pc_profile_as_tree(profile, &estimate, err);
    listing l = {0};
    bool ok =
        profile &&
        pc_function_table_select(&l.functions, profile, view->metric, &selection, false, err) &&
        pc_callers_callees_init(&l.relatives, &l.functions, options->relation, err) &&
        pc_render_context_init(&l.context, profile, l.functions.metric, view, out, err) &&
        write_all(&l, pc_selection_is_cut(&selection) ? SIZE_MAX : FUNCTIONS_SHOWN, err);
    pc_render_context_free(&l.context);
    pc_callers_callees_free(&l.relatives);
    pc_function_table_free(&l.functions);
    pc_profile_free(&estimate);
    return ok;
}
