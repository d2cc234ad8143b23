#include "report/imbalance.h"

#include "base/text.h"
#include "merge/lookup.h"
#include "report/imbalance_summary.h"

#include <errno.h>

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

static void add_high_ranks(const pc_imbalance *im, const pc_distribution *d, pc_buffer *out) {
    pc_rankset ranks = {0};
    if (!pc_imbalance_high_ranks(im, d, &ranks, &(uint32_t){0}))
        out->failure = ENOMEM;
    pc_rankset_format(&ranks, out);
    pc_rankset_free(&ranks);
}

static void add_pattern(const pc_imbalance *im, const pc_distribution *d, pc_buffer *out) {
    pc_buffer_add_text(out, pc_pattern_name(d->pattern));
    if (d->pattern == PC_EVEN)
        return;
    pc_buffer_add_text(out, d->pattern == PC_WIDE ? ", max " : " ");
    size_t start = out->len;
    pc_buffer_add_byte(out, '#');
    add_high_ranks(im, d, out);
    if (d->pattern == PC_GROUP && out->len - start > GROUP_WIDTH) {
        out->len = start;
        pc_buffer_printf(out, "of %zu", d->high_count);
    }
}

static void add_cells(const pc_imbalance *im, const pc_render_context *context, pc_table *table,
                      const pc_distribution *d, double mean, pc_tint tint) {
    pc_table_add_text(table, tint,
                      pc_render_context_figure(context, PC_MAX(d->max - mean, 0)).text);
    pc_table_add_text(table, PC_PLAIN, pc_render_context_figure(context, mean).text);
    pc_table_add_text(table, PC_PLAIN, pc_render_context_figure(context, d->max).text);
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

static void write_text(const pc_imbalance *im, const pc_render_context *context,
                       pc_buffer *sentence) {
    pc_buffer *out = context->out;
    pc_imbalance_summary_write(im, context, sentence);
    pc_render_paragraph(out, context->view, PC_BOLD, "%s", pc_buffer_text(sentence));
    for (pc_caveat caveat = 0; caveat < PC_CAVEATS; caveat++) {
        sentence->len = 0;
        pc_caveat_write(im, context, caveat, sentence);
        pc_buffer_add_text(out, sentence->len ? "\n" : "");
        pc_render_paragraph(out, context->view, PC_YELLOW, "%s", pc_buffer_text(sentence));
    }
    pc_buffer_add_byte(out, '\n');
    pc_render_context_begin(context, "functions", false);
    pc_render_paragraph(
        out, context->view, PC_PLAIN, "%s, by excess (max - mean over ranks):",
        pc_metric_is_clock(&context->profile->dictionary, context->metric) ? "Work" : "Functions");
    write_table(im, context, false);
    if (!im->waiting.len)
        return;
    pc_buffer_add_byte(out, '\n');
    pc_render_paragraph(out, context->view, PC_PLAIN,
                        "Waiting%s:", im->delay ? "" : " (the effect, not the cause)");
    write_table(im, context, true);
}

static void write_rows(const pc_render_context *context, pc_records *records,
                       const pc_excess_list *list) {
    for (size_t i = 0; i < pc_render_row_limit(context->view, list->len, 0); i++) {
        const pc_bucket *bucket = list->items[i].bucket;
        pc_render_context_function_fields(context, records,
                                          (pc_function){bucket->frame, &bucket->stat});
        pc_render_context_spread_fields(context, records,
                                        bucket->has_spread ? &bucket->spread : NULL);
        if (bucket->has_spread)
            pc_record_double(records, list->items[i].excess / (double)context->scale);
        else
            pc_record_nulls(records, 1);
        if (records->csv)
            pc_record_text(records, pc_bytes_of(bucket->waits ? "waiting" : "work"));
    }
}

#define ROW_KEYS PC_FUNCTION_KEYS "," PC_SPREAD_KEYS ",excess"

static void write_csv(const pc_imbalance *im, const pc_render_context *context) {
    pc_records records = pc_records_begin(context->out, PC_AS_CSV, ROW_KEYS ",kind");
    write_rows(context, &records, &im->work);
    write_rows(context, &records, &im->waiting);
    pc_records_end(&records);
}

/* `row` is NULL for the finding that the ranks' work as a whole is uneven. */
static void write_finding(const pc_imbalance *im, const pc_render_context *context,
                          pc_records *records, const pc_excess *row) {
    const pc_distribution *d = row ? &row->distribution : &im->all_work;
    if (row)
        pc_record_frame(records, &context->profile->dictionary, row->bucket->frame);
    else
        pc_record_nulls(records, 3);
    pc_record_double(records, (row ? row->excess : d->max - d->mean) / (double)context->scale);
    pc_record_text(records, pc_bytes_of(pc_pattern_name(d->pattern)));
    pc_record_key(records);
    pc_buffer_add_byte(context->out, '"');
    add_high_ranks(im, d, context->out);
    pc_buffer_add_byte(context->out, '"');
}

static void write_judgement(const pc_imbalance *im, const pc_render_context *context,
                            pc_buffer *sentence) {
    pc_buffer *out = context->out;
    pc_imbalance_summary_write(im, context, sentence);
    pc_text_add_json(out, pc_buffer_bytes(sentence));
    pc_buffer_printf(out, ", \"balanced\": %s, \"approximate\": %s, \"unequal_spans\": \"",
                     pc_imbalance_is_balanced(im) ? "true" : "false",
                     im->matrix.approximate ? "true" : "false");
    pc_rankset_format(&im->odd_spans, out);
    pc_buffer_add_text(out, "\", \"findings\": ");
    pc_records records = pc_records_begin(out, PC_AS_JSON, "file,line,name,excess,pattern,ranks");

    if (im->delay && im->delay->is_finding)
        write_finding(im, context, &records, im->delay);
    for (size_t i = 0; i < im->work.len; i++)
        if (im->work.items[i].is_finding)
            write_finding(im, context, &records, &im->work.items[i]);
    if (im->is_diffuse)
        write_finding(im, context, &records, NULL);
    pc_records_end(&records);
}

static void write_json(const pc_imbalance *im, const pc_render_context *context,
                       pc_buffer *sentence) {
    pc_render_context_begin(context, "verdict", false);
    write_judgement(im, context, sentence);
    for (int waits = 0; waits < 2; waits++) {
        pc_buffer_printf(context->out, ", \"%s\": ", waits ? "waiting" : "functions");
        pc_records records = pc_records_begin(context->out, PC_AS_JSON, ROW_KEYS);
        write_rows(context, &records, waits ? &im->waiting : &im->work);
        pc_records_end(&records);
    }
    pc_render_context_end(context);
}

static bool write_report(const pc_profile *profile, const pc_render_options *view,
                         const pc_wait_rules *waits, pc_buffer *out, pc_error *err) {
    size_t detailed =
        view->form == PC_AS_TEXT ? pc_render_row_limit(view, SIZE_MAX, WORK_SHOWN) : 0;
    pc_imbalance im;
    pc_render_context context = {0};
    pc_buffer sentence = {0};
    bool ok =
        pc_imbalance_find(&im, profile, view->metric, waits, detailed, err) &&
        pc_render_context_init(&context, profile, im.matrix.metric, view, out, err) &&
        (view->form != PC_AS_JSON || pc_labels_init(&context.labels, &profile->dictionary, err));
    if (ok && view->form == PC_AS_CSV)
        write_csv(&im, &context);
    else if (ok)
        (view->form == PC_AS_JSON ? write_json : write_text)(&im, &context, &sentence);
    pc_scratch_free(&sentence, out);
    pc_render_context_free(&context);
    pc_imbalance_free(&im);
    return ok;
}

bool pc_report_imbalance(const pc_profile *profile, const pc_render_options *view,
                         const pc_wait_rules *waits, pc_buffer *out, pc_error *err) {
    pc_profile joined = {0};
    const pc_profile *subject = pc_imbalance_subject(profile, &joined, err);
    bool ok = subject && write_report(subject, view, waits, out, err);
    pc_profile_free(&joined);
    return ok;
}
