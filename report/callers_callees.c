#include "report/callers_callees.h"

#include "merge/transform/estimate_tree.h"
#include "report/pstats_text.h"
#include "report/render/context.h"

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
    for (size_t i = 0; i < count; i++) {
        pc_function row = l->relatives.found.items[i];
        if (relation == PC_BENEATH)
            pc_table_add_text(&table, PC_PLAIN, "");
        else
            pc_render_context_calls_cell(context, &table, row.stat);
        if (timed) {
            pc_table_add_text(&table, PC_PLAIN,
                              pc_render_context_figure(context, (double)row.stat->self).text);
            pc_render_context_share_cells(context, &table, row.stat->cumulative,
                                          subject.stat->cumulative);
        }
        for (int cell = 0; !timed && cell < 3; cell++)
            pc_table_add_text(&table, PC_PLAIN, "");
        pc_label_cells(&table, &context->labels, row.frame, PC_CYAN);
    }
    pc_table_finish(&table, context->view, context->out);
    if (!count)
        pc_render_paragraph(context->out, context->view, PC_DIM, "(no %s)",
                            relation == PC_CALLERS ? "callers" : "callees");
    pc_render_context_rest(context, count, l->relatives.found.len, "row");
}

static void write_fields(const listing *l, pc_records *records, pc_function row) {
    pc_record_frame(records, &l->context.profile->dictionary, row.frame);
    if (l->relatives.relation == PC_BENEATH) {
        pc_record_nulls(records, 2);
    } else {
        pc_record_integer(records, row.stat->calls);
        pc_record_integer(records, row.stat->primitive_calls);
    }
    if (pc_function_table_have_timed_edges(&l->functions)) {
        pc_record_value(records, row.stat->self, l->context.scale);
        pc_record_value(records, row.stat->cumulative, l->context.scale);
    } else {
        pc_record_nulls(records, 2);
    }
}

static void write_json(const listing *l, pc_records *records, pc_function subject, size_t count) {
    pc_render_context_function_fields(&l->context, records, subject);
    pc_record_key(records);
    pc_records inner = pc_records_begin(records->out, PC_AS_JSON, PC_FUNCTION_KEYS);
    for (size_t i = 0; i < count; i++)
        write_fields(l, &inner, l->relatives.found.items[i]);
    pc_records_end(&inner);
}

static void write_csv(const listing *l, pc_records *records, pc_function subject, size_t count) {
    for (size_t i = 0; i < count; i++) {
        pc_record_frame(records, &l->context.profile->dictionary, subject.frame);
        pc_record_value(records, subject.stat->cumulative, l->context.scale);
        write_fields(l, records, l->relatives.found.items[i]);
    }
}

static const char *keys_for(const listing *l) {
    if (l->context.view->form == PC_AS_CSV)
        return "function_file,function_line,function_name,function_cumulative," PC_FUNCTION_KEYS;
    return l->relatives.relation == PC_CALLERS ? PC_FUNCTION_KEYS ",callers"
                                               : PC_FUNCTION_KEYS ",callees";
}

static bool write_all(listing *l, size_t screenful, pc_error *err) {
    const pc_render_context *context = &l->context;
    pc_form form = context->view->form;
    size_t count = pc_render_row_limit(context->view, l->functions.rows.len, screenful);
    pc_render_context_begin(context, "functions", l->relatives.relation == PC_BENEATH);
    pc_records records = {0};
    if (form != PC_AS_TEXT)
        records = pc_records_begin(context->out, form, keys_for(l));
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
            (form == PC_AS_JSON ? write_json : write_csv)(l, &records, subject, rows);
        }
    }
    if (form != PC_AS_TEXT)
        pc_records_end(&records);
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
