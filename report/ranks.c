#include "report/ranks.h"

#include "merge/annotations.h"
#include "merge/lookup.h"
#include "report/device_time.h"
#include "report/imbalance_summary.h"
#include "report/registry.h"
#include "report/render/fields.h"

#include <inttypes.h>

#define COLUMNS PC_RANK_COLUMNS ",job,files,duration,total,waiting,waiting_share,final"

static const pc_heading headings[] = {
    {"rank", PC_NUMBERS, 0}, {"state", PC_WORDS, 0},     {"host", PC_NAMES, 0},
    {"job", PC_NAMES, 3},    {"span", PC_NUMBERS, 2},    {"total", PC_NUMBERS, 0},
    {"work", PC_NUMBERS, 1}, {"waiting", PC_NUMBERS, 1}, {"%", PC_NUMBERS, 0},
};

/* `times` is NULL, here and below, for a rank without data. */
static void add_cells(const pc_render_context *context, pc_table *table, const pc_rank *row,
                      const pc_rank_times *times) {
    const pc_dictionary *dictionary = &context->profile->dictionary;
    const pc_value *span = pc_rank_fact(row, dictionary, PC_NOTE_DURATION);
    pc_table_printf(table, PC_PLAIN, "%" PRIu32, row->number);
    int finality = row->state == PC_RANK_READ ? pc_rank_finality(row, dictionary) : -1;
    pc_table_add_text(table, row->state == PC_RANK_READ ? PC_PLAIN : PC_RED,
                      finality < 0 ? pc_rank_state_name(row->state)
                      : finality   ? "final"
                                   : "not final");
    pc_table_add(table, PC_PLAIN, pc_dictionary_text(dictionary, row->host));
    pc_table_add(table, PC_PLAIN, pc_dictionary_text(dictionary, row->job));
    pc_table_add_text(table, PC_PLAIN,
                      span ? pc_figure_of(dictionary, PC_TIME, (double)*span).text : "");
    pc_table_add_text(table, PC_PLAIN,
                      times ? pc_render_context_figure(context, (double)times->total).text : "");
    if (times && !times->may_wait_more && pc_metric_is_clock(dictionary, context->metric)) {
        pc_figure_cell(context, table, (double)(times->total - times->waiting));
        pc_render_context_share_cells(context, table, times->waiting, times->total);
    } else {
        pc_table_skip(table, 3);
    }
}

void pc_put_rank_times(pc_render_context *context, const pc_rank_times *times) {
    pc_put_value(context, "total", times->total);
    if (times->may_wait_more) {
        pc_put_nulls(context, "waiting,waiting_share");
        return;
    }
    pc_put_value(context, "waiting", times->waiting);
    pc_put_double(context, "waiting_share",
                  times->total ? (double)times->waiting / (double)times->total : 0);
}

static void add_fields(pc_render_context *context, const pc_rank *row, const pc_rank_times *times) {
    const pc_dictionary *dictionary = context->dictionary;
    pc_row_begin(context);
    pc_put_rank(context, row);
    pc_put_name(context, "job", pc_dictionary_text(dictionary, row->job));
    pc_put_integer(context, "files", row->files);
    pc_put_scaled(context, "duration", pc_rank_fact(row, dictionary, PC_NOTE_DURATION), PC_SECOND);
    if (times)
        pc_put_rank_times(context, times);
    else
        pc_put_nulls(context, "total,waiting,waiting_share");
    int finality = times ? pc_rank_finality(row, dictionary) : -1;
    if (finality < 0)
        pc_put_nulls(context, "final");
    else
        pc_put_bool(context, "final", finality);
    if (pc_has_device_time(context->profile))
        pc_put_device_time(context, row);
    pc_row_end(context);
}

static void write_rows(pc_render_context *context, const pc_rank_matrix *matrix) {
    const pc_render_options *view = context->view;
    size_t all = context->profile->rows.len;
    size_t count = pc_render_row_limit(view, all, all);
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_render_begin(context, false);
    bool has_devices = pc_has_device_time(context->profile);
    pc_rows_begin(context, "rows", has_devices ? COLUMNS PC_DEVICE_COLUMNS : COLUMNS);
    const pc_rank_times *next = matrix->ranks;
    for (size_t i = 0; i < count; i++) {
        const pc_rank *row = &context->profile->rows.items[i];
        const pc_rank_times *times =
            pc_population_has(context->profile, matrix->population, row) ? next++ : NULL;
        if (view->form == PC_AS_TEXT)
            add_cells(context, &table, row, times);
        else
            add_fields(context, row, times);
    }
    pc_rows_end(context);
    pc_table_finish(&table, view, context->out);
    pc_render_context_rest(context, count, all, "rank");
    if (view->form == PC_AS_TEXT && has_devices)
        pc_write_device_time(context, count);
    if (view->form == PC_AS_TEXT && matrix->approximate)
        pc_render_paragraph(context, PC_DIM, PC_APPROXIMATE_NOTE);
    if (view->form == PC_AS_JSON)
        pc_put_bool(context, "approximate", matrix->approximate);
    pc_render_end(context);
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const pc_profile *profile = context->profile;
    size_t fewest = profile->values.traits & PC_UNATTRIBUTED ? 1 : 0;
    pc_rank_matrix matrix = {0};
    bool ok =
        pc_rank_matrix_require(profile, fewest, "ranks", err) &&
        pc_rank_matrix_init(&matrix, profile, context->view->metric, &call->request->waits, err) &&
        pc_render_context_init(context, profile, matrix.metric, err);
    if (ok)
        write_rows(context, &matrix);
    pc_rank_matrix_free(&matrix);
    return ok;
}

const pc_report pc_ranks_report = {
    .name = "ranks",
    .summary = "each rank's state, total and waiting",
    .description =
        "Lists each rank with its state (read, cut, empty or unreadable), its host, its\n"
        "total and how much of that it waited.\n"
        "\n"
        "Example:\n"
        "  profconcat ranks --csv 'prof.%h.%d'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_WAITS,
    .needs = {PC_KEEP_RANK_MATRIX},
    .render = render,
};
