#include "report/diff.h"

#include "analysis/memory/allocations.h"
#include "base/text.h"
#include "report/render/format_number.h"
#include "report/render/frame_labels.h"
#include "report/render/json_values.h"
#include "report/render/records.h"

#include <math.h>
#include <stdio.h>

enum { SCREENFUL = 20 };

typedef struct {
    pc_diff diff;
    const pc_render_options *view;
    const pc_diff_options *options;
    pc_labels labels;
    pc_buffer *out;
} page;

static pc_figure figure(const page *p, pc_value value) {
    return pc_figure_of(&p->diff.dictionary, p->diff.metric, (double)value);
}

static double percent_change(pc_value before, pc_value after) {
    return before  ? 100 * (double)pc_diff_between(before, after) / (double)pc_value_abs(before)
           : after ? NAN
                   : 0;
}

static pc_figure percent_figure(pc_value before, pc_value after) {
    pc_figure text = {"new"};
    if (before || !after)
        snprintf(text.text, sizeof text.text, "%+.1f%%", percent_change(before, after));
    return text;
}

static bool exceeds(const page *p, pc_value before, pc_value after) {
    return p->options->judges && pc_diff_exceeds(&p->diff, p->options->limits, before, after);
}

static bool row_exceeds(const page *p, const pc_diff_row *row) {
    return exceeds(p, row->of[PC_BEFORE].self, row->of[PC_AFTER].self);
}

static bool is_estimated(const pc_diff *diff) {
    return (diff->profiles[PC_BEFORE]->values.traits | diff->profiles[PC_AFTER]->values.traits) &
           PC_ESTIMATED;
}

static bool is_upper_bound(const pc_diff *diff) {
    return !diff->per_rank && pc_is_upper_bound(diff->profiles[PC_AFTER], diff->metrics[PC_AFTER]);
}

static void describe_change(const page *p, pc_value before, pc_value after, pc_buffer *out) {
    pc_buffer_printf(out, "from %s to %s (%s)", figure(p, before).text, figure(p, after).text,
                     percent_figure(before, after).text);
}

static void describe_totals(const page *p, pc_buffer *out) {
    const pc_diff *diff = &p->diff;
    pc_buffer_printf(out, "%s %.*s%s went ", diff->per_rank ? "Mean" : "Total",
                     PC_BYTES_ARGS(pc_metric_name(&diff->dictionary, diff->metric)),
                     diff->per_rank ? " per rank" : "");
    describe_change(p, diff->totals[PC_BEFORE], diff->totals[PC_AFTER], out);
    pc_buffer_printf(out, ", over %zu rank%s", diff->ranks[PC_BEFORE],
                     pc_plural(diff->ranks[PC_BEFORE]));
    if (diff->per_rank)
        pc_buffer_printf(out, " before and %zu after", diff->ranks[PC_AFTER]);
    pc_buffer_add_text(out, is_upper_bound(diff) ? " (" PC_UPPER_BOUND_LABEL ")" : "");
}

/* Names the function that grew most of those beyond the limits, or else the total. */
static void judge(const page *p, pc_buffer *verdict) {
    const pc_diff *diff = &p->diff;
    size_t count = 0;
    for (size_t i = 0; i < diff->rows.len; i++) {
        const pc_diff_row *row = &diff->rows.items[i];
        if (!row_exceeds(p, row) || count++)
            continue;
        pc_label_frame(verdict, &p->labels, row->frame);
        pc_buffer_add_text(verdict, " grew ");
        describe_change(p, row->of[PC_BEFORE].self, row->of[PC_AFTER].self, verdict);
    }
    if (count > 1)
        pc_buffer_printf(verdict, ", and %zu more grew too", count - 1);
    if (!count && exceeds(p, diff->totals[PC_BEFORE], diff->totals[PC_AFTER])) {
        pc_buffer_add_text(verdict, "the total grew ");
        describe_change(p, diff->totals[PC_BEFORE], diff->totals[PC_AFTER], verdict);
    }
}

static void add_row(const page *p, pc_table *table, const pc_diff_row *row) {
    const pc_stat *before = &row->of[PC_BEFORE];
    const pc_stat *after = &row->of[PC_AFTER];
    pc_value change = pc_diff_change(row);
    pc_value in_all = pc_diff_between(before->cumulative, after->cumulative);
    pc_table_add_text(table, PC_RED, row_exceeds(p, row) ? "!" : "");
    pc_table_printf(table, change > 0 ? PC_RED : PC_GREEN, "%s%s", change > 0 ? "+" : "",
                    figure(p, change).text);
    pc_table_add_text(table, PC_DIM,
                      row->is_in[PC_AFTER] ? percent_figure(before->self, after->self).text
                                           : "gone");
    pc_table_add_text(table, PC_PLAIN, row->is_in[PC_BEFORE] ? figure(p, before->self).text : "-");
    pc_table_add_text(table, PC_PLAIN, row->is_in[PC_AFTER] ? figure(p, after->self).text : "-");
    pc_table_printf(table, PC_PLAIN, "%s%s", in_all > 0 ? "+" : "", figure(p, in_all).text);
    pc_label_cells(table, &p->labels, row->frame, PC_PLAIN);
}

static void write_table(const page *p) {
    static const pc_heading headings[] = {{"", PC_WORDS},         {"self change", PC_NUMBERS},
                                          {"%", PC_NUMBERS},      {"before", PC_NUMBERS},
                                          {"after", PC_NUMBERS},  {"cumulative", PC_NUMBERS, 2},
                                          {"function", PC_NAMES}, {"file", PC_PATHS, 1}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    const pc_diff_row *rows = p->diff.rows.items;
    size_t changed = 0;
    while (changed < p->diff.rows.len && pc_diff_change(&rows[changed]))
        changed++;
    size_t shown = pc_render_row_limit(p->view, changed, SCREENFUL);
    for (int direction = 1; direction >= -1; direction -= 2)
        for (size_t i = 0; i < shown; i++)
            if (PC_ORDER(pc_diff_change(&rows[i]), 0) == direction)
                add_row(p, &table, &rows[i]);
    pc_table_finish(&table, p->view, p->out);
    if (!changed)
        pc_render_paragraph(p->out, p->view, PC_PLAIN, "No function changed.");
    if (shown < changed)
        pc_render_paragraph(p->out, p->view, PC_DIM, "(%s more changed; -n all shows them)",
                            pc_figure_count((double)(changed - shown)).text);
}

static void write_text(const page *p, const char *totals) {
    pc_render_paragraph(p->out, p->view, PC_PLAIN, "%s", totals);
    if (is_estimated(&p->diff))
        pc_render_paragraph(p->out, p->view, PC_YELLOW,
                            "Values are estimated: pstats records only direct callers.");
    pc_buffer_add_byte(p->out, '\n');
    write_table(p);
}

static void write_records(const page *p) {
    const pc_diff *diff = &p->diff;
    int64_t scale = pc_metric_scale(&diff->dictionary, diff->metric);
    pc_records records = pc_records_begin(p->out, p->view->form,
                                          "file,line,name,before,after,change,percent,"
                                          "cumulative_before,cumulative_after,calls_before,"
                                          "calls_after,regressed");
    for (size_t i = 0; i < pc_render_row_limit(p->view, diff->rows.len, 0); i++) {
        const pc_diff_row *row = &diff->rows.items[i];
        pc_record_frame(&records, &diff->dictionary, row->frame);
        for (int side = 0; side < PC_SIDES; side++)
            pc_record_value(&records, row->of[side].self, scale);
        pc_record_value(&records, pc_diff_change(row), scale);
        pc_record_double(&records, percent_change(row->of[PC_BEFORE].self, row->of[PC_AFTER].self));
        for (int side = 0; side < PC_SIDES; side++)
            pc_record_value(&records, row->of[side].cumulative, scale);
        for (int side = 0; side < PC_SIDES; side++)
            pc_record_value(&records, row->of[side].calls, PC_ONE);
        pc_record_bool(&records, row_exceeds(p, row));
    }
    pc_records_end(&records);
}

static void write_json(const page *p, bool regressed) {
    const pc_diff *diff = &p->diff;
    int64_t scale = pc_metric_scale(&diff->dictionary, diff->metric);
    pc_buffer *out = p->out;
    pc_buffer_add_text(out, "{\"metric\": ");
    pc_text_add_json(out, pc_metric_name(&diff->dictionary, diff->metric));
    pc_buffer_add_text(out, ", \"unit\": ");
    pc_text_add_json(out, pc_metric_unit(&diff->dictionary, diff->metric));
    pc_buffer_printf(out, ", \"per_rank\": %s", diff->per_rank ? "true" : "false");
    for (int side = 0; side < PC_SIDES; side++) {
        pc_buffer_printf(out, ", \"%s\": {\"ranks\": %zu, \"total\": ",
                         side == PC_BEFORE ? "before" : "after", diff->ranks[side]);
        pc_json_value(out, diff->totals[side], scale);
        pc_buffer_add_byte(out, '}');
    }
    pc_buffer_add_text(out, ", \"change\": ");
    pc_json_value(out, pc_diff_between(diff->totals[PC_BEFORE], diff->totals[PC_AFTER]), scale);
    pc_buffer_add_text(out, ", \"percent\": ");
    pc_json_double(out, percent_change(diff->totals[PC_BEFORE], diff->totals[PC_AFTER]));
    pc_buffer_printf(out, "%s%s, \"regressed\": %s, \"functions\": ",
                     is_upper_bound(diff) ? ", \"upper_bound\": true" : "",
                     is_estimated(diff) ? ", \"estimated\": true" : "",
                     regressed ? "true" : "false");
    write_records(p);
    pc_buffer_add_text(out, "}\n");
}

static bool write_flame(const page *p, const char *totals, pc_error *err) {
    pc_profile joined;
    uint32_t metrics[PC_SIDES];
    bool ok = pc_diff_join_trees(&p->diff, &joined, metrics, err) &&
              pc_flame_draw(&joined, metrics[PC_AFTER], metrics[PC_BEFORE], totals,
                            &p->options->flame, p->out, err);
    pc_profile_free(&joined);
    return ok;
}

static bool write_page(const page *p, pc_buffer *verdict, pc_error *err) {
    pc_buffer totals = {0};
    describe_totals(p, &totals);
    judge(p, verdict);
    bool ok = true;
    if (p->options->as_flame)
        ok = write_flame(p, pc_buffer_text(&totals), err);
    else if (p->view->form == PC_AS_TEXT)
        write_text(p, pc_buffer_text(&totals));
    else if (p->view->form == PC_AS_JSON)
        write_json(p, verdict->len);
    else
        write_records(p);
    pc_scratch_free(&totals, p->out);
    return ok && pc_buffer_finish(verdict, err);
}

bool pc_report_diff(const pc_profile *before, const pc_profile *after,
                    const pc_render_options *view, const pc_diff_options *options, pc_buffer *out,
                    pc_buffer *verdict, pc_error *err) {
    page p = {.view = view, .options = options, .out = out};
    pc_buffer unwanted = {0};
    bool ok = pc_diff_init(&p.diff, before, after, view->metric, err) &&
              pc_labels_init(&p.labels, &p.diff.dictionary, err) &&
              write_page(&p, verdict ? verdict : &unwanted, err);
    pc_buffer_free(&unwanted);
    pc_labels_free(&p.labels);
    pc_diff_free(&p.diff);
    return ok;
}
