#include "report/ranks.h"

#include "merge/notes.h"
#include "merge/totals.h"
#include "report/verdict.h"

#include <inttypes.h>

static const pc_heading headings[] = {
    {"rank", PC_NUMBERS, 0}, {"state", PC_WORDS, 0},     {"host", PC_NAMES, 0},
    {"job", PC_NAMES, 3},    {"span", PC_NUMBERS, 2},    {"total", PC_NUMBERS, 0},
    {"work", PC_NUMBERS, 1}, {"waiting", PC_NUMBERS, 1}, {"%", PC_NUMBERS, 0},
};

/* `balance` is NULL, here and below, for a rank without data. */
static void add_cells(const pc_sheet *sheet, pc_table *table, const pc_rank *row,
                      const pc_balance *balance) {
    const pc_shape *shape = &sheet->profile->shape;
    const pc_value *span = pc_rank_fact(row, shape, PC_NOTE_DURATION);
    pc_table_printf(table, PC_PLAIN, "%" PRIu32, row->number);
    int finality = row->state == PC_RANK_READ ? pc_rank_finality(row, shape) : -1;
    pc_table_add_text(table, row->state == PC_RANK_READ ? PC_PLAIN : PC_RED,
                      finality < 0 ? pc_rank_state_name(row->state)
                      : finality   ? "final"
                                   : "not final");
    pc_table_add(table, PC_PLAIN, pc_shape_text(shape, row->host));
    pc_table_add(table, PC_PLAIN, pc_shape_text(shape, row->job));
    pc_table_add_text(table, PC_PLAIN,
                      span ? pc_figure_of(shape, PC_TIME, (double)*span).text : "");
    pc_table_add_text(table, PC_PLAIN,
                      balance ? pc_sheet_figure(sheet, (double)balance->total).text : "");
    if (balance && pc_metric_is_clock(shape, sheet->metric)) {
        pc_table_add_text(table, PC_PLAIN,
                          pc_sheet_figure(sheet, (double)(balance->total - balance->waiting)).text);
        pc_sheet_share_cells(sheet, table, balance->waiting, balance->total);
    } else {
        for (int cell = 0; cell < 3; cell++)
            pc_table_add_text(table, PC_PLAIN, "");
    }
}

static void add_fields(const pc_sheet *sheet, pc_records *records, const pc_rank *row,
                       const pc_balance *balance) {
    const pc_shape *shape = &sheet->profile->shape;
    const pc_value *span = pc_rank_fact(row, shape, PC_NOTE_DURATION);
    pc_record_integer(records, row->number);
    pc_record_text(records, pc_bytes_of(pc_rank_state_name(row->state)));
    pc_record_name(records, pc_shape_text(shape, row->host));
    pc_record_name(records, pc_shape_text(shape, row->job));
    pc_record_integer(records, row->files);
    if (span)
        pc_record_value(records, *span, PC_SECOND);
    else
        pc_record_nulls(records, 1);
    if (!balance) {
        pc_record_nulls(records, 4);
        return;
    }
    pc_record_value(records, balance->total, sheet->scale);
    pc_record_value(records, balance->waiting, sheet->scale);
    pc_record_double(records,
                     balance->total ? (double)balance->waiting / (double)balance->total : 0);
    int finality = pc_rank_finality(row, shape);
    if (finality < 0)
        pc_record_nulls(records, 1);
    else
        pc_record_bool(records, finality);
}

static void write_rows(const pc_sheet *sheet, const pc_ledger *ledger) {
    const pc_view *view = sheet->view;
    size_t all = sheet->profile->rows.len;
    size_t count = pc_view_rows(view, all, all);
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_records records = {0};
    pc_sheet_begin(sheet, "rows", false);
    if (view->form != PC_AS_TEXT)
        records = pc_records_begin(
            sheet->out, view->form,
            "rank,state,host,job,files,duration,total,waiting,waiting_share,final");
    const pc_balance *next = ledger->ranks;
    for (size_t i = 0; i < count; i++) {
        const pc_rank *row = &sheet->profile->rows.items[i];
        const pc_balance *balance = pc_rank_has_data(row) ? next++ : NULL;
        if (view->form == PC_AS_TEXT)
            add_cells(sheet, &table, row, balance);
        else
            add_fields(sheet, &records, row, balance);
    }
    if (view->form != PC_AS_TEXT)
        pc_records_end(&records);
    pc_table_finish(&table, view, sheet->out);
    pc_sheet_rest(sheet, count, all, "rank");
    if (view->form == PC_AS_TEXT && ledger->approximate)
        pc_view_paragraph(sheet->out, view, PC_DIM, PC_APPROXIMATE_NOTE);
    if (view->form == PC_AS_JSON)
        pc_buffer_printf(sheet->out, ", \"approximate\": %s",
                         ledger->approximate ? "true" : "false");
    pc_sheet_end(sheet);
}

bool pc_report_ranks(const pc_profile *profile, const pc_view *view, const pc_wait_rules *waits,
                     pc_buffer *out, pc_error *err) {
    size_t fewest = profile->values.traits & PC_UNATTRIBUTED ? 1 : 0;
    pc_ledger ledger = {0};
    pc_sheet sheet = {0};
    bool ok = pc_ledger_require(profile, fewest, "ranks", err) &&
              pc_ledger_init(&ledger, profile, view->metric, waits, err) &&
              pc_sheet_init(&sheet, profile, ledger.metric, view, out, err);
    if (ok)
        write_rows(&sheet, &ledger);
    pc_sheet_free(&sheet);
    pc_ledger_free(&ledger);
    return ok;
}
