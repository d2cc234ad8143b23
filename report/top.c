/* Reports the functions that cost most, and how their self values are spread over ranks. */
#include "report/pstats_text.h"
#include "report/render/fields.h"
#include "report/top_blocked.h"
#include "report/top_by_rank.h"

/* Zeroed options are the defaults. */
typedef struct {
    pc_selection selection;
    bool as_pstats; /* the text of print_stats, whatever the view's form */
    bool by_rank, packed;
} top_settings;

enum { SCREENFUL = 20 };

static const pc_heading headings[] = {
    {"calls", PC_NUMBERS, 4},  {"self", PC_NUMBERS, 0}, {"%", PC_NUMBERS, 3},
    {"cumul.", PC_NUMBERS, 0}, {"%", PC_NUMBERS, 6},    {"min", PC_NUMBERS, 5},
    {"mean", PC_NUMBERS, 1},   {"max", PC_NUMBERS, 1},  {"on rank", PC_NUMBERS, 1},
    {"function", PC_NAMES, 0}, {"file", PC_PATHS, 2},
};

static const pc_spread_summary *spread_of(const pc_render_context *context,
                                          pc_population population, pc_function row,
                                          pc_spread_summary *summary) {
    return pc_profile_spread(context->profile, population, context->metric, PC_BY_FUNCTION,
                             row.frame, row.stat->self, summary)
               ? summary
               : NULL;
}

static void write_text(const pc_render_context *context, const pc_function *rows, size_t count) {
    pc_population population = pc_profile_population(context->profile, context->metric);
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    for (size_t i = 0; i < count; i++) {
        pc_spread_summary summary;
        pc_render_context_calls_cell(context, &table, rows[i].stat);
        pc_render_context_share_cells(context, &table, rows[i].stat->self, context->whole);
        pc_render_context_share_cells(context, &table, rows[i].stat->cumulative, context->whole);
        pc_render_context_spread_cells(
            context, &table,
            population.count > 1 ? spread_of(context, population, rows[i], &summary) : NULL);
        pc_label_cells(&table, &context->labels, rows[i].frame, PC_CYAN);
    }
    pc_table_finish(&table, context->view, context->out);
    if (!count)
        pc_render_paragraph(context, PC_PLAIN, "No function to show.");
}

static void write_rows(pc_render_context *context, const pc_function *rows, size_t count) {
    pc_population population = pc_profile_population(context->profile, context->metric);
    pc_rows_begin(context, "functions", PC_FUNCTION_COLUMNS "," PC_SPREAD_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        pc_spread_summary summary;
        pc_row_begin(context);
        pc_put_function(context, rows[i]);
        pc_put_spread(context, spread_of(context, population, rows[i], &summary));
        pc_row_end(context);
    }
    pc_rows_end(context);
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const pc_render_options *view = context->view;
    const top_settings *options = call->request->settings;
    if (options->as_pstats)
        return pc_pstats_text(context, &options->selection, NULL, err);
    pc_function_table functions;
    bool ok = pc_function_table_select(&functions, context->profile, view->metric,
                                       &options->selection, false, err) &&
              pc_render_context_init(context, context->profile, functions.metric, err);
    if (ok && options->by_rank) {
        size_t count = pc_render_row_limit(view, functions.rows.len, SIZE_MAX);
        ok = pc_write_top_by_rank(context, &functions, count, options->packed, err);
    } else if (ok) {
        size_t screenful = pc_selection_is_cut(&options->selection) ? SIZE_MAX : SCREENFUL;
        size_t count = pc_render_row_limit(view, functions.rows.len, screenful);
        pc_render_begin(context, false);
        if (view->form == PC_AS_TEXT)
            write_text(context, functions.rows.items, count);
        else
            write_rows(context, functions.rows.items, count);
        pc_render_context_rest(context, count, functions.rows.len, "function");
        ok = pc_selection_is_cut(&options->selection) || pc_top_write_blocked(context, err);
        pc_render_end(context);
    }
    pc_function_table_free(&functions);
    return ok;
}

static const pc_option option_table[] = {
    PC_SELECTION_OPTIONS(top_settings),
    {"by-rank", 0, NULL, pc_parse_flag, offsetof(top_settings, by_rank),
     "print a row for each rank and function, as JSON or CSV"},
    {"packed", 0, NULL, pc_parse_flag, offsetof(top_settings, packed),
     "with --json, print the rows as packed columns"},
    {0},
};

static bool prepare(pc_report_request *request, pc_error *err) {
    const top_settings *top = request->settings;
    if (top->by_rank && top->as_pstats)
        return pc_fail(err, PC_ERR_USAGE, "--by-rank does not go with --pstats");
    if (top->packed && !top->by_rank)
        return pc_fail(err, PC_ERR_USAGE, "--packed needs --by-rank");
    if (top->by_rank) {
        request->forms &= PC_FORM_CSV | PC_FORM_JSON;
        request->needs.keep |= PC_KEEP_SELF_VALUES;
    }
    if (top->as_pstats)
        return pc_prepare_pstats_text(request, err);
    request->needs.keep |= PC_KEEP_FUNCTION_SPREAD;
    return true;
}

const pc_report pc_top_report = {
    .name = "top",
    .summary = "the functions that cost most",
    .description =
        "Lists the functions that cost most, with their calls and their self and\n"
        "cumulative values summed over ranks. The columns min, mean and max compare the\n"
        "ranks' self values.\n"
        "\n"
        "Examples:\n"
        "  profconcat top 'prof.%d'\n"
        "  profconcat top --sort cumulative,name --restrict solver -n 10 job.pcprof\n"
        "  profconcat top --by-rank --csv job.pcprof > by_rank.csv\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_WINDOW | PC_TAKES_METRIC | PC_TAKES_LIMIT,
    .options = option_table,
    .settings_size = sizeof(top_settings),
    .prepare = prepare,
    .render = render,
};
