#include "report/tree.h"

#include "base/text.h"
#include "merge/transform/collapse_recursion.h"
#include "merge/transform/estimate_tree.h"
#include "report/render/json_values.h"
#include "report/tree_text.h"

static bool parse_least(const char *text, int64_t scale, pc_tree_rows_options *options,
                        pc_error *err) {
    pc_bytes number = pc_bytes_of(text);
    bool is_percent = pc_bytes_ends(number, "%");
    number.len -= is_percent;
    pc_value value;
    if (!pc_value_parse(number, is_percent ? PC_ONE : scale, &value) || value < 0 ||
        (is_percent && value > 100 * PC_ONE))
        return pc_fail(err, PC_ERR_USAGE,
                       "'%s' is neither a percentage such as 0.5%% nor a value such as 20", text);
    options->has_min = true;
    options->limits.min_weight = is_percent ? 0 : value;
    options->limits.min_share = is_percent ? pc_value_to_double(value, PC_ONE) / 100 : 0;
    return true;
}

bool pc_tree_check_least(const char *least, pc_error *err) {
    return parse_least(least, PC_ONE, &(pc_tree_rows_options){0}, err);
}

static void write_values(const pc_calltree *tree, const pc_tree_row *row, pc_buffer *out) {
    const pc_dictionary *dictionary = &tree->profile->dictionary;
    for (size_t i = 0; i < tree->options.metric_count; i++) {
        const pc_amounts *amounts = &row->amounts[i];
        int64_t scale = pc_metric_scale(dictionary, tree->options.metrics[i]);
        pc_buffer_add_text(out, i ? ", {\"inclusive\": " : "[{\"inclusive\": ");
        pc_json_value(out, amounts->inclusive, scale);
        pc_buffer_add_text(out, ", \"self\": ");
        pc_json_value(out, amounts->self, scale);
        pc_buffer_add_text(out, ", \"other\": ");
        pc_json_value(out, amounts->other, scale);
        pc_buffer_add_byte(out, '}');
    }
    pc_buffer_add_byte(out, ']');
}

static void write_states(const pc_amounts *samples, pc_buffer *out) {
    const char *separator = "";
    pc_buffer_add_byte(out, '{');
    for (size_t i = 0; samples && i < PC_STATES; i++) {
        if (!samples[1 + i].inclusive)
            continue;
        pc_buffer_printf(out, "%s\"%s\": ", separator, pc_state_names[i]);
        pc_json_value(out, samples[1 + i].inclusive, PC_ONE);
        separator = ", ";
    }
    pc_buffer_add_byte(out, '}');
}

#define NODE_KEYS                                                                                  \
    "parent,depth,file,line,name,class,inclusive,self,other,other_children,ranks," PC_SPREAD_KEYS  \
    ",estimated,folded,states"

static void write_identity(const pc_dictionary *dictionary, const pc_tree_row *row,
                           pc_records *records) {
    if (row->parent == PC_NONE)
        pc_record_nulls(records, 1);
    else
        pc_record_integer(records, row->parent);
    pc_record_integer(records, row->node->path.depth);
    if (row->node->frame != PC_NONE) {
        pc_record_frame(records, dictionary, row->node->frame);
    } else {
        pc_record_text(records, pc_bytes_of(""));
        pc_record_integer(records, 0);
        pc_record_text(records, pc_bytes_of("all"));
    }
    pc_record_name(records, pc_dictionary_text(dictionary, row->class_name));
}

static void write_node(const pc_render_context *context, const pc_tree_rows *rows,
                       const pc_tree_row *row, pc_records *records) {
    const pc_calltree *tree = rows->tree;
    const pc_amounts *amounts = row->amounts;
    write_identity(&context->profile->dictionary, row, records);
    pc_record_value(records, amounts->inclusive, context->scale);
    pc_record_value(records, amounts->self, context->scale);
    pc_record_value(records, amounts->other, context->scale);
    pc_record_integer(records, row->node->others);
    pc_record_key(records);
    pc_buffer_add_text(context->out, row->ranks.len ? "\"" : "null");
    pc_rankset_format(&row->ranks, context->out);
    pc_buffer_add_text(context->out, row->ranks.len ? "\"" : "");
    pc_summary spread;
    pc_render_context_spread_fields(context, records,
                                    pc_tree_row_spread(rows, row, &spread) ? &spread : NULL);
    pc_record_bool(records, row->node->is_estimated);
    pc_record_bool(records, row->is_folded);
    pc_record_key(records);
    write_states(pc_tree_row_samples(rows, row), context->out);
    if (tree->options.timeline)
        pc_record_value(records, row->source.start, context->scale);
    if (tree->options.metric_count > 1) {
        pc_record_key(records);
        write_values(tree, row, context->out);
    }
}

static void write_json(const pc_render_context *context, const pc_tree_rows *rows) {
    const pc_calltree *tree = rows->tree;
    pc_buffer *out = context->out;
    const char *keys = tree->options.timeline           ? NODE_KEYS ",start"
                       : tree->options.metric_count > 1 ? NODE_KEYS ",values"
                                                        : NODE_KEYS;
    pc_render_context_begin(context, "nodes", true);
    pc_records records = pc_records_begin(out, PC_AS_JSON, keys);
    for (size_t row = 0; row < rows->len; row++)
        write_node(context, rows, &rows->items[row], &records);
    pc_records_end(&records);
    for (size_t i = 0; tree->options.metric_count > 1 && i < tree->options.metric_count; i++) {
        pc_buffer_add_text(out, i ? ", {" : ", \"metrics\": [{");
        pc_json_head(out, context->profile, tree->options.metrics[i]);
        pc_buffer_add_text(out, i + 1 < tree->options.metric_count ? "}" : "}]");
    }
    pc_render_context_end(context);
}

static bool write_rows(pc_render_context *context, const pc_tree_options *options,
                       pc_tree_rows_options *wanted, pc_error *err) {
    if (options->least && !parse_least(options->least, context->scale, wanted, err))
        return false;
    pc_tree_rows rows;
    if (!pc_tree_rows_init(&rows, context->profile, wanted, err))
        return false;
    if (options->is_of_first_rank)
        context->total = pc_rank_total(context->profile->rows.items, context->metric);
    pc_tree_values values = options->self ? PC_TREE_SELF : PC_TREE_INCLUSIVE;
    bool ok = true;
    if (context->view->form == PC_AS_TEXT)
        ok = pc_tree_text(context, &rows, options->names_only ? PC_TREE_NAMES_ONLY : values);
    else
        write_json(context, &rows);
    pc_tree_rows_free(&rows);
    return ok || pc_fail_nomem(err);
}

static bool write_tree(const pc_profile *profile, const pc_render_options *view,
                       const pc_tree_options *options, pc_buffer *out, pc_error *err) {
    pc_tree_rows_options wanted = {
        .metric_count = PC_MAX(options->metric_count, 1),
        .limits = {.max_nodes = view->limit, .max_depth = options->depth},
        .cut_if_long = view->form == PC_AS_TEXT,
        .show_all = options->show_all,
        .timeline = options->timeline,
        .trim = options->trim};
    for (size_t i = 0; i < wanted.metric_count; i++) {
        const char *name = options->metric_count ? options->metrics[i] : view->metric;
        if (!pc_profile_choose_metric(profile, name, &wanted.metrics[i], err))
            return false;
    }
    pc_render_context context;
    bool ok = pc_render_context_init(&context, profile, wanted.metrics[0], view, out, err) &&
              write_rows(&context, options, &wanted, err);
    pc_render_context_free(&context);
    return ok;
}

bool pc_report_tree(const pc_profile *profile, const pc_render_options *view,
                    const pc_tree_options *options, pc_buffer *out, pc_error *err) {
    if (view->form == PC_AS_CSV)
        return pc_fail(err, PC_ERR_USAGE, "a tree is text or JSON, not CSV");
    pc_profile estimate;
    pc_profile collapsed = {0};
    const pc_profile *shown = pc_profile_as_tree(profile, &estimate, err);
    if (shown && options->collapse_recursion)
        shown = pc_collapse_recursion(&collapsed, shown, PC_ROOT, err) ? &collapsed : NULL;
    bool ok = shown && write_tree(shown, view, options, out, err);
    pc_profile_free(&collapsed);
    pc_profile_free(&estimate);
    return ok;
}
