#include "report/render/context.h"

#include "analysis/memory/allocations.h"
#include "analysis/unknown_ranks.h"
#include "base/text.h"
#include "report/render/display_width.h"

#include <inttypes.h>

void pc_render_context_set(pc_render_context *context, const pc_profile *profile, uint32_t metric) {
    context->profile = profile;
    context->dictionary = &profile->dictionary;
    context->metric = metric;
    context->scale = pc_metric_scale(&profile->dictionary, metric);
    context->total = pc_values_total(&profile->values, metric);
    context->whole = pc_values_absolute_total(&profile->values, metric);
}

bool pc_render_context_label(pc_render_context *context, pc_error *err) {
    return context->labels.kept || pc_labels_init(&context->labels, context->dictionary, err);
}

bool pc_render_context_init(pc_render_context *context, const pc_profile *profile, uint32_t metric,
                            pc_error *err) {
    pc_render_context_set(context, profile, metric);
    return context->view->form != PC_AS_TEXT || pc_render_context_label(context, err);
}

void pc_render_context_free(pc_render_context *context) {
    pc_labels_free(&context->labels);
    free(context->waits);
    pc_scratch_free(&context->scratch, context->out);
}

/* Takes off `rest` as many whole words as fit, or part of a word that is longer than a line. */
static pc_bytes take_line(pc_bytes *rest, size_t width) {
    pc_bytes line = width ? pc_width_head(*rest, PC_MAX(width, 2)) : *rest;
    const uint8_t *space = line.len < rest->len ? memrchr(line.data, ' ', line.len + 1) : NULL;
    if (space)
        line.len = (size_t)(space - line.data);
    *rest = pc_bytes_slice(*rest, line.len + (space != NULL), rest->len);
    return line;
}

void pc_render_paragraph(const pc_render_context *context, pc_tint tint, const char *format, ...) {
    pc_buffer *out = context->out;
    pc_buffer text = {0};
    va_list args;
    va_start(args, format);
    pc_text_vprintf_printable(&text, format, args);
    va_end(args);
    for (pc_bytes rest = pc_buffer_bytes(&text); rest.len;) {
        pc_tint_begin(out, context->view, tint);
        pc_buffer_add_bytes(out, take_line(&rest, context->view->width));
        pc_tint_end(out, context->view, tint);
        pc_buffer_add_byte(out, '\n');
    }
    pc_scratch_free(&text, out);
}

void pc_render_context_flush(pc_render_context *context, pc_tint tint) {
    pc_render_paragraph(context, tint, "%s", pc_buffer_text(&context->scratch));
    context->scratch.len = 0;
}

void pc_render_context_describe_window(const pc_render_context *context, pc_buffer *out) {
    pc_buffer_printf(out, "from %.3f s to %.3f s of the run, snapped to whole intervals",
                     context->window.from, context->window.to);
}

static void write_window(const pc_render_context *context) {
    pc_buffer text = {0};
    pc_render_context_describe_window(context, &text);
    pc_render_paragraph(context, PC_PLAIN, "Window: %s.", pc_buffer_text(&text));
    pc_scratch_free(&text, context->out);
}

void pc_render_context_heading(const pc_render_context *context, bool estimated) {
    const pc_dictionary *dictionary = &context->profile->dictionary;
    size_t ranks = pc_profile_rank_count(context->profile, context->metric);
    pc_bytes unit = pc_metric_unit(dictionary, context->metric);
    if (pc_bytes_is(unit, "seconds") || pc_bytes_is(unit, "bytes") || pc_bytes_is(unit, "count"))
        unit.len = 0;
    bool is_bound = pc_is_upper_bound(context->profile, context->metric);
    pc_render_paragraph(context, PC_PLAIN, "Total %.*s: %s%s%.*s over %s rank%s%s",
                        PC_BYTES_ARGS(pc_metric_name(dictionary, context->metric)),
                        pc_render_context_figure(context, (double)context->total).text,
                        unit.len ? " " : "", PC_BYTES_ARGS(unit),
                        pc_figure_count((double)ranks).text, pc_plural(ranks),
                        is_bound ? " (" PC_UPPER_BOUND_LABEL ")" : "");
    if (context->window.has_from)
        write_window(context);
    pc_buffer unknown = {0};
    pc_unknown_ranks_describe(context->profile, context->metric, &unknown);
    if (unknown.len)
        pc_render_paragraph(context, PC_YELLOW, "Left out as unknown: %s.",
                            pc_buffer_text(&unknown));
    pc_scratch_free(&unknown, context->out);
    if (estimated)
        pc_render_paragraph(context, PC_YELLOW,
                            "Call paths are estimated: the inputs record only direct callers.");
    pc_buffer_add_byte(context->out, '\n');
}

void pc_render_context_rest(const pc_render_context *context, size_t shown, size_t count,
                            const char *noun) {
    if (context->view->form == PC_AS_TEXT && shown < count)
        pc_render_paragraph(context, PC_DIM, "(%s more %s%s; -n all shows them)",
                            pc_figure_count((double)(count - shown)).text, noun,
                            pc_plural(count - shown));
}

void pc_render_context_subject(const pc_render_context *context, pc_function subject,
                               bool is_first) {
    pc_buffer label = {0};
    pc_label_frame(&label, &context->labels, subject.frame);
    double cumulative = (double)subject.stat->cumulative;
    pc_buffer_add_text(context->out, is_first ? "" : "\n");
    pc_render_paragraph(context, PC_BOLD, "%s: %s in all (%s), %s self", pc_buffer_text(&label),
                        pc_render_context_figure(context, cumulative).text,
                        pc_figure_percent(cumulative, (double)context->whole).text,
                        pc_render_context_figure(context, (double)subject.stat->self).text);
    pc_scratch_free(&label, context->out);
}

void pc_render_context_end_subjects(const pc_render_context *context, size_t shown, size_t count) {
    if (context->view->form == PC_AS_TEXT && !count)
        pc_render_paragraph(context, PC_PLAIN, "No function matches.");
    if (context->view->form == PC_AS_TEXT && shown < count)
        pc_buffer_add_byte(context->out, '\n');
    pc_render_context_rest(context, shown, count, "matching function");
}

pc_figure pc_render_context_figure(const pc_render_context *context, double value) {
    return pc_figure_of(&context->profile->dictionary, context->metric, value);
}

void pc_figure_cell(const pc_render_context *context, pc_table *table, double value) {
    pc_table_add_text(table, PC_PLAIN, pc_render_context_figure(context, value).text);
}

void pc_render_context_share_cells(const pc_render_context *context, pc_table *table,
                                   pc_value value, pc_value whole) {
    pc_figure_cell(context, table, (double)value);
    pc_table_add_text(table, PC_DIM, pc_figure_percent((double)value, (double)whole).text);
}

void pc_render_context_spread_cells(const pc_render_context *context, pc_table *table,
                                    const pc_spread_summary *spread) {
    if (!spread) {
        pc_table_skip(table, 4);
        return;
    }
    pc_figure_cell(context, table, (double)spread->min);
    pc_figure_cell(context, table, spread->mean);
    pc_figure_cell(context, table, (double)spread->max);
    if (spread->min != spread->max)
        pc_buffer_printf(&table->scratch, "%" PRIu32, spread->max_rank);
    pc_table_add_scratch(table, PC_PLAIN);
}

void pc_render_context_calls_cell(const pc_render_context *context, pc_table *table,
                                  const pc_stat *stat) {
    if (!pc_stat_has_calls(stat)) {
        pc_buffer_add_byte(&table->scratch, '?');
    } else if (pc_values_have_metric(&context->profile->values, PC_CALLS)) {
        pc_buffer_add_text(&table->scratch, pc_figure_count((double)stat->calls).text);
        if (pc_stat_primitive_calls(stat) != stat->calls)
            pc_buffer_printf(&table->scratch, "/%s",
                             pc_figure_count((double)stat->primitive_calls).text);
    }
    pc_table_add_scratch(table, PC_PLAIN);
}
