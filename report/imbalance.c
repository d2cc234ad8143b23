#include "report/imbalance.h"

#include "base/text.h"
#include "merge/lookup.h"
#include "report/imbalance_summary.h"
#include "report/registry.h"
#include "report/render/fields.h"

#include <errno.h>
#include <math.h>

enum { WORK_SHOWN = 10, WAITING_SHOWN = 5, BARS = 16, GROUP_WIDTH = 7 };

/* A bar for each run of neighbouring ranks, as high as the highest of them. */
static void add_bars(const pc_render_options *view, const pc_distribution *d, size_t count,
                     pc_buffer *out) {
    size_t bars = PC_MIN(count, BARS);
    for (size_t bar = 0; bar < bars; bar++) {
        double highest = 0;
        for (size_t i = bar * count / bars; i < (bar + 1) * count / bars; i++)
            highest = PC_MAX(highest, d->values[i]);
        pc_render_bar(out, view,
                      highest > 0 ? (size_t)(highest / d->max * (PC_BAR_LEVELS - 1) + 0.5) : 0);
    }
}

/* The caller frees them. If memory runs out, `out` fails. */
static pc_rankset high_ranks(const pc_imbalance *im, const pc_distribution *d, pc_buffer *out) {
    pc_rankset ranks = {0};
    if (!pc_imbalance_high_ranks(im, d, &ranks, &(uint32_t){0}))
        out->failure = ENOMEM;
    return ranks;
}

static void add_pattern(const pc_imbalance *im, const pc_distribution *d, pc_buffer *out) {
    pc_buffer_add_text(out, pc_pattern_name(d->pattern));
    if (d->pattern == PC_EVEN)
        return;
    pc_buffer_add_text(out, d->pattern == PC_WIDE ? ", max " : " ");
    size_t start = out->len;
    pc_buffer_add_byte(out, '#');
    pc_rankset ranks = high_ranks(im, d, out);
    pc_rankset_format(&ranks, out);
    pc_rankset_free(&ranks);
    if (d->pattern == PC_GROUP && out->len - start > GROUP_WIDTH) {
        out->len = start;
        pc_buffer_printf(out, "of %zu", d->high_count);
    }
}

static void add_cells(const pc_imbalance *im, const pc_render_context *context, pc_table *table,
                      const pc_distribution *d, double mean, pc_tint tint) {
    pc_table_add_text(table, tint,
                      pc_render_context_figure(context, PC_MAX(d->max - mean, 0)).text);
    pc_figure_cell(context, table, mean);
    pc_figure_cell(context, table, d->max);
    add_bars(context->view, d, im->matrix.population.count, &table->scratch);
    pc_table_add_scratch(table, tint);
    add_pattern(im, d, &table->scratch);
    pc_table_add_scratch(table, tint);
}

static void write_table(const pc_imbalance *im, const pc_render_context *context, bool waits) {
    const pc_excess_list *list = waits ? &im->waiting : &im->work;
    const pc_distribution *all = waits ? &im->all_waiting : &im->all_work;
    const pc_heading headings[] = {{"excess", PC_NUMBERS, 0}, {"mean", PC_NUMBERS, 3},
                                   {"max", PC_NUMBERS, 2},    {"by rank", PC_WORDS, 1},
                                   {"spread", PC_WORDS, 0},   {"function", PC_NAMES, 0},
                                   {"file", PC_PATHS, 4}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    size_t count =
        pc_render_row_limit(context->view, list->len, waits ? WAITING_SHOWN : WORK_SHOWN);
    for (size_t i = 0; i < count; i++) {
        const pc_excess *row = &list->items[i];
        if (!row->bucket->has_spread || (!row->bucket->stat.self && !context->view->limit))
            continue;
        add_cells(im, context, &table, &row->distribution,
                  row->excess ? row->bucket->spread.mean : row->distribution.max,
                  row->is_finding ? PC_RED : PC_PLAIN);
        pc_label_cells(&table, &context->labels, row->bucket->frame, PC_CYAN);
    }
    add_cells(im, context, &table, all, all->mean, !waits && im->is_diffuse ? PC_RED : PC_PLAIN);
    pc_table_add_text(&table, PC_DIM, "(all together)");
    pc_table_add_text(&table, PC_PLAIN, "");
    pc_table_finish(&table, context->view, context->out);
}

static void write_text(const pc_imbalance *im, pc_render_context *context) {
    pc_buffer *out = context->out;
    pc_imbalance_summary_write(im, context, &context->scratch);
    pc_render_context_flush(context, PC_BOLD);
    for (pc_caveat caveat = 0; caveat < PC_CAVEATS; caveat++) {
        pc_caveat_write(im, context, caveat, &context->scratch);
        pc_buffer_add_text(out, context->scratch.len ? "\n" : "");
        pc_render_context_flush(context, PC_YELLOW);
    }
    pc_buffer_add_byte(out, '\n');
    pc_render_begin(context, false);
    pc_render_paragraph(
        context, PC_PLAIN, "%s, by excess (max - mean over ranks):",
        pc_metric_is_clock(&context->profile->dictionary, context->metric) ? "Work" : "Functions");
    write_table(im, context, false);
    if (!im->waiting.len)
        return;
    pc_buffer_add_byte(out, '\n');
    pc_render_paragraph(context, PC_PLAIN,
                        "Waiting%s:", im->delay ? "" : " (the effect, not the cause)");
    write_table(im, context, true);
}

static void write_rows(pc_render_context *context, const pc_excess_list *list) {
    for (size_t i = 0; i < pc_render_row_limit(context->view, list->len, 0); i++) {
        const pc_bucket *bucket = list->items[i].bucket;
        pc_row_begin(context);
        pc_put_function(context, (pc_function){bucket->frame, &bucket->stat});
        pc_put_spread(context, bucket->has_spread ? &bucket->spread : NULL);
        pc_put_double(context, "excess",
                      bucket->has_spread ? list->items[i].excess / (double)context->scale : NAN);
        if (context->view->form == PC_AS_CSV)
            pc_put_text(context, "kind", pc_bytes_of(bucket->waits ? "waiting" : "work"));
        pc_row_end(context);
    }
}

static void write_csv(const pc_imbalance *im, pc_render_context *context) {
    pc_rows_begin(context, NULL, PC_FUNCTION_COLUMNS "," PC_SPREAD_COLUMNS ",excess,kind");
    write_rows(context, &im->work);
    write_rows(context, &im->waiting);
    pc_rows_end(context);
}

void pc_put_verdict(pc_render_context *context, const pc_imbalance *im) {
    pc_imbalance_summary_write(im, context, &context->scratch);
    pc_json_put_buffer(&context->json, "verdict", &context->scratch);
    pc_put_bool(context, "balanced", pc_imbalance_is_balanced(im));
    pc_json_begin_array(&context->json, "caveats");
    for (pc_caveat caveat = 0; caveat < PC_CAVEATS; caveat++) {
        pc_caveat_write(im, context, caveat, &context->scratch);
        if (context->scratch.len)
            pc_json_put_buffer(&context->json, NULL, &context->scratch);
    }
    pc_json_end_array(&context->json);
    pc_put_bool(context, "approximate", im->matrix.approximate);
    pc_put_ranks(context, "unequal_spans", &im->odd_spans);
}

const pc_excess *pc_next_finding(const pc_imbalance *im, size_t *place) {
    while (*place <= im->work.len) {
        const pc_excess *row = *place ? &im->work.items[*place - 1] : im->delay;
        ++*place;
        if (row && row->is_finding)
            return row;
    }
    return NULL;
}

void pc_put_finding(pc_render_context *context, const pc_imbalance *im, const pc_excess *row) {
    const pc_distribution *d = row ? &row->distribution : &im->all_work;
    if (row)
        pc_put_frame(context, row->bucket->frame);
    else
        pc_put_nulls(context, PC_FRAME_COLUMNS);
    pc_put_double(context, "excess",
                  (row ? row->excess : d->max - d->mean) / (double)context->scale);
    pc_put_text(context, "pattern", pc_bytes_of(pc_pattern_name(d->pattern)));
    pc_rankset ranks = high_ranks(im, d, context->out);
    pc_put_ranks(context, "ranks", &ranks);
    pc_rankset_free(&ranks);
}

static void write_finding(const pc_imbalance *im, pc_render_context *context,
                          const pc_excess *row) {
    pc_row_begin(context);
    pc_put_finding(context, im, row);
    pc_row_end(context);
}

static void write_json(const pc_imbalance *im, pc_render_context *context) {
    pc_render_begin(context, false);
    pc_put_verdict(context, im);
    pc_rows_begin(context, "findings", NULL);
    size_t place = 0;
    for (const pc_excess *row; (row = pc_next_finding(im, &place));)
        write_finding(im, context, row);
    if (im->is_diffuse)
        write_finding(im, context, NULL);
    pc_rows_end(context);
    for (int waits = 0; waits < 2; waits++) {
        pc_rows_begin(context, waits ? "waiting" : "functions", NULL);
        write_rows(context, waits ? &im->waiting : &im->work);
        pc_rows_end(context);
    }
    pc_render_end(context);
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const pc_render_options *view = context->view;
    size_t detailed =
        view->form == PC_AS_TEXT ? pc_render_row_limit(view, SIZE_MAX, WORK_SHOWN) : 0;
    pc_profile joined = {0};
    pc_imbalance im = {0};
    const pc_profile *profile = pc_imbalance_subject(context->profile, &joined, err);
    bool ok = profile &&
              pc_imbalance_find(&im, profile, view->metric, &call->request->waits, detailed, err);
    if (ok) {
        pc_render_context_set(context, profile, im.matrix.metric);
        ok = view->form == PC_AS_CSV || pc_render_context_label(context, err);
    }
    if (ok && view->form == PC_AS_CSV)
        write_csv(&im, context);
    else if (ok)
        (view->form == PC_AS_JSON ? write_json : write_text)(&im, context);
    pc_imbalance_free(&im);
    pc_profile_free(&joined);
    return ok;
}

const pc_report pc_imbalance_report = {
    .name = "imbalance",
    .summary = "which rank is slow, and where",
    .description =
        "Tells work from waiting, and lists the work by its excess: the largest self value\n"
        "of any rank less the mean, which is the most that balancing it could win.\n"
        "\n"
        "Examples:\n"
        "  profconcat imbalance 'prof.%d'\n"
        "  profconcat imbalance --wait '^halo_exchange$' job.pcprof\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_WAITS,
    .needs = {PC_KEEP_RANK_MATRIX},
    .render = render,
};
