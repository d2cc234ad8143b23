#include "report/pstats_text.h"

#include "base/text.h"

typedef struct {
    const pc_selection *selection;
    pc_function_table functions;
    pc_callers_callees relatives;
    int64_t scale;
    pc_buffer *out;
    pc_buffer raw, word;
} printer;

/* This and the next are valid until either is called again. */
static const char *name_of(printer *p, uint32_t frame) {
    p->raw.len = p->word.len = 0;
    pc_standard_name(&p->raw, &p->functions.profile->dictionary, frame);
    pc_text_add_printable(&p->word, pc_buffer_bytes(&p->raw));
    return pc_buffer_text(&p->word);
}

static const char *counts_of(printer *p, pc_value calls, pc_value primitive_calls) {
    if (primitive_calls < 0)
        return "?";
    p->word.len = 0;
    pc_value_format(&p->word, calls, 1);
    if (primitive_calls != calls) {
        pc_buffer_add_byte(&p->word, '/');
        pc_value_format(&p->word, primitive_calls, 1);
    }
    return pc_buffer_text(&p->word);
}

static const char *single_count_of(printer *p, const pc_stat *stat) {
    return pc_stat_has_calls(stat) ? counts_of(p, stat->calls, stat->calls) : "?";
}

static int code_points(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

static void put_time(const printer *p, pc_value time, pc_value divisor) {
    if (divisor > 0)
        pc_buffer_printf(p->out, " %8.3f", pc_value_to_double(time, p->scale) / (double)divisor);
    else
        pc_buffer_printf(p->out, " %8s", "");
}

/* As Python's repr. */
static void put_restriction(printer *p, pc_restriction rule) {
    if (rule.kind != PC_MATCHING) {
        pc_json_put_double(&(pc_json_writer){p->out}, NULL, rule.amount);
        pc_buffer_add_text(p->out, rule.kind == PC_FIRST_FRACTION && rule.amount == 0 ? ".0" : "");
        return;
    }
    char quote = strchr(rule.pattern, '\'') && !strchr(rule.pattern, '"') ? '"' : '\'';
    p->raw.len = 0;
    for (const char *c = rule.pattern; *c; c++)
        pc_buffer_printf(&p->raw, *c == quote || *c == '\\' ? "\\%c" : "%c", *c);
    pc_buffer_add_byte(p->out, (uint8_t)quote);
    pc_text_add_printable(p->out, pc_buffer_bytes(&p->raw));
    pc_buffer_add_byte(p->out, (uint8_t)quote);
}

static void put_order(printer *p) {
    static const char *const orders[] = {
        [PC_BY_SELF] = "internal time",
        [PC_BY_CUMULATIVE] = "cumulative time",
        [PC_BY_CALLS] = "call count",
        [PC_BY_PRIMITIVE_CALLS] = "primitive call count",
        [PC_BY_FILE] = "file name",
        [PC_BY_LINE] = "line number",
        [PC_BY_NAME] = "function name",
        [PC_BY_STANDARD_NAME] = "standard name",
        [PC_BY_NAME_FILE_LINE] = "name/file/line",
    };
    for (size_t i = 0; i < PC_MAX(p->selection->key_count, 1); i++)
        pc_buffer_printf(p->out, "%s%s",
                         i ? ", " : "   Ordered by: ", orders[p->selection->keys[i]]);
    pc_buffer_add_byte(p->out, '\n');
    size_t before = p->functions.graph.functions->len;
    for (size_t i = 0; i < p->selection->restriction_count; before = p->functions.left[i++]) {
        if (p->functions.left[i] == before)
            continue;
        pc_buffer_printf(p->out, "   List reduced from %zu to %zu due to restriction <", before,
                         p->functions.left[i]);
        put_restriction(p, p->selection->restrictions[i]);
        pc_buffer_add_text(p->out, ">\n");
    }
    pc_buffer_add_byte(p->out, '\n');
}

static void put_totals(printer *p) {
    const pc_sparse_array *all = p->functions.graph.functions;
    pc_stat sum = {0};
    for (size_t slot = 0; slot < all->len; slot++)
        pc_stat_add(&sum, &PC_CELLS(all, pc_stat)[slot]);
    pc_buffer_printf(p->out, "%9s%s function calls ", "", single_count_of(p, &sum));
    if (pc_stat_primitive_calls(&sum) != sum.calls)
        pc_buffer_printf(p->out, "(%s primitive calls) ",
                         counts_of(p, sum.primitive_calls, sum.primitive_calls));
    pc_value total = pc_values_total(&p->functions.profile->values, p->functions.metric);
    pc_buffer_printf(p->out, "in %.3f seconds\n\n", pc_value_to_double(total, p->scale));
}

static void put_stats(printer *p) {
    put_totals(p);
    if (!p->functions.rows.len)
        return;
    put_order(p);
    pc_buffer_add_text(p->out,
                       "   ncalls  tottime  percall  cumtime  percall filename:lineno(function)\n");
    for (size_t i = 0; i < p->functions.rows.len; i++) {
        const pc_stat *stat = p->functions.rows.items[i].stat;
        pc_buffer_printf(p->out, "%9s", counts_of(p, stat->calls, stat->primitive_calls));
        put_time(p, stat->self, 1);
        put_time(p, stat->self, pc_stat_has_calls(stat) ? stat->calls : 0);
        put_time(p, stat->cumulative, 1);
        put_time(p, stat->cumulative, stat->primitive_calls);
        pc_buffer_printf(p->out, " %s\n", name_of(p, p->functions.rows.items[i].frame));
    }
    pc_buffer_add_text(p->out, "\n\n");
}

static void put_timed_edge(printer *p, pc_function edge, int indent) {
    pc_buffer_printf(p->out, "%*s%*s", indent ? indent + 1 : 0, "", indent ? 9 : 7,
                     counts_of(p, edge.stat->calls, edge.stat->primitive_calls));
    put_time(p, edge.stat->self, 1);
    put_time(p, edge.stat->cumulative, 1);
    pc_buffer_printf(p->out, "  %s\n", name_of(p, edge.frame));
}

/* An edge that is only a count is shown with the whole time of the function at its other end. */
static void put_counted_edge(printer *p, pc_function edge, int indent) {
    const pc_stat *other = PC_FIND(p->functions.graph.functions, pc_stat, edge.frame);
    pc_buffer_printf(p->out, "%*s%s", indent ? indent + 3 : 0, "", name_of(p, edge.frame));
    pc_buffer_printf(p->out, "(%s)", single_count_of(p, edge.stat));
    put_time(p, other ? other->cumulative : 0, 1);
    pc_buffer_add_byte(p->out, '\n');
}

static bool put_calls(printer *p, pc_relation relation, pc_error *err) {
    pc_callers_callees *relatives = &p->relatives;
    if (!pc_callers_callees_init(relatives, &p->functions, relation, err))
        return false;
    const pc_function_list *rows = &p->functions.rows;
    bool up = relation == PC_CALLERS;
    bool timed = pc_function_table_have_timed_edges(&p->functions);
    int width = 0;
    for (size_t i = 0; i < rows->len; i++) {
        int needed = code_points(name_of(p, rows->items[i].frame)) + 2;
        width = PC_MAX(width, needed);
    }
    put_order(p);
    pc_buffer_printf(p->out, "%-*s%s\n", width, "Function ", up ? "was called by..." : "called...");
    if (timed && p->functions.graph.edges->len)
        pc_buffer_printf(p->out, "%*s    ncalls  tottime  cumtime\n", width, "");
    for (size_t i = 0; i < rows->len; i++) {
        if (!pc_callers_callees_find(relatives, rows->items[i].frame, err))
            return false;
        const char *name = name_of(p, rows->items[i].frame);
        pc_buffer_printf(p->out, "%s%*s%s %s", name, width - code_points(name), "",
                         up ? "<-" : "->", relatives->found.len ? "" : "\n");
        for (size_t at = 0; at < relatives->found.len; at++) {
            pc_function edge = relatives->found.items[at];
            (pc_stat_has_times(edge.stat) ? put_timed_edge : put_counted_edge)(p, edge,
                                                                               at ? width : 0);
        }
    }
    pc_buffer_add_text(p->out, "\n\n");
    return true;
}

bool pc_pstats_text(const pc_render_context *context, const pc_selection *selection,
                    const pc_relation *relation, pc_error *err) {
    const pc_render_options *view = context->view;
    pc_selection limited = *selection;
    printer p = {.selection = &limited, .out = context->out};
    pc_restriction limit = {PC_FIRST_COUNT, view->limit, ""};
    if (view->limit && !pc_selection_add(&limited, limit, err))
        return false;
    bool ok =
        pc_function_table_select(&p.functions, context->profile, view->metric, &limited, true, err);
    if (ok) {
        p.scale = pc_metric_scale(&context->profile->dictionary, p.functions.metric);
        if (!relation)
            put_stats(&p);
        else if (p.functions.rows.len)
            ok = put_calls(&p, *relation, err);
    }
    pc_callers_callees_free(&p.relatives);
    pc_function_table_free(&p.functions);
    pc_scratch_free(&p.raw, p.out);
    pc_scratch_free(&p.word, p.out);
    return ok;
}

bool pc_prepare_pstats_text(pc_report_request *request, pc_error *err) {
    if (request->wanted_form & ~(unsigned)PC_FORM_TEXT)
        return pc_fail(err, PC_ERR_USAGE, "--pstats is text, and has no other form");
    request->forms = PC_FORM_TEXT;
    return true;
}
