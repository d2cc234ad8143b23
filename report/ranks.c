#include "report/ranks.h"

#include "merge/annotations.h"
#include "merge/lookup.h"
#include "report/imbalance_summary.h"

#include <inttypes.h>

static const pc_heading headings[] = {
    {"rank", PC_NUMBERS, 0}, {"state", PC_WORDS, 0},     {"host", PC_NAMES, 0},
    {"job", PC_NAMES, 3},    {"span", PC_NUMBERS, 2},    {"total", PC_NUMBERS, 0},
    {"work", PC_NUMBERS, 1}, {"waiting", PC_NUMBERS, 1}, {"%", PC_NUMBERS, 0},
};

/* `balance` is NULL, here and below, for a rank without data. */
static void add_cells(const pc_render_context *context, pc_table *table, const pc_rank *row,
                      const pc_rank_times *balance) {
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
                      balance ? pc_render_context_figure(context, (double)balance->total).text
                              : "");
    if (balance && pc_metric_is_clock(dictionary, context->metric)) {
        pc_table_add_text(
            table, PC_PLAIN,
            pc_render_context_figure(context, (double)(balance->total - balance->waiting)).text);
        pc_render_context_share_cells(context, table, balance->waiting, balance->total);
    } else {
        for (int cell = 0; cell < 3; cell++)
            pc_table_add_text(table, PC_PLAIN, "");
    }
}

static void add_fields(const pc_render_context *context, pc_records *records, const pc_rank *row,
                       const pc_rank_times *balance) {
    const pc_dictionary *dictionary = &context->profile->dictionary;
    const pc_value *span = pc_rank_fact(row, dictionary, PC_NOTE_DURATION);
    pc_record_integer(records, row->number);
    pc_record_text(records, pc_bytes_of(pc_rank_state_name(row->state)));
    pc_record_name(records, pc_dictionary_text(dictionary, row->host));
    pc_record_name(records, pc_dictionary_text(dictionary, row->job));
    pc_record_integer(records, row->files);
    if (span)
        pc_record_value(records, *span, PC_SECOND);
    else
        pc_record_nulls(records, 1);
    if (!balance) {
        pc_record_nulls(records, 4);
        return;
    }
    pc_record_value(records, balance->total, context->scale);
    pc_record_value(records, balance->waiting, context->scale);
    pc_record_double(records,
                     balance->total ? (double)balance->waiting / (double)balance->total : 0);
    int finality = pc_rank_finality(row, dictionary);
    if (finality < 0)
        pc_record_nulls(records, 1);
    else
        pc_record_bool(records, finality);
}

static void write_rows(const pc_render_context *context, const pc_rank_matrix *matrix) {
    const pc_render_options *view = context->view;
    size_t all = context->profile->rows.len;
    size_t count = pc_render_row_limit(view, all, all);
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_records records = {0};
    pc_render_context_begin(context, "rows", false);
    if (view->form != PC_AS_TEXT)
        records = pc_records_begin(
            context->out, view->form,
            "rank,state,host,job,files,duration,total,waiting,waiting_share,final");
    const pc_rank_times *next = matrix->ranks;
    for (size_t i = 0; i < count; i++) {
        const pc_rank *row = &context->profile->rows.items[i];
        const pc_rank_times *balance =
            pc_population_has(context->profile, matrix->population, row) ? next++ : NULL;
        if (view->form == PC_AS_TEXT)
            add_cells(context, &table, row, balance);
        else
            add_fields(context, &records, row, balance);
    }
    if (view->form != PC_AS_TEXT)
        pc_records_end(&records);
    pc_table_finish(&table, view, context->out);
    pc_render_context_rest(context, count, all, "rank");
    if (view->form == PC_AS_TEXT && matrix->approximate)
        pc_render_paragraph(context->out, view, PC_DIM, PC_APPROXIMATE_NOTE);
    if (view->form == PC_AS_JSON)
        pc_buffer_printf(context->out, ", \"approximate\": %s",
                         matrix->approximate ? "true" : "false");
    pc_render_context_end(context);
}

bool pc_report_ranks(const pc_profile *profile, const pc_render_options *view,
                     const pc_wait_rules *waits, pc_buffer *out, pc_error *err) {
    size_t fewest = profile->values.traits & PC_UNATTRIBUTED ? 1 : 0;
    pc_rank_matrix matrix = {0};
    pc_render_context context = {0};
    bool ok = pc_rank_matrix_require(profile, fewest, "ranks", err) &&
              pc_rank_matrix_init(&matrix, profile, view->metric, waits, err) &&
              pc_render_context_init(&context, profile, matrix.metric, view, out, err);
    if (ok)
        write_rows(&context, &matrix);
    pc_render_context_free(&context);
    pc_rank_matrix_free(&matrix);
    return ok;
}
