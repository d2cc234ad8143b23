#include "report/render/context.h"

#include "analysis/memory/allocations.h"
#include "analysis/unknown_ranks.h"
#include "base/text.h"
#include "merge/annotations.h"
#include "merge/lookup.h"

pc_render_context pc_render_context_of(const pc_profile *profile, uint32_t metric,
                                       const pc_render_options *view, pc_buffer *out) {
    return (pc_render_context){.profile = profile,
                               .dictionary = &profile->dictionary,
                               .view = view,
                               .out = out,
                               .metric = metric,
                               .scale = pc_metric_scale(&profile->dictionary, metric),
                               .total = pc_values_total(&profile->values, metric),
                               .whole = pc_values_absolute_total(&profile->values, metric),
                               .json = {out}};
}

bool pc_render_context_label(pc_render_context *context, pc_error *err) {
    return context->labels.kept || pc_labels_init(&context->labels, context->dictionary, err);
}

bool pc_render_context_init(pc_render_context *context, const pc_profile *profile, uint32_t metric,
                            const pc_render_options *view, pc_buffer *out, pc_error *err) {
    *context = pc_render_context_of(profile, metric, view, out);
    return view->form != PC_AS_TEXT || pc_render_context_label(context, err);
}

void pc_render_context_free(pc_render_context *context) {
    pc_labels_free(&context->labels);
    free(context->waits);
    if (context->out)
        pc_scratch_free(&context->scratch, context->out);
}

void pc_render_context_flush(pc_render_context *context, pc_tint tint) {
    pc_render_paragraph(context->out, context->view, tint, "%s", pc_buffer_text(&context->scratch));
    context->scratch.len = 0;
}

void pc_render_context_heading(const pc_render_context *context, bool estimated) {
    const pc_dictionary *dictionary = &context->profile->dictionary;
    size_t ranks = pc_profile_rank_count(context->profile, context->metric);
    pc_bytes unit = pc_metric_unit(dictionary, context->metric);
    if (pc_bytes_is(unit, "seconds") || pc_bytes_is(unit, "bytes") || pc_bytes_is(unit, "count"))
        unit.len = 0;
    bool is_bound = pc_is_upper_bound(context->profile, context->metric);
    pc_render_paragraph(
        context->out, context->view, PC_PLAIN, "Total %.*s: %s%s%.*s over %s rank%s%s",
        PC_BYTES_ARGS(pc_metric_name(dictionary, context->metric)),
        pc_render_context_figure(context, (double)context->total).text, unit.len ? " " : "",
        PC_BYTES_ARGS(unit), pc_figure_count((double)ranks).text, pc_plural(ranks),
        is_bound ? " (" PC_UPPER_BOUND_LABEL ")" : "");
    pc_buffer unknown = {0};
    pc_unknown_ranks_describe(context->profile, context->metric, &unknown);
    if (unknown.len)
        pc_render_paragraph(context->out, context->view, PC_YELLOW, "Left out as unknown: %s.",
                            pc_buffer_text(&unknown));
    pc_scratch_free(&unknown, context->out);
    if (estimated)
        pc_render_paragraph(context->out, context->view, PC_YELLOW,
                            "Call paths are estimated: pstats records only direct callers.");
    pc_buffer_add_byte(context->out, '\n');
}

void pc_render_context_rest(const pc_render_context *context, size_t shown, size_t count,
                            const char *noun) {
    if (context->view->form == PC_AS_TEXT && shown < count)
        pc_render_paragraph(
            context->out, context->view, PC_DIM, "(%s more %s%s; -n all shows them)",
            pc_figure_count((double)(count - shown)).text, noun, pc_plural(count - shown));
}

void pc_render_context_subject(const pc_render_context *context, pc_function subject,
                               bool is_first) {
    pc_buffer label = {0};
    pc_label_frame(&label, &context->labels, subject.frame);
    double cumulative = (double)subject.stat->cumulative;
    pc_buffer_add_text(context->out, is_first ? "" : "\n");
    pc_render_paragraph(context->out, context->view, PC_BOLD, "%s: %s in all (%s), %s self",
                        pc_buffer_text(&label), pc_render_context_figure(context, cumulative).text,
                        pc_figure_percent(cumulative, (double)context->whole).text,
                        pc_render_context_figure(context, (double)subject.stat->self).text);
    pc_scratch_free(&label, context->out);
}

void pc_render_context_end_subjects(const pc_render_context *context, size_t shown, size_t count) {
    if (context->view->form == PC_AS_TEXT && !count)
        pc_render_paragraph(context->out, context->view, PC_PLAIN, "No function matches.");
    if (context->view->form == PC_AS_TEXT && shown < count)
        pc_buffer_add_byte(context->out, '\n');
    pc_render_context_rest(context, shown, count, "matching function");
}

pc_figure pc_render_context_figure(const pc_render_context *context, double value) {
    return pc_figure_of(&context->profile->dictionary, context->metric, value);
}

void pc_render_context_share_cells(const pc_render_context *context, pc_table *table,
                                   pc_value value, pc_value whole) {
    pc_table_add_text(table, PC_PLAIN, pc_render_context_figure(context, (double)value).text);
    pc_table_add_text(table, PC_DIM, pc_figure_percent((double)value, (double)whole).text);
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
