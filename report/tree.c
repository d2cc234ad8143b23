#include "base/text.h"
#include "merge/transform/collapse_recursion.h"
#include "merge/transform/estimate_tree.h"
#include "report/render/json_values.h"
#include "report/tree_internal.h"

static bool parse_least(const char *text, int64_t scale, pc_outline_options *options,
                        pc_error *err) {
    pc_bytes number = pc_bytes_of(text);
    bool is_percent = pc_bytes_ends(number, "%");
    number.len -= is_percent;
    pc_value value;
    if (!pc_value_parse(number, is_percent ? PC_ONE : scale, &value) || value < 0 ||
        (is_percent && value > 100 * PC_ONE))
        return pc_fail(err, PC_ERR_USAGE,
                       "'%s' is neither a percentage such as 0.5%% nor a value such as 20", text);
    options->has_least = true;
    options->least = is_percent ? 0 : value;
    options->least_share = is_percent ? pc_value_to_double(value, PC_ONE) / 100 : 0;
    return true;
}

bool pc_tree_check_least(const char *least, pc_error *err) {
    return parse_least(least, PC_ONE, &(pc_outline_options){0}, err);
}

bool pc_tree_page_spread(const pc_tree_page *page, size_t row, pc_summary *spread) {
    const pc_outline_row *here = &page->outline.rows.items[row];
    return !here->is_joined && !page->options->timeline &&
           pc_profile_spread(page->context.profile, page->population, page->metrics[0], PC_BY_NODE,
                             here->node, pc_outline_amounts(&page->outline, row)->inclusive,
                             spread);
}

static void write_values(const pc_tree_page *page, size_t row) {
    const pc_dictionary *dictionary = &page->context.profile->dictionary;
    pc_buffer *out = page->context.out;
    for (size_t i = 0; i < page->outline.metrics; i++) {
        const pc_amounts *amounts = &pc_outline_amounts(&page->outline, row)[i];
        int64_t scale = pc_metric_scale(dictionary, page->metrics[i]);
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

static void write_states(const pc_outline_row *row, pc_buffer *out) {
    const char *separator = "";
    pc_buffer_add_byte(out, '{');
    for (size_t i = 0; i < PC_STATES; i++) {
        if (!row->states[i])
            continue;
        pc_buffer_printf(out, "%s\"%s\": ", separator, pc_state_names[i]);
        pc_json_value(out, row->states[i], PC_ONE);
        separator = ", ";
    }
    pc_buffer_add_byte(out, '}');
}

#define NODE_KEYS                                                                                  \
    "parent,depth,file,line,name,class,inclusive,self,other,other_children,ranks," PC_SPREAD_KEYS  \
    ",estimated,folded,states"

static void write_identity(const pc_dictionary *dictionary, const pc_outline_row *row,
                           pc_records *records) {
    if (row->parent == PC_NONE)
        pc_record_nulls(records, 1);
    else
        pc_record_integer(records, row->parent);
    pc_record_integer(records, row->depth);
    if (row->frame != PC_NONE) {
        pc_record_frame(records, dictionary, row->frame);
    } else {
        pc_record_text(records, pc_bytes_of(""));
        pc_record_integer(records, 0);
        pc_record_text(records, pc_bytes_of("all"));
    }
    pc_record_name(records, pc_dictionary_text(dictionary, row->class_name));
}

static void write_node(const pc_tree_page *page, size_t index, pc_records *records) {
    const pc_render_context *context = &page->context;
    const pc_outline_row *row = &page->outline.rows.items[index];
    const pc_amounts *amounts = pc_outline_amounts(&page->outline, index);
    write_identity(&context->profile->dictionary, row, records);
    pc_record_value(records, amounts->inclusive, context->scale);
    pc_record_value(records, amounts->self, context->scale);
    pc_record_value(records, amounts->other, context->scale);
    pc_record_integer(records, row->others);
    pc_record_key(records);
    pc_buffer_add_text(context->out, row->ranks.len ? "\"" : "null");
    pc_rankset_format(&row->ranks, context->out);
    pc_buffer_add_text(context->out, row->ranks.len ? "\"" : "");
    pc_summary spread;
    pc_render_context_spread_fields(context, records,
                                    pc_tree_page_spread(page, index, &spread) ? &spread : NULL);
    pc_record_bool(records, row->is_estimated);
    pc_record_bool(records, row->is_folded);
    pc_record_key(records);
    write_states(row, context->out);
    if (page->options->timeline)
        pc_record_value(records, row->start, context->scale);
    if (page->outline.metrics > 1) {
        pc_record_key(records);
        write_values(page, index);
    }
}

static bool write_json(const pc_tree_page *page) {
    pc_buffer *out = page->context.out;
    const char *keys = page->options->timeline     ? NODE_KEYS ",start"
                       : page->outline.metrics > 1 ? NODE_KEYS ",values"
                                                   : NODE_KEYS;
    pc_render_context_begin(&page->context, "nodes", true);
    pc_records records = pc_records_begin(out, PC_AS_JSON, keys);
    for (size_t row = 0; row < page->outline.rows.len; row++)
        write_node(page, row, &records);
    pc_records_end(&records);
    for (size_t i = 0; page->outline.metrics > 1 && i < page->outline.metrics; i++) {
        pc_buffer_add_text(out, i ? ", {" : ", \"metrics\": [{");
        pc_json_head(out, page->context.profile, page->metrics[i]);
        pc_buffer_add_text(out, i + 1 < page->outline.metrics ? "}" : "}]");
    }
    pc_render_context_end(&page->context);
    return true;
}

static bool choose_metrics(const pc_profile *profile, const pc_render_options *view,
                           const pc_tree_options *options, uint32_t *metrics, pc_error *err) {
    for (size_t i = 0; i < options->metric_count; i++)
        if (!pc_profile_choose_metric(profile, options->metrics[i], &metrics[i], err))
            return false;
    return options->metric_count || pc_profile_choose_metric(profile, view->metric, metrics, err);
}

static bool write_tree(const pc_profile *profile, const pc_render_options *view,
                       const pc_tree_options *options, pc_buffer *out, pc_error *err) {
    pc_tree_page page = {.options = options};
    pc_outline_options wanted = {.depth = options->depth,
                                 .budget = view->limit,
                                 .tidy = view->form == PC_AS_TEXT,
                                 .show_all = options->show_all,
                                 .timeline = options->timeline,
                                 .trim = options->trim};
    bool ok = choose_metrics(profile, view, options, page.metrics, err) &&
              pc_render_context_init(&page.context, profile, page.metrics[0], view, out, err) &&
              (!options->least || parse_least(options->least, page.context.scale, &wanted, err)) &&
              pc_outline_init(&page.outline, profile, page.metrics,
                              PC_MAX(options->metric_count, 1), &wanted, err);
    page.population = pc_profile_population(profile, page.metrics[0]);
    if (ok && options->is_of_first_rank)
        page.context.total = pc_rank_total(profile->rows.items, page.metrics[0]);
    ok = ok &&
         ((view->form == PC_AS_TEXT ? pc_tree_page_text : write_json)(&page) || pc_fail_nomem(err));
    pc_outline_free(&page.outline);
    pc_render_context_free(&page.context);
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
