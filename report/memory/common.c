#include "report/memory/common.h"

#include "base/text.h"
#include "merge/tree_index.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

pc_ids pc_memory_path(pc_render_context *context, uint32_t ancestor, uint32_t node) {
    pc_ids path = {0};
    if (!pc_path_between(context->dictionary->nodes.items, ancestor, node, &path))
        context->out->failure = ENOMEM;
    return path;
}

void pc_frame_in_full(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame) {
    pc_buffer_add_bytes(out, pc_frame_name(dictionary, frame));
    if (!pc_frame_file(dictionary, frame).len)
        return;
    pc_buffer_add_text(out, " (");
    pc_buffer_add_bytes(out, pc_frame_file(dictionary, frame));
    pc_buffer_printf(out, ":%" PRId64 ")", dictionary->frames.items[frame].line);
}

void pc_put_stack(pc_render_context *context, const char *key, uint32_t ancestor, uint32_t node) {
    pc_ids path = pc_memory_path(context, ancestor, node);
    pc_json_begin_array(&context->json, key);
    for (size_t i = 0; i < path.len; i++) {
        pc_frame_in_full(&context->scratch, context->dictionary, path.items[i]);
        pc_json_put_buffer(&context->json, NULL, &context->scratch);
    }
    pc_json_end_array(&context->json);
    free(path.items);
}

void pc_memory_stack_cell(pc_render_context *context, pc_table *table, pc_tint tint,
                          uint32_t node) {
    enum { SHOWN = 2 };
    for (int i = 0; i < SHOWN && node != PC_ROOT; i++) {
        pc_buffer_add_text(&table->scratch, i ? " < " : "");
        pc_label_frame(&table->scratch, &context->labels,
                       context->dictionary->nodes.items[node].frame);
        node = context->dictionary->nodes.items[node].parent;
    }
    pc_table_add_scratch(table, tint);
}

void pc_memory_section(pc_render_context *context, const char *title) {
    pc_buffer_add_byte(context->out, '\n');
    pc_render_paragraph(context, PC_BOLD, "%s", title);
}

static const char pools_note[] =
    "Python keeps the pools of freed small objects, and these look like leaks. "
    "To tell them apart, record with `memray run --trace-python-allocators`.";

static bool hides_objects(const pc_profile *profile) {
    return pc_profile_find_note(profile, PC_ROOT, PC_NOTE_UNTRACED_PYMALLOC) != PC_NONE;
}

/* This and describe_cut_ranks write to the context's scratch, and say whether they did. */
static bool describe_lacking_ranks(pc_render_context *context, uint32_t metric) {
    size_t lacking = pc_profile_population(context->profile, metric).unknown;
    if (lacking)
        pc_buffer_printf(&context->scratch, "This leaves out %zu rank%s with no memray capture.",
                         lacking, pc_plural(lacking));
    return lacking;
}

void pc_memory_heading(pc_render_context *context, pc_memory_metrics metrics, bool leaks) {
    const pc_profile *profile = context->profile;
    size_t ranks = pc_profile_rank_count(profile, metrics.bytes);
    pc_value count = pc_values_total(&profile->values, metrics.count);
    pc_render_paragraph(context, PC_BOLD, "%s memory of %zu rank%s: %s in %s allocation%s%s",
                        leaks ? "Leaked" : "Peak", ranks, pc_plural(ranks),
                        pc_show_bytes(pc_values_total(&profile->values, metrics.bytes)).text,
                        pc_show_count(count).text, count == PC_ONE ? "" : "s",
                        pc_is_upper_bound(profile, metrics.bytes) ? " (" PC_UPPER_BOUND_LABEL ")"
                                                                  : "");
    if (describe_lacking_ranks(context, metrics.bytes))
        pc_render_context_flush(context, PC_YELLOW);
    if (leaks && hides_objects(profile))
        pc_render_paragraph(context, PC_DIM, "%s", pools_note);
}

static bool describe_cut_ranks(pc_render_context *context) {
    const pc_dictionary *dictionary = &context->profile->dictionary;
    pc_cut_ranks cut = pc_cut_ranks_of(context->profile);
    if (!cut.first)
        return false;
    uint32_t leaked = pc_profile_find_metric(context->profile, PC_METRIC_LEAKED_BYTES);
    pc_value held = leaked == PC_NONE ? 0 : pc_rank_total(cut.first, leaked);
    pc_buffer *text = &context->scratch;
    if (cut.ranks > 1)
        pc_buffer_printf(text, "Cut off: %zu ranks, %s ", cut.ranks,
                         isfinite(cut.seconds) ? "first" : "such as");
    else
        pc_buffer_add_text(text, "Cut off: ");
    pc_rank_label(text, dictionary, cut.first);
    if (isfinite(cut.seconds))
        pc_buffer_printf(text, " after %s", pc_show_seconds(cut.seconds).text);
    if (cut.first->files > 1)
        pc_buffer_printf(text, ", in some of its %" PRIu32 " files", cut.first->files);
    else if (held)
        pc_buffer_printf(text, ", with %s allocated", pc_show_bytes(held).text);
    return true;
}

void pc_memory_cut_ranks(pc_render_context *context) {
    if (describe_cut_ranks(context))
        pc_render_context_flush(context, PC_YELLOW);
}

void pc_memory_put_notes(pc_render_context *context) {
    pc_json_writer *json = &context->json;
    uint32_t peak = pc_profile_find_metric(context->profile, PC_METRIC_PEAK_BYTES);
    pc_json_begin_array(json, "memory_notes");
    if (peak != PC_NONE && describe_lacking_ranks(context, peak))
        pc_json_put_buffer(json, NULL, &context->scratch);
    if (describe_cut_ranks(context))
        pc_json_put_buffer(json, NULL, &context->scratch);
    pc_json_end_array(json);
    pc_json_begin_array(json, "leak_notes");
    if (hides_objects(context->profile))
        pc_json_put_string(json, NULL, pools_note);
    pc_json_end_array(json);
}

void pc_memory_json_head(pc_render_context *context, pc_memory_metrics metrics) {
    pc_json_begin_object(&context->json, NULL);
    pc_put_head(context, metrics.bytes, context->total);
    pc_put_value(context, "allocations", pc_values_total(&context->profile->values, metrics.count));
}

void pc_rank_label(pc_buffer *out, const pc_dictionary *dictionary, const pc_rank *row) {
    pc_buffer_printf(out, "rank %" PRIu32 "%s", row->number, row->host == PC_EMPTY ? "" : " on ");
    pc_buffer_add_bytes(out, pc_dictionary_text(dictionary, row->host));
}

void pc_rank_cells(pc_table *table, const pc_dictionary *dictionary, const pc_rank *row) {
    bool is_cut = row->state == PC_RANK_CUT;
    pc_table_printf(table, is_cut ? PC_YELLOW : PC_PLAIN, "%s%" PRIu32, is_cut ? "(cut) " : "",
                    row->number);
    pc_table_add(table, PC_PLAIN, pc_dictionary_text(dictionary, row->host));
}
