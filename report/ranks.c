#include "report/ranks.h"

#include "merge/annotations.h"
#include "merge/lookup.h"
#include "report/device_time.h"
#include "report/imbalance.h"
#include "report/imbalance_summary.h"
#include "report/registry.h"
#include "report/render/fields.h"

#include <inttypes.h>

#define COLUMNS PC_RANK_COLUMNS ",job,files,duration,total,waiting,waiting_share,final"
#define SPLIT_COLUMNS "run,work,blocked,ready"

static const pc_heading headings[] = {
    {"rank", PC_NUMBERS, 0},    {"state", PC_WORDS, 0},     {"host", PC_NAMES, 0},
    {"job", PC_NAMES, 3},       {"span", PC_NUMBERS, 2},    {"total", PC_NUMBERS, 0},
    {"work", PC_NUMBERS, 1},    {"blocked", PC_NUMBERS, 1}, {"no core", PC_NUMBERS, 2},
    {"waiting", PC_NUMBERS, 1}, {"%", PC_NUMBERS, 0},
};

static void add_clock_cell(const pc_render_context *context, pc_table *table, uint32_t clock,
                           pc_value value) {
    if (clock == PC_NONE)
        pc_table_skip(table, 1);
    else
        pc_figure_cell(context, table, (double)value);
}

/* `times` is NULL, here and below, for a rank without data. */
static void add_cells(const pc_render_context *context, pc_table *table, const pc_rank *row,
                      const pc_rank_times *times, const pc_clocks *clocks) {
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
    if (!times || times->may_wait_more || !pc_metric_is_clock(dictionary, context->metric)) {
        pc_table_skip(table, 5);
        return;
    }
    pc_figure_cell(context, table, (double)times->work);
    add_clock_cell(context, table, clocks->blocked, times->blocked);
    add_clock_cell(context, table, clocks->ready, times->ready);
    pc_render_context_share_cells(context, table, times->waiting, times->run);
}

void pc_put_rank_waiting(pc_render_context *context, const pc_rank_times *times) {
    if (times->may_wait_more) {
        pc_put_nulls(context, "waiting,waiting_share");
        return;
    }
    pc_put_value(context, "waiting", times->waiting);
    pc_put_double(context, "waiting_share",
                  times->run ? (double)times->waiting / (double)times->run : 0);
}

static void put_split(pc_render_context *context, const pc_rank_times *times,
                      const pc_clocks *clocks) {
    if (!times || times->may_wait_more) {
        pc_put_nulls(context, SPLIT_COLUMNS);
        return;
    }
    pc_put_value(context, "run", times->run);
    pc_put_value(context, "work", times->work);
    pc_put_scaled(context, "blocked", clocks->blocked == PC_NONE ? NULL : &times->blocked,
                  PC_SECOND);
    pc_put_scaled(context, "ready", clocks->ready == PC_NONE ? NULL : &times->ready, PC_SECOND);
}

static void add_fields(pc_render_context *context, const pc_rank *row, const pc_rank_times *times,
                       const pc_clocks *clocks) {
    const pc_dictionary *dictionary = context->dictionary;
    pc_row_begin(context);
    pc_put_rank(context, row);
    pc_put_name(context, "job", pc_dictionary_text(dictionary, row->job));
    pc_put_integer(context, "files", row->files);
    pc_put_scaled(context, "duration", pc_rank_fact(row, dictionary, PC_NOTE_DURATION), PC_SECOND);
    if (times) {
        pc_put_value(context, "total", times->total);
        pc_put_rank_waiting(context, times);
    } else {
        pc_put_nulls(context, "total,waiting,waiting_share");
    }
    int finality = times ? pc_rank_finality(row, dictionary) : -1;
    if (finality < 0)
        pc_put_nulls(context, "final");
    else
        pc_put_bool(context, "final", finality);
    put_split(context, times, clocks);
    if (pc_has_device_time(context->profile))
        pc_put_device_time(context, row);
    pc_row_end(context);
}

static void write_rows(pc_render_context *context, const pc_imbalance *im) {
    const pc_rank_matrix *matrix = &im->matrix;
    const pc_render_options *view = context->view;
    size_t all = context->profile->rows.len;
    size_t count = pc_render_row_limit(view, all, all);
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    pc_render_begin(context, false);
    bool has_devices = pc_has_device_time(context->profile);
    pc_rows_begin(context, "rows",
                  has_devices ? COLUMNS "," SPLIT_COLUMNS PC_DEVICE_COLUMNS
                              : COLUMNS "," SPLIT_COLUMNS);
    const pc_rank_times *next = matrix->ranks;
    for (size_t i = 0; i < count; i++) {
        const pc_rank *row = &context->profile->rows.items[i];
        const pc_rank_times *times =
            pc_population_has(context->profile, matrix->population, row) ? next++ : NULL;
        if (view->form == PC_AS_TEXT)
            add_cells(context, &table, row, times, &matrix->times.clocks);
        else
            add_fields(context, row, times, &matrix->times.clocks);
    }
    pc_rows_end(context);
    pc_table_finish(&table, view, context->out);
    pc_render_context_rest(context, count, all, "rank");
    if (view->form == PC_AS_TEXT && matrix->population.count > 1 &&
        pc_imbalance_waiting_share(im) > 0)
        pc_render_paragraph(context, PC_PLAIN, "Ranks wait for %s of their time.",
                            pc_figure_percent(im->mean.waiting, im->mean.elapsed).text);
    if (view->form == PC_AS_TEXT && has_devices)
        pc_write_device_time(context, count);
    if (view->form == PC_AS_TEXT && matrix->approximate)
        pc_render_paragraph(context, PC_DIM, PC_APPROXIMATE_NOTE);
    if (view->form == PC_AS_JSON) {
        pc_put_bool(context, "approximate", matrix->approximate);
        pc_put_shares(context, im);
    }
    pc_render_end(context);
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const pc_profile *profile = context->profile;
    size_t fewest = profile->values.traits & PC_UNATTRIBUTED ? 1 : 0;
    pc_profile joined = {0};
    pc_imbalance im = {0};
    /* Blocked time is judged by function, and must be so as in `imbalance`. */
    if (pc_profile_find_metric(profile, "blocked:seconds") != PC_NONE)
        profile = pc_imbalance_subject(profile, &joined, err);
    bool ok =
        profile && pc_rank_matrix_require(profile, fewest, "ranks", err) &&
        pc_imbalance_measure(&im, profile, context->view->metric, &call->request->waits, err) &&
        pc_render_context_init(context, profile, im.matrix.metric, err);
    if (ok)
        write_rows(context, &im);
    pc_imbalance_free(&im);
    pc_profile_free(&joined);
    return ok;
}

const pc_report pc_ranks_report = {
    .name = "ranks",
    .summary = "each rank's state, total and waiting",
    .description =
        "Lists each rank with the state of its dump, its host, its total, and how long it\n"
        "worked and waited.\n"
        "\n"
        "Example:\n"
        "  profconcat ranks --csv 'prof.%h.%d'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_WINDOW | PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_WAITS,
    .needs = {PC_KEEP_RANK_MATRIX, .selects_values = true},
    .render = render,
};
