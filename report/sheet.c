#include "report/sheet.h"

#include "base/text.h"
#include "merge/memory.h"
#include "merge/notes.h"
#include "merge/totals.h"
#include "report/json.h"

bool pc_sheet_init(pc_sheet *sheet, const pc_profile *profile, uint32_t metric, const pc_view *view,
                   pc_buffer *out, pc_error *err) {
    *sheet = (pc_sheet){.profile = profile,
                        .view = view,
                        .out = out,
                        .metric = metric,
                        .scale = pc_metric_scale(&profile->shape, metric),
                        .total = pc_values_total(&profile->values, metric)};
    return view->form != PC_AS_TEXT || pc_labels_init(&sheet->labels, &profile->shape, err);
}

void pc_sheet_free(pc_sheet *sheet) {
    pc_labels_free(&sheet->labels);
}

static void write_heading(const pc_sheet *sheet, bool estimated) {
    const pc_shape *shape = &sheet->profile->shape;
    size_t ranks = pc_profile_rank_count(sheet->profile);
    pc_bytes unit = pc_metric_unit(shape, sheet->metric);
    if (pc_bytes_is(unit, "seconds") || pc_bytes_is(unit, "bytes") || pc_bytes_is(unit, "count"))
        unit.len = 0;
    bool is_bound = pc_is_upper_bound(sheet->profile, sheet->metric);
    pc_view_paragraph(sheet->out, sheet->view, PC_PLAIN, "Total %.*s: %s%s%.*s over %s rank%s%s",
                      PC_BYTES_ARGS(pc_metric_name(shape, sheet->metric)),
                      pc_sheet_figure(sheet, (double)sheet->total).text, unit.len ? " " : "",
                      PC_BYTES_ARGS(unit), pc_figure_count((double)ranks).text, pc_plural(ranks),
                      is_bound ? " (" PC_UPPER_BOUND_LABEL ")" : "");
    if (estimated)
        pc_view_paragraph(sheet->out, sheet->view, PC_YELLOW,
                          "Call paths are estimated: pstats records only direct callers.");
    pc_buffer_add_byte(sheet->out, '\n');
}

void pc_sheet_begin(const pc_sheet *sheet, const char *key, bool on_paths) {
    bool estimated = on_paths ? pc_metric_has_estimated_paths(sheet->profile, sheet->metric)
                              : sheet->profile->values.traits & PC_ESTIMATED;
    if (sheet->view->form == PC_AS_TEXT)
        write_heading(sheet, estimated);
    if (sheet->view->form != PC_AS_JSON)
        return;
    pc_buffer_add_byte(sheet->out, '{');
    pc_json_head_with_total(sheet->out, sheet->profile, sheet->metric, sheet->total);
    if (on_paths || estimated)
        pc_buffer_printf(sheet->out, ", \"estimated\": %s", estimated ? "true" : "false");
    pc_buffer_printf(sheet->out, ", \"%s\": ", key);
}

void pc_sheet_end(const pc_sheet *sheet) {
    if (sheet->view->form == PC_AS_JSON)
        pc_buffer_add_text(sheet->out, "}\n");
}

void pc_sheet_rest(const pc_sheet *sheet, size_t shown, size_t count, const char *noun) {
    if (sheet->view->form == PC_AS_TEXT && shown < count)
        pc_view_paragraph(sheet->out, sheet->view, PC_DIM, "(%s more %s%s; -n all shows them)",
                          pc_figure_count((double)(count - shown)).text, noun,
                          pc_plural(count - shown));
}

void pc_sheet_subject(const pc_sheet *sheet, pc_function subject, bool is_first) {
    pc_buffer label = {0};
    pc_label_frame(&label, &sheet->labels, subject.frame);
    double cumulative = (double)subject.stat->cumulative;
    pc_buffer_add_text(sheet->out, is_first ? "" : "\n");
    pc_view_paragraph(sheet->out, sheet->view, PC_BOLD, "%s: %s in all (%s), %s self",
                      pc_buffer_text(&label), pc_sheet_figure(sheet, cumulative).text,
                      pc_figure_percent(cumulative, (double)sheet->total).text,
                      pc_sheet_figure(sheet, (double)subject.stat->self).text);
    pc_scratch_free(&label, sheet->out);
}

void pc_sheet_end_subjects(const pc_sheet *sheet, size_t shown, size_t count) {
    if (sheet->view->form == PC_AS_TEXT && !count)
        pc_view_paragraph(sheet->out, sheet->view, PC_PLAIN, "No function matches.");
    if (sheet->view->form == PC_AS_TEXT && shown < count)
        pc_buffer_add_byte(sheet->out, '\n');
    pc_sheet_rest(sheet, shown, count, "matching function");
    pc_sheet_end(sheet);
}

pc_figure pc_sheet_figure(const pc_sheet *sheet, double value) {
    return pc_figure_of(&sheet->profile->shape, sheet->metric, value);
}

void pc_sheet_share_cells(const pc_sheet *sheet, pc_table *table, pc_value value, pc_value whole) {
    pc_table_add_text(table, PC_PLAIN, pc_sheet_figure(sheet, (double)value).text);
    pc_table_add_text(table, PC_DIM, pc_figure_percent((double)value, (double)whole).text);
}

void pc_sheet_calls_cell(const pc_sheet *sheet, pc_table *table, const pc_stat *stat) {
    if (pc_values_have_metric(&sheet->profile->values, PC_CALLS)) {
        pc_buffer_add_text(&table->scratch, pc_figure_count((double)stat->calls).text);
        if (stat->primitive_calls != stat->calls)
            pc_buffer_printf(&table->scratch, "/%s",
                             pc_figure_count((double)stat->primitive_calls).text);
    }
    pc_table_add_scratch(table, PC_PLAIN);
}

void pc_sheet_function_fields(const pc_sheet *sheet, pc_records *records, pc_function function) {
    pc_record_frame(records, &sheet->profile->shape, function.frame);
    pc_record_integer(records, function.stat->calls);
    pc_record_integer(records, function.stat->primitive_calls);
    pc_record_value(records, function.stat->self, sheet->scale);
    pc_record_value(records, function.stat->cumulative, sheet->scale);
}

void pc_sheet_spread_fields(const pc_sheet *sheet, pc_records *records, const pc_summary *summary) {
    if (!summary) {
        pc_record_nulls(records, 6);
        return;
    }
    pc_record_value(records, summary->min, sheet->scale);
    /* Rounding must not put the mean of equal values beside them. */
    if (summary->min == summary->max)
        pc_record_value(records, summary->max, sheet->scale);
    else
        pc_record_double(records, summary->mean / (double)sheet->scale);
    pc_record_value(records, summary->max, sheet->scale);
    pc_record_double(records, summary->deviation / (double)sheet->scale);
    pc_record_integer(records, summary->min_rank);
    pc_record_integer(records, summary->max_rank);
}
