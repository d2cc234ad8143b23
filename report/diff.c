#include "report/diff.h"

#include "analysis/memory/allocations.h"
#include "analysis/unknown_ranks.h"
#include "base/text.h"
#include "report/flame/options.h"
#include "report/registry.h"
#include "report/render/fields.h"

#include <math.h>
#include <stdio.h>

/* Zeroed options give a table, and judge nothing. */
typedef struct {
    bool judges; /* growth against `limits` */
    pc_diff_limits limits;
    pc_flame_options flame;
} diff_settings;

enum { SCREENFUL = 20 };

typedef struct {
    pc_diff diff;
    const diff_settings *options;
    pc_render_context *context;
} diff_report;

static pc_figure figure(const diff_report *p, pc_value value) {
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

static bool exceeds(const diff_report *p, pc_value before, pc_value after) {
    return p->options->judges && pc_diff_exceeds(&p->diff, p->options->limits, before, after);
}

static bool row_exceeds(const diff_report *p, const pc_diff_row *row) {
    return exceeds(p, row->of[PC_BEFORE].self, row->of[PC_AFTER].self);
}

static bool is_estimated(const pc_diff *diff) {
    return (diff->profiles[PC_BEFORE]->values.traits | diff->profiles[PC_AFTER]->values.traits) &
           PC_ESTIMATED;
}

static bool is_upper_bound(const pc_diff *diff) {
    return !diff->per_rank && pc_is_upper_bound(diff->profiles[PC_AFTER], diff->metrics[PC_AFTER]);
}

static void describe_change(const diff_report *p, pc_value before, pc_value after, pc_buffer *out) {
    pc_buffer_printf(out, "from %s to %s (%s)", figure(p, before).text, figure(p, after).text,
                     percent_figure(before, after).text);
}

static void describe_totals(const diff_report *p, pc_buffer *out) {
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
    for (int side = 0; side < PC_SIDES; side++) {
        pc_buffer unknown = {0};
        pc_unknown_ranks_describe(diff->profiles[side], diff->metrics[side], &unknown);
        if (unknown.len)
            pc_buffer_printf(out, "; %s, %s", side == PC_BEFORE ? "before" : "after",
                             pc_buffer_text(&unknown));
        pc_scratch_free(&unknown, out);
    }
}

/* Names the function that grew most of those beyond the limits, or else the total. */
static void judge(const diff_report *p, pc_buffer *verdict) {
    const pc_diff *diff = &p->diff;
    size_t count = 0;
    for (size_t i = 0; i < diff->rows.len; i++) {
        const pc_diff_row *row = &diff->rows.items[i];
        if (!row_exceeds(p, row) || count++)
            continue;
        pc_label_frame(verdict, &p->context->labels, row->frame);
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

static void add_row(const diff_report *p, pc_table *table, const pc_diff_row *row) {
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
    pc_label_cells(table, &p->context->labels, row->frame, PC_PLAIN);
}

static void write_table(const diff_report *p) {
    static const pc_heading headings[] = {{"", PC_WORDS},         {"self change", PC_NUMBERS},
                                          {"%", PC_NUMBERS},      {"before", PC_NUMBERS},
                                          {"after", PC_NUMBERS},  {"cumulative", PC_NUMBERS, 2},
                                          {"function", PC_NAMES}, {"file", PC_PATHS, 1}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    const pc_diff_row *rows = p->diff.rows.items;
    size_t changed = 0;
    while (changed < p->diff.rows.len && pc_diff_change(&rows[changed]))
        changed++;
    size_t shown = pc_render_row_limit(p->context->view, changed, SCREENFUL);
    for (int direction = 1; direction >= -1; direction -= 2)
        for (size_t i = 0; i < shown; i++)
            if (PC_ORDER(pc_diff_change(&rows[i]), 0) == direction)
                add_row(p, &table, &rows[i]);
    pc_table_finish(&table, p->context->view, p->context->out);
    if (!changed)
        pc_render_paragraph(p->context, PC_PLAIN, "No function changed.");
    if (shown < changed)
        pc_render_paragraph(p->context, PC_DIM, "(%s more changed; -n all shows them)",
                            pc_figure_count((double)(changed - shown)).text);
}

static void write_text(const diff_report *p, const char *totals) {
    pc_render_paragraph(p->context, PC_PLAIN, "%s", totals);
    if (is_estimated(&p->diff))
        pc_render_paragraph(p->context, PC_YELLOW,
                            "Values are estimated: the inputs record only direct callers.");
    pc_buffer_add_byte(p->context->out, '\n');
    write_table(p);
}

void pc_render_context_set_diff(pc_render_context *context, const pc_diff *diff) {
    pc_render_context_set(context, diff->profiles[PC_AFTER], diff->metrics[PC_AFTER]);
    context->dictionary = &diff->dictionary;
    context->scale = pc_metric_scale(&diff->dictionary, diff->metric); /* a side may be empty */
}

void pc_put_change(pc_render_context *context, const pc_diff_row *row) {
    pc_put_frame(context, row->frame);
    pc_put_value(context, "before", row->of[PC_BEFORE].self);
    pc_put_value(context, "after", row->of[PC_AFTER].self);
    pc_put_value(context, "change", pc_diff_change(row));
}

static void write_rows(diff_report *p) {
    pc_render_context *context = p->context;
    pc_rows_begin(context, "functions",
                  PC_FRAME_COLUMNS ",before,after,change,percent,cumulative_before,"
                                   "cumulative_after,calls_before,calls_after,regressed");
    for (size_t i = 0; i < pc_render_row_limit(context->view, p->diff.rows.len, 0); i++) {
        const pc_diff_row *row = &p->diff.rows.items[i];
        const pc_stat *before = &row->of[PC_BEFORE];
        const pc_stat *after = &row->of[PC_AFTER];
        pc_row_begin(context);
        pc_put_change(context, row);
        pc_put_double(context, "percent", percent_change(before->self, after->self));
        pc_put_value(context, "cumulative_before", before->cumulative);
        pc_put_value(context, "cumulative_after", after->cumulative);
        pc_put_scaled(context, "calls_before", pc_stat_has_calls(before) ? &before->calls : NULL,
                      PC_ONE);
        pc_put_scaled(context, "calls_after", pc_stat_has_calls(after) ? &after->calls : NULL,
                      PC_ONE);
        pc_put_bool(context, "regressed", row_exceeds(p, row));
        pc_row_end(context);
    }
    pc_rows_end(context);
}

static void write_json(diff_report *p, bool regressed) {
    const pc_diff *diff = &p->diff;
    const pc_value *totals = diff->totals;
    pc_render_context *context = p->context;
    pc_json_begin_object(&context->json, NULL);
    pc_put_text(context, "metric", pc_metric_name(&diff->dictionary, diff->metric));
    pc_put_text(context, "unit", pc_metric_unit(&diff->dictionary, diff->metric));
    pc_put_bool(context, "per_rank", diff->per_rank);
    for (int side = 0; side < PC_SIDES; side++) {
        pc_json_begin_object(&context->json, side == PC_BEFORE ? "before" : "after");
        pc_put_integer(context, "ranks", diff->ranks[side]);
        pc_put_value(context, "total", totals[side]);
        pc_put_unknown_ranks(context, diff->profiles[side], diff->metrics[side]);
        pc_json_end_object(&context->json);
    }
    pc_put_value(context, "change", pc_diff_between(totals[PC_BEFORE], totals[PC_AFTER]));
    pc_put_double(context, "percent", percent_change(totals[PC_BEFORE], totals[PC_AFTER]));
    pc_put_flag(context, "upper_bound", is_upper_bound(diff));
    pc_put_flag(context, "estimated", is_estimated(diff));
    pc_put_bool(context, "regressed", regressed);
    write_rows(p);
    pc_json_end_object(&context->json);
}

static bool write_flame(const diff_report *p, const char *totals, pc_error *err) {
    pc_profile joined;
    uint32_t metrics[PC_SIDES];
    bool ok = pc_diff_join_trees(&p->diff, &joined, metrics, err) &&
              pc_flame_draw(&joined, metrics[PC_AFTER], metrics[PC_BEFORE], totals,
                            &p->options->flame, p->context->out, err);
    pc_profile_free(&joined);
    return ok;
}

static bool write_report(diff_report *p, pc_buffer *verdict, pc_error *err) {
    pc_buffer totals = {0};
    describe_totals(p, &totals);
    judge(p, verdict);
    bool ok = true;
    if (p->context->view->form == PC_AS_SVG)
        ok = write_flame(p, pc_buffer_text(&totals), err);
    else if (p->context->view->form == PC_AS_TEXT)
        write_text(p, pc_buffer_text(&totals));
    else if (p->context->view->form == PC_AS_JSON)
        write_json(p, verdict->len);
    else
        write_rows(p);
    pc_scratch_free(&totals, p->context->out);
    return ok && pc_buffer_finish(verdict, err);
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    diff_report p = {.options = call->request->settings, .context = context};
    bool ok = pc_diff_init(&p.diff, call->data->base, context->profile, context->view->metric, err);
    if (ok) {
        pc_render_context_set_diff(context, &p.diff);
        ok = pc_render_context_label(context, err) && write_report(&p, &call->answer->note, err);
    }
    call->answer->has_regressed = call->answer->note.len;
    pc_diff_free(&p.diff);
    return ok;
}

static bool parse_percent(const char *value, void *field, pc_error *err) {
    pc_bytes number = pc_bytes_of(value);
    number.len -= pc_bytes_ends(number, "%");
    return (pc_value_parse(number, PC_ONE, field) && *(pc_value *)field >= 0) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is not a percentage such as 5", value);
}

static bool parse_growth(const char *value, void *field, pc_error *err) {
    diff_settings *diff = field;
    diff->judges = true;
    return parse_percent(value, &diff->limits.growth, err);
}

static const pc_option option_table[] = {
    {"fail-above", 0, "PERCENT", parse_growth, 0,
     "exit with status 4 if the total or any function grew\nby more than this"},
    {"noise-floor", 0, "PERCENT", parse_percent, offsetof(diff_settings, limits.noise),
     "never fail for growth of up to this percentage of\nthe total (default 1)"},
    PC_FLAME_OPTIONS(offsetof(diff_settings, flame)),
    {0},
};

static bool prepare(pc_report_request *request, pc_error *err) {
    const diff_settings *diff = request->settings;
    const pc_flame_options *flame = &diff->flame;
    if (request->output && !request->wanted_form)
        request->wanted_form = PC_FORM_SVG;
    if (request->wanted_form != PC_FORM_SVG &&
        (flame->title || flame->count_name || flame->width || flame->inverted || flame->reverse))
        return pc_fail(err, PC_ERR_USAGE,
                       "the options of a picture need -o FILE.svg, or format=svg over HTTP");
    return true;
}

const pc_report pc_diff_report = {
    .name = "diff",
    .summary = "what grew and shrank between two runs",
    .operands = "BEFORE AFTER",
    .description = "Compares two runs function by function. Each run is a file, a directory or a\n"
                   "quoted pattern. Functions still match if their lines or directories have\n"
                   "changed. Runs with different numbers of ranks are compared by their mean per\n"
                   "rank. With -o FILE.svg it draws a differential flame graph.\n"
                   "\n"
                   "Examples:\n"
                   "  profconcat diff old.pcprof 'prof.%d'\n"
                   "  profconcat diff old/ new/ -o change.svg\n"
                   "  profconcat diff --fail-above 10 main.pcprof branch.pcprof\n",
    .forms = PC_FORMS_OF_TABLE | PC_FORM_SVG,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_BASE,
    .options = option_table,
    .settings_size = sizeof(diff_settings),
    .defaults = &(const diff_settings){.limits.noise = PC_ONE /* 1% */},
    .prepare = prepare,
    .render = render,
};
