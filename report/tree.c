#include "report/tree.h"

#include "base/cancel.h"
#include "base/text.h"
#include "merge/transform/collapse_recursion.h"
#include "merge/transform/estimate_tree.h"
#include "report/registry.h"
#include "report/render/fields.h"
#include "report/render/packed.h"
#include "report/tree_packed.h"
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

static void put_amounts(pc_json_writer *json, const pc_amounts *amounts, int64_t scale) {
    pc_json_put_value(json, "inclusive", amounts->inclusive, scale);
    pc_json_put_value(json, "self", amounts->self, scale);
    pc_json_put_value(json, "other", amounts->other, scale);
}

static void put_values(pc_json_writer *json, const pc_calltree *tree, const pc_amounts *amounts) {
    pc_json_begin_array(json, "values");
    for (size_t i = 0; i < tree->options.metric_count; i++) {
        pc_json_begin_object(json, NULL);
        put_amounts(json, &amounts[i],
                    pc_metric_scale(&tree->profile->dictionary, tree->options.metrics[i]));
        pc_json_end_object(json);
    }
    pc_json_end_array(json);
}

static void put_node(pc_render_context *context, const pc_tree_rows *rows, const pc_tree_row *row) {
    pc_json_writer *json = &context->json;
    if (row->parent == PC_NONE)
        pc_json_put_null(json, "parent");
    else
        pc_put_integer(context, "parent", row->parent);
    pc_put_integer(context, "depth", row->node->path.depth);
    pc_put_tree_frame(context, row->node->frame);
    pc_put_name(context, "class", pc_dictionary_text(context->dictionary, row->class_name));
    put_amounts(json, row->amounts, context->scale);
    pc_put_integer(context, "other_children", row->node->others);
    if (row->ranks.len)
        pc_put_ranks(context, "ranks", &row->ranks);
    else
        pc_json_put_null(json, "ranks");
    pc_spread_summary spread;
    pc_put_spread(context, pc_tree_row_spread(rows, row, &spread) ? &spread : NULL);
    pc_put_bool(context, "estimated", row->node->is_estimated);
    pc_put_bool(context, "folded", row->is_folded);
    const pc_amounts *samples = pc_amounts_samples(rows->tree, row->amounts);
    pc_json_begin_object(json, "states");
    for (size_t i = 0; samples && i < PC_STATES; i++)
        if (samples[1 + i].inclusive)
            pc_json_put_value(json, pc_state_names[i], samples[1 + i].inclusive, PC_ONE);
    pc_json_end_object(json);
    if (rows->tree->options.timeline)
        pc_put_value(context, "start", pc_tree_row_source(rows, row).start);
    if (rows->tree->options.metric_count > 1)
        put_values(json, rows->tree, row->amounts);
}

static void put_nodes(pc_render_context *context, const pc_tree_rows *rows, bool with_ids) {
    pc_rows_begin(context, "nodes", NULL);
    for (size_t i = 0; i < rows->len && !pc_is_cancelled(i); i++) {
        pc_row_begin(context);
        put_node(context, rows, &rows->items[i]);
        uint32_t frame = rows->items[i].node->frame;
        if (with_ids && frame != PC_NONE)
            pc_put_id(context, "id", pc_frame_key(context->dictionary, frame));
        pc_row_end(context);
    }
    pc_rows_end(context);
}

static void put_metrics(pc_render_context *context, const pc_calltree_options *options) {
    if (options->metric_count == 1)
        return;
    pc_json_begin_array(&context->json, "metrics");
    for (size_t i = 0; i < options->metric_count; i++) {
        uint32_t metric = options->metrics[i];
        pc_json_begin_object(&context->json, NULL);
        pc_put_head(context, metric, pc_values_total(&context->profile->values, metric));
        pc_json_end_object(&context->json);
    }
    pc_json_end_array(&context->json);
}

static bool write_rows(pc_render_context *context, const pc_tree_options *options,
                       const pc_tree_rows *rows) {
    if (options->is_of_first_rank)
        context->whole = context->total =
            pc_rank_total(context->profile->rows.items, context->metric);
    pc_tree_values values = options->self ? PC_TREE_SELF : PC_TREE_INCLUSIVE;
    pc_render_begin(context, true);
    if (context->view->form == PC_AS_TEXT)
        return pc_tree_text(context, rows, options->names_only ? PC_TREE_NAMES_ONLY : values);
    if (!options->packed)
        put_nodes(context, rows, options->with_ids);
    else if (!pc_tree_put_packed(context, rows))
        return false;
    put_metrics(context, &rows->tree->options);
    pc_render_end(context);
    return !pc_is_cancelled(0);
}

static bool write_tree(pc_render_context *context, const pc_profile *profile,
                       const pc_tree_options *options, pc_error *err) {
    pc_tree_rows_options wanted = options->rows;
    wanted.metric_count = PC_MAX(options->metric_count, 1);
    wanted.limits.max_nodes = context->view->limit;
    wanted.cut_if_long = context->view->form == PC_AS_TEXT;
    for (size_t i = 0; i < wanted.metric_count; i++) {
        const char *name = options->metric_count ? options->metrics[i] : context->view->metric;
        if (!pc_profile_choose_metric(profile, name, &wanted.metrics[i], err))
            return false;
    }
    if (!pc_render_context_init(context, profile, wanted.metrics[0], err))
        return false;
    if (options->least && !parse_least(options->least, context->scale, &wanted, err))
        return false;
    pc_tree_rows rows;
    bool ok = pc_tree_rows_init(&rows, profile, &wanted, err);
    if (ok && !write_rows(context, options, &rows))
        ok = pc_fail_nomem(err);
    pc_tree_rows_free(&rows);
    return ok;
}

bool pc_report_tree(pc_render_context *context, const pc_tree_options *options, pc_error *err) {
    if (options->packed && !pc_packed_check(context, err))
        return false;
    pc_profile estimate;
    pc_profile collapsed = {0};
    const pc_profile *shown = pc_profile_as_tree(context->profile, &estimate, err);
    if (shown && options->collapse_recursion)
        shown = pc_collapse_recursion(&collapsed, shown, PC_ROOT, err) ? &collapsed : NULL;
    bool ok = shown && write_tree(context, shown, options, err);
    pc_profile_free(&collapsed);
    pc_profile_free(&estimate);
    return ok;
}

static bool parse_metric(const char *value, void *field, pc_error *err) {
    pc_tree_options *tree = field;
    if (tree->metric_count == PC_COUNT(tree->metrics))
        return pc_fail(err, PC_ERR_USAGE, "at most %zu fit side by side", PC_COUNT(tree->metrics));
    tree->metrics[tree->metric_count++] = value;
    return true;
}

static bool parse_min(const char *value, void *field, pc_error *err) {
    return parse_least(value, PC_ONE, &(pc_tree_rows_options){0}, err) &&
           pc_parse_text(value, field, err);
}

#define TREE(field) offsetof(pc_tree_options, field)

static const pc_option option_table[] = {
    {"metric", 0, "NAME", parse_metric, 0, "what to measure; repeat it for several columns"},
    {"self", 0, NULL, pc_parse_flag, TREE(self), "show self values, not inclusive ones"},
    {"depth", 0, "N", pc_parse_count, TREE(rows.limits.max_depth), "show N levels below the top"},
    {"min", 0, "N%|VALUE", parse_min, TREE(least),
     "leave out smaller subtrees (default: 1% in long text)"},
    {"names-only", 0, NULL, pc_parse_flag, TREE(names_only),
     "show function names and nothing else"},
    {"trim", 0, NULL, pc_parse_flag, TREE(rows.trim), "start at the program's own top level"},
    {"collapse-recursion", 0, NULL, pc_parse_flag, TREE(collapse_recursion),
     "show a function that calls itself as one node"},
    {"show-all", 0, NULL, pc_parse_flag, TREE(rows.show_all),
     "show small subtrees, and the frames that\npyinstrument hides"},
    {"timeline", 0, NULL, pc_parse_flag, TREE(rows.timeline),
     "show one rank's calls in time order"},
    {"packed", 0, NULL, pc_parse_flag, TREE(packed),
     "with --json, print the rows as packed columns"},
    {0},
};

static bool prepare(pc_report_request *request, pc_error *err) {
    (void)err;
    pc_tree_options *tree = request->settings;
    tree->rows.budget = request->budget == PC_ALL_ROWS ? 0 : request->budget;
    request->view.metric = tree->metrics[0];
    request->needs.timeline = tree->rows.timeline;
    return true;
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    return pc_report_tree(context, call->request->settings, err);
}

const pc_report pc_tree_report = {
    .name = "tree",
    .summary = "the call tree",
    .description =
        "Shows the call tree of all ranks, with the heaviest calls first. Plain pstats\n"
        "dumps have no call paths, so their tree is an estimate, which is marked with ~.\n"
        "\n"
        "Examples:\n"
        "  profconcat tree --min 2% 'prof.%d'\n"
        "  profconcat tree --metric time --metric calls --depth 4 job.pcprof\n"
        "  profconcat tree --timeline --ranks 3 'rank.%d.pyisession'\n",
    .forms = PC_FORM_TEXT | PC_FORM_JSON,
    .takes = PC_TAKES_WINDOW | PC_TAKES_LIMIT | PC_TAKES_BUDGET,
    .options = option_table,
    .settings_size = sizeof(pc_tree_options),
    .needs = {PC_KEEP_FUNCTION_SPREAD | PC_KEEP_NODE_SPREAD},
    .prepare = prepare,
    .render = render,
};
