#include "report/render/fields.h"

#include "analysis/calltree/search.h"
#include "analysis/imbalance/wait_rules.h"
#include "analysis/memory/allocations.h"
#include "base/text.h"
#include "merge/annotations.h"
#include "merge/frame_name.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

static bool is_csv(const pc_render_context *context) {
    return context->view->form == PC_AS_CSV;
}

static bool is_json(const pc_render_context *context) {
    return context->view->form == PC_AS_JSON;
}

/* A line of CSV is compact JSON values without their keys. */
static const char *key_in(const pc_render_context *context, const char *key) {
    return is_csv(context) ? NULL : key;
}

/* Rows */

void pc_rows_begin(pc_render_context *context, const char *key, const char *columns) {
    if (is_csv(context))
        pc_buffer_printf(context->out, "%s\n", columns);
    else if (is_json(context))
        pc_json_begin_array(&context->json, key);
}

void pc_rows_end(pc_render_context *context) {
    if (is_json(context))
        pc_json_end_array(&context->json);
}

void pc_row_begin(pc_render_context *context) {
    if (is_csv(context)) {
        context->json = (pc_json_writer){context->out, .compact = true};
    } else if (is_json(context)) {
        pc_json_newline(&context->json);
        pc_json_begin_object(&context->json, NULL);
    }
}

void pc_row_end(pc_render_context *context) {
    if (is_csv(context))
        pc_buffer_add_byte(context->out, '\n');
    else if (is_json(context))
        pc_json_end_object(&context->json);
}

/* Single fields */

static void add_csv_text(pc_buffer *out, pc_bytes text) {
    size_t first = 0;
    while (first < text.len && text.data[first] == ' ')
        first++;
    bool is_formula = first < text.len && text.data[first] && strchr("=+-@", text.data[first]);
    /* Semicolons part the cells in some locales, so they are quoted too. */
    bool is_quoted = is_formula || pc_bytes_find(text, ",") || pc_bytes_find(text, "\"") ||
                     pc_bytes_find(text, ";");
    pc_buffer_add_text(out, is_formula ? "\"'" : is_quoted ? "\"" : "");
    for (const uint8_t *quote; (quote = pc_bytes_find(text, "\""));) {
        pc_text_add_printable(out, pc_bytes_slice(text, 0, (size_t)(quote - text.data)));
        pc_buffer_add_text(out, "\"\"");
        text = pc_bytes_slice(text, (size_t)(quote - text.data) + 1, text.len);
    }
    pc_text_add_printable(out, text);
    pc_buffer_add_text(out, is_quoted ? "\"" : "");
}

void pc_put_text(pc_render_context *context, const char *key, pc_bytes text) {
    if (is_csv(context)) {
        pc_json_begin_value(&context->json, NULL);
        add_csv_text(context->out, text);
    } else {
        pc_json_put_bytes(&context->json, key, text);
    }
}

void pc_put_name(pc_render_context *context, const char *key, pc_bytes name) {
    if (name.len)
        pc_put_text(context, key, name);
    else
        pc_put_nulls(context, key);
}

void pc_put_integer(pc_render_context *context, const char *key, pc_value number) {
    pc_json_put_integer(&context->json, key_in(context, key), number);
}

void pc_put_double(pc_render_context *context, const char *key, double number) {
    if (is_csv(context) && !isfinite(number))
        pc_put_nulls(context, key);
    else
        pc_json_put_double(&context->json, key_in(context, key), number);
}

void pc_put_seconds(pc_render_context *context, const char *key, double seconds) {
    enum { MILLION = 1000000 };
    pc_json_put_exact(&context->json, key_in(context, key), (pc_value)round(seconds * MILLION),
                      MILLION);
}

void pc_put_bool(pc_render_context *context, const char *key, bool truth) {
    pc_json_put_bool(&context->json, key_in(context, key), truth);
}

void pc_put_value(pc_render_context *context, const char *key, pc_value value) {
    pc_put_scaled(context, key, &value, context->scale);
}

void pc_put_scaled(pc_render_context *context, const char *key, const pc_value *value,
                   int64_t scale) {
    if (value)
        pc_json_put_value(&context->json, key_in(context, key), *value, scale);
    else
        pc_put_nulls(context, key);
}

void pc_put_nulls(pc_render_context *context, const char *keys) {
    for (pc_bytes rest = pc_bytes_of(keys); rest.len;) {
        pc_bytes key = pc_bytes_split(&rest, ',');
        if (is_csv(context)) {
            pc_json_begin_value(&context->json, NULL);
        } else {
            pc_json_put_key(&context->json, key);
            pc_json_put_null(&context->json, NULL);
        }
    }
}

void pc_put_flag(pc_render_context *context, const char *key, bool is_set) {
    if (is_set)
        pc_json_put_bool(&context->json, key, true);
}

void pc_put_ranks(pc_render_context *context, const char *key, const pc_rankset *ranks) {
    enum { RANGES_ON_PAGE = 64 }; /* the odd ranks of thousands would outweigh all else */
    pc_rankset shown = context->is_for_page ? pc_rankset_head(ranks, RANGES_ON_PAGE) : *ranks;
    pc_json_begin_string(&context->json, key);
    pc_rankset_format(&shown, context->out);
    if (shown.len < ranks->len)
        pc_buffer_printf(context->out, ",... (%zu ranks)", pc_rankset_size(ranks));
    pc_json_end_string(&context->json);
}

void pc_put_id(pc_render_context *context, const char *key, uint64_t id) {
    pc_json_begin_string(&context->json, key);
    pc_buffer_printf(context->out, "%" PRIx64, id);
    pc_json_end_string(&context->json);
}

/* Groups of fields */

static void put_shown_frame(pc_render_context *context, uint32_t frame) {
    const pc_dictionary *dictionary = context->dictionary;
    pc_bytes file = pc_frame_file(dictionary, frame);
    pc_put_id(context, "id", pc_frame_key(dictionary, frame));
    pc_label_name(&context->scratch, dictionary, frame);
    pc_json_put_buffer(&context->json, "name", &context->scratch);
    pc_label_place(&context->scratch, &context->labels, frame);
    pc_put_text(context, "file", context->scratch.len ? file : pc_bytes_of(""));
    pc_json_put_buffer(&context->json, "place", &context->scratch);
    pc_put_text(context, "module", pc_frame_module(dictionary, frame));
    pc_wait_kind kind = context->waits ? context->waits[frame]
                                       : pc_known_wait(file, pc_frame_name(dictionary, frame));
    pc_put_flag(context, "waits",
                kind != PC_WORKS &&
                    pc_metric_is_clock(&context->profile->dictionary, context->metric));
}

void pc_put_frame(pc_render_context *context, uint32_t frame) {
    if (context->is_for_page) {
        put_shown_frame(context, frame);
        return;
    }
    pc_put_text(context, "file", pc_frame_file(context->dictionary, frame));
    pc_put_integer(context, "line", context->dictionary->frames.items[frame].line);
    pc_put_text(context, "name", pc_frame_name(context->dictionary, frame));
}

void pc_put_tree_frame(pc_render_context *context, uint32_t frame) {
    if (frame != PC_NONE) {
        pc_put_frame(context, frame);
        return;
    }
    pc_json_put_string(&context->json, "file", "");
    pc_put_integer(context, "line", 0);
    pc_json_put_string(&context->json, "name", "all");
}

void pc_put_calls(pc_render_context *context, const pc_stat *stat) {
    if (!pc_stat_has_calls(stat)) {
        pc_put_nulls(context, context->is_for_page ? "calls" : "calls,primitive_calls");
        return;
    }
    pc_put_integer(context, "calls", stat->calls);
    if (!context->is_for_page)
        pc_put_integer(context, "primitive_calls", pc_stat_primitive_calls(stat));
}

void pc_put_function(pc_render_context *context, pc_function function) {
    pc_put_frame(context, function.frame);
    if (!context->is_for_page || pc_values_have_metric(&context->profile->values, PC_CALLS))
        pc_put_calls(context, function.stat);
    pc_put_value(context, "self", function.stat->self);
    pc_put_value(context, "cumulative", function.stat->cumulative);
}

void pc_put_spread(pc_render_context *context, const pc_spread_summary *spread) {
    if (!spread) {
        pc_put_nulls(context, PC_SPREAD_COLUMNS);
        return;
    }
    pc_put_value(context, "min", spread->min);
    if (context->is_for_page) /* it works out the mean, and shows no deviation */
        pc_put_ranks(context, "ranks", spread->ranks);
    else if (spread->min == spread->max) /* rounding must not put their mean beside them */
        pc_put_value(context, "mean", spread->max);
    else
        pc_put_double(context, "mean", spread->mean / (double)context->scale);
    pc_put_value(context, "max", spread->max);
    if (!context->is_for_page)
        pc_put_double(context, "stddev", spread->deviation / (double)context->scale);
    pc_put_integer(context, "min_rank", spread->min_rank);
    pc_put_integer(context, "max_rank", spread->max_rank);
}

void pc_put_rank(pc_render_context *context, const pc_rank *row) {
    pc_put_integer(context, "rank", row->number);
    pc_put_text(context, "state", pc_bytes_of(pc_rank_state_name(row->state)));
    pc_put_name(context, "host", pc_dictionary_text(&context->profile->dictionary, row->host));
}

void pc_put_metric(pc_json_writer *json, const char *name_key, const pc_dictionary *dictionary,
                   uint32_t metric, pc_value total) {
    pc_json_put_bytes(json, name_key, pc_metric_name(dictionary, metric));
    pc_json_put_bytes(json, "unit", pc_metric_unit(dictionary, metric));
    pc_json_put_value(json, "total", total, pc_metric_scale(dictionary, metric));
}

void pc_put_unknown_ranks(pc_render_context *context, const pc_profile *profile, uint32_t metric) {
    pc_rankset unknown = {0};
    if (!pc_profile_unknown_ranks(profile, metric, &unknown))
        context->out->failure = ENOMEM;
    if (unknown.len)
        pc_put_ranks(context, "unknown_ranks", &unknown);
    pc_rankset_free(&unknown);
}

void pc_put_head(pc_render_context *context, uint32_t metric, pc_value total) {
    pc_put_integer(context, "ranks", pc_profile_rank_count(context->profile, metric));
    pc_put_metric(&context->json, "metric", &context->profile->dictionary, metric, total);
    if (metric == context->metric && context->whole > context->total)
        pc_put_value(context, "absolute_total", context->whole);
    pc_put_flag(context, "upper_bound", pc_is_upper_bound(context->profile, metric));
    pc_put_unknown_ranks(context, context->profile, metric);
    if (!context->window.has_from)
        return;
    pc_put_seconds(context, "from", context->window.from);
    pc_put_seconds(context, "to", context->window.to);
    context->has_told_window = true;
}

/* A whole report */

void pc_render_begin(pc_render_context *context, bool on_paths) {
    bool estimated = on_paths ? pc_metric_has_estimated_paths(context->profile, context->metric)
                              : context->profile->values.traits & PC_ESTIMATED;
    context->has_told_window |= context->view->form == PC_AS_TEXT;
    if (context->view->form == PC_AS_TEXT)
        pc_render_context_heading(context, estimated);
    if (!is_json(context))
        return;
    pc_json_begin_object(&context->json, NULL);
    pc_put_head(context, context->metric, context->total);
    if (on_paths || estimated)
        pc_put_bool(context, "estimated", estimated);
}

void pc_render_end(pc_render_context *context) {
    if (is_json(context))
        pc_json_end_object(&context->json);
}
