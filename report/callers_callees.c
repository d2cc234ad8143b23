/* Reports the callers or callees of some functions, or everything beneath them. */
#include "analysis/functions/callers_callees.h"
#include "merge/transform/estimate_tree.h"
#include "report/pstats_text.h"
#include "report/render/fields.h"

typedef struct {
    pc_relation relation;
    pc_selection selection; /* by cumulative value, unless it has keys */
    bool as_pstats;         /* the text of print_callers or print_callees; not for PC_BENEATH */
} calls_settings;

enum { FUNCTIONS_SHOWN = 5, ROWS_SHOWN = 20 };

static void write_table(const pc_render_context *context, const pc_callers_callees *relatives,
                        pc_function subject, size_t count) {
    static const char *const titles[] = {"called by", "calls", "beneath it"};
    pc_relation relation = relatives->relation;
    bool timed = pc_function_table_have_timed_edges(relatives->functions);
    const pc_heading headings[] = {{"count", PC_NUMBERS, timed ? 2 : 0},
                                   {"self", PC_NUMBERS, 3},
                                   {"cumul.", PC_NUMBERS, 0},
                                   {"%", PC_NUMBERS, 0},
                                   {titles[relation], PC_NAMES, 0},
                                   {"file", PC_PATHS, 1}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_value whole = pc_render_context_base(context, subject);
    for (size_t i = 0; i < count; i++) {
        pc_function row = relatives->found.items[i];
        if (relation == PC_BENEATH)
            pc_table_add_text(&table, PC_PLAIN, "");
        else
            pc_render_context_calls_cell(context, &table, row.stat);
        if (pc_stat_has_times(row.stat)) {
            pc_figure_cell(context, &table, (double)row.stat->self);
            pc_render_context_share_cells(context, &table, row.stat->cumulative, whole);
        } else {
            pc_table_skip(&table, 3);
        }
        pc_label_cells(&table, &context->labels, row.frame, PC_CYAN);
    }
    pc_table_finish(&table, context->view, context->out);
    if (!count)
        pc_render_paragraph(context, PC_DIM, "(no %s)",
                            relation == PC_CALLERS ? "callers" : "callees");
    pc_render_context_rest(context, count, relatives->found.len, "row");
}

static void write_relative(pc_render_context *context, pc_relation relation, pc_function row) {
    pc_put_frame(context, row.frame);
    if (relation == PC_BENEATH)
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
static void write_rows(pc_render_context *context, const pc_callers_callees *relatives,
                       pc_function subject, size_t count) {
    bool is_json = context->view->form == PC_AS_JSON;
    if (is_json) {
        pc_row_begin(context);
        pc_put_function(context, subject);
        pc_rows_begin(context, relatives->relation == PC_CALLERS ? "callers" : "callees", NULL);
    }
    for (size_t i = 0; i < count; i++) {
        pc_row_begin(context);
        if (!is_json) {
            pc_put_frame(context, subject.frame);
            pc_put_value(context, "function_cumulative", subject.stat->cumulative);
        }
        write_relative(context, relatives->relation, relatives->found.items[i]);
        pc_row_end(context);
    }
    if (is_json) {
        pc_rows_end(context);
        pc_row_end(context);
    }
}

static bool write_all(pc_render_context *context, pc_callers_callees *relatives, size_t screenful,
                      pc_error *err) {
    const pc_function_list *subjects = &relatives->functions->rows;
    size_t count = pc_render_row_limit(context->view, subjects->len, screenful);
    pc_render_begin(context, relatives->relation == PC_BENEATH);
    pc_rows_begin(
        context, "functions",
        "function_file,function_line,function_name,function_cumulative," PC_FUNCTION_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        pc_function subject = subjects->items[i];
        if (!pc_callers_callees_find(relatives, subject.frame, err))
            return false;
        pc_callers_callees_sort(relatives);
        size_t rows = pc_render_row_limit(context->view, relatives->found.len, ROWS_SHOWN);
        if (context->view->form == PC_AS_TEXT) {
            pc_render_context_subject(context, subject, i == 0);
            write_table(context, relatives, subject, rows);
        } else {
            write_rows(context, relatives, subject, rows);
        }
    }
    pc_rows_end(context);
    pc_render_end(context);
    pc_render_context_end_subjects(context, count, subjects->len);
    return true;
}

/* The request's pattern picks the functions, before the restrictions of the options. */
static bool make_selection(pc_selection *selection, const pc_report_request *request,
                           pc_error *err) {
    const calls_settings *options = request->settings;
    *selection = options->selection;
    selection->restriction_count = 0;
    if (!selection->key_count)
        selection->keys[selection->key_count++] = PC_BY_CUMULATIVE;
    bool ok = pc_selection_add(selection, (pc_restriction){PC_MATCHING, 0, request->function}, err);
    for (size_t i = 0; ok && i < options->selection.restriction_count; i++)
        ok = pc_selection_add(selection, options->selection.restrictions[i], err);
    return ok;
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const calls_settings *options = call->request->settings;
    pc_selection selection;
    if (!make_selection(&selection, call->request, err))
        return false;
    if (options->as_pstats)
        return pc_pstats_text(context, &selection, &options->relation, err);
    pc_profile estimate = {0};
    const pc_profile *profile = context->profile;
    if (options->relation == PC_BENEATH)
        profile = pc_profile_as_tree(profile, &estimate, err);
    pc_function_table functions = {0};
    pc_callers_callees relatives = {0};
    size_t screenful = pc_selection_is_cut(&selection) ? SIZE_MAX : FUNCTIONS_SHOWN;
    bool ok = profile &&
              pc_function_table_select(&functions, profile, context->view->metric, &selection,
                                       false, err) &&
              pc_callers_callees_init(&relatives, &functions, options->relation, err) &&
              pc_render_context_init(context, profile, functions.metric, err) &&
              write_all(context, &relatives, screenful, err);
    pc_callers_callees_free(&relatives);
    pc_function_table_free(&functions);
    pc_profile_free(&estimate);
    return ok;
}

static bool parse_all(const char *value, void *field, pc_error *err) {
    (void)value;
    (void)err;
    *(pc_relation *)field = PC_BENEATH;
    return true;
}

/* The first is for callees only. */
static const pc_option option_table[] = {
    {"all", 0, NULL, parse_all, offsetof(calls_settings, relation),
     "list everything beneath the function, not only its\ndirect callees"},
    PC_SELECTION_OPTIONS(calls_settings),
    {0},
};

static bool prepare(pc_report_request *request, pc_error *err) {
    const calls_settings *calls = request->settings;
    if (calls->as_pstats && calls->relation == PC_BENEATH)
        return pc_fail(err, PC_ERR_USAGE, "pstats has no table for --all");
    return !calls->as_pstats || pc_prepare_pstats_text(request, err);
}

const pc_report pc_callers_report = {
    .name = "callers",
    .summary = "who calls a function",
    .operands = "REGEX INPUT...",
    .description = "Lists the direct callers of each function that matches REGEX, and what the\n"
                   "function cost when each of them called it. REGEX is searched for in the\n"
                   "function's name and in file:line(name).\n"
                   "\n"
                   "Example:\n"
                   "  profconcat callers '^solve$' 'prof.%d'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_FUNCTION,
    .options = option_table + 1,
    .settings_size = sizeof(calls_settings),
    .defaults = &(const calls_settings){.relation = PC_CALLERS},
    .prepare = prepare,
    .render = render,
};

const pc_report pc_callees_report = {
    .name = "callees",
    .summary = "what a function calls",
    .operands = "REGEX INPUT...",
    .description = "Lists the functions that are called by each function that matches REGEX, and\n"
                   "what those calls cost. REGEX is searched for in the function's name and in\n"
                   "file:line(name).\n"
                   "\n"
                   "Example:\n"
                   "  profconcat callees --all '^solve$' 'prof.%d'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_FUNCTION,
    .options = option_table,
    .settings_size = sizeof(calls_settings),
    .defaults = &(const calls_settings){.relation = PC_CALLEES},
    .prepare = prepare,
    .render = render,
};
