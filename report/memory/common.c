#include "report/memory/common.h"

#include "base/text.h"
#include "merge/lookup.h"
#include "report/render/json_values.h"

#include <inttypes.h>
#include <math.h>

bool pc_draft_open(pc_draft *draft, const pc_profile *profile, const pc_render_options *view,
                   pc_buffer *out, pc_error *err) {
    *draft = (pc_draft){
        .profile = profile, .dictionary = &profile->dictionary, .view = view, .out = out};
    return pc_labels_init(&draft->labels, draft->dictionary, err);
}

bool pc_draft_close(pc_draft *draft, bool ok, pc_error *err) {
    pc_labels_free(&draft->labels);
    free(draft->path.items);
    return ok && (!draft->out_of_memory || pc_fail_nomem(err));
}

const pc_ids *pc_draft_path(pc_draft *draft, uint32_t ancestor, uint32_t node) {
    draft->out_of_memory |=
        !pc_path_between(draft->dictionary->nodes.items, ancestor, node, &draft->path);
    return &draft->path;
}

void pc_frame_in_full(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame) {
    pc_buffer_add_bytes(out, pc_frame_name(dictionary, frame));
    if (!pc_frame_file(dictionary, frame).len)
        return;
    pc_buffer_add_text(out, " (");
    pc_buffer_add_bytes(out, pc_frame_file(dictionary, frame));
    pc_buffer_printf(out, ":%" PRId64 ")", dictionary->frames.items[frame].line);
}

void pc_draft_json_path(pc_draft *draft, uint32_t ancestor, uint32_t node) {
    const pc_ids *path = pc_draft_path(draft, ancestor, node);
    pc_buffer text = {0};
    pc_buffer_add_byte(draft->out, '[');
    for (size_t i = 0; i < path->len; i++) {
        text.len = 0;
        pc_frame_in_full(&text, draft->dictionary, path->items[i]);
        pc_buffer_add_text(draft->out, i ? ", " : "");
        pc_text_add_json(draft->out, pc_buffer_bytes(&text));
    }
    pc_buffer_add_byte(draft->out, ']');
    pc_scratch_free(&text, draft->out);
}

void pc_draft_stack_cell(pc_draft *draft, pc_table *table, pc_tint tint, uint32_t node) {
    enum { SHOWN = 2 };
    for (int i = 0; i < SHOWN && node != PC_ROOT; i++) {
        pc_buffer_add_text(&table->scratch, i ? " < " : "");
        pc_label_frame(&table->scratch, &draft->labels, draft->dictionary->nodes.items[node].frame);
        node = draft->dictionary->nodes.items[node].parent;
    }
    pc_table_add_scratch(table, tint);
}

void pc_draft_section(pc_draft *draft, const char *title) {
    pc_buffer_add_byte(draft->out, '\n');
    pc_render_paragraph(draft->out, draft->view, PC_BOLD, "%s", title);
}

void pc_draft_total(pc_draft *draft, pc_memory_metrics metrics, bool leaks) {
    const pc_profile *profile = draft->profile;
    size_t lacking = pc_profile_population(profile, metrics.bytes).unknown;
    size_t ranks = pc_profile_rank_count(profile, metrics.bytes);
    pc_value count = pc_values_total(&profile->values, metrics.count);
    pc_render_paragraph(
        draft->out, draft->view, PC_BOLD, "%s memory of %zu rank%s: %s in %s allocation%s%s",
        leaks ? "Leaked" : "Peak", ranks, pc_plural(ranks),
        pc_show_bytes(pc_values_total(&profile->values, metrics.bytes)).text,
        pc_show_count(count).text, count == PC_ONE ? "" : "s",
        pc_is_upper_bound(profile, metrics.bytes) ? " (" PC_UPPER_BOUND_LABEL ")" : "");
    if (lacking)
        pc_render_paragraph(draft->out, draft->view, PC_YELLOW,
                            "This leaves out %zu rank%s with no memray capture.", lacking,
                            pc_plural(lacking));
    if (leaks && pc_profile_find_note(profile, PC_ROOT, PC_NOTE_UNTRACED_PYMALLOC) != PC_NONE)
        pc_render_paragraph(
            draft->out, draft->view, PC_DIM,
            "Python keeps the pools of freed small objects, and these look like leaks. "
            "To tell them apart, record with --trace-python-allocators.");
}

void pc_draft_cut_ranks(pc_draft *draft) {
    pc_cut_ranks cut = pc_cut_ranks_of(draft->profile);
    if (!cut.first)
        return;
    uint32_t leaked = pc_profile_find_metric(draft->profile, PC_METRIC_LEAKED_BYTES);
    pc_value held = leaked == PC_NONE ? 0 : pc_rank_total(cut.first, leaked);
    pc_buffer text = {0};
    if (cut.ranks > 1)
        pc_buffer_printf(&text, "Cut off: %zu ranks, %s ", cut.ranks,
                         isfinite(cut.seconds) ? "first" : "such as");
    else
        pc_buffer_add_text(&text, "Cut off: ");
    pc_rank_label(&text, draft->dictionary, cut.first);
    if (isfinite(cut.seconds))
        pc_buffer_printf(&text, " after %s", pc_show_seconds(cut.seconds).text);
    if (cut.first->files > 1)
        pc_buffer_printf(&text, ", in some of its %" PRIu32 " files", cut.first->files);
    else if (held)
        pc_buffer_printf(&text, ", with %s allocated", pc_show_bytes(held).text);
    pc_render_paragraph(draft->out, draft->view, PC_YELLOW, "%s", pc_buffer_text(&text));
    pc_scratch_free(&text, draft->out);
}

void pc_draft_json_head(pc_draft *draft, pc_memory_metrics metrics) {
    pc_buffer_add_byte(draft->out, '{');
    pc_json_head(draft->out, draft->profile, metrics.bytes);
    pc_buffer_add_text(draft->out, ", \"allocations\": ");
    pc_json_value(draft->out, pc_values_total(&draft->profile->values, metrics.count), PC_ONE);
}

void pc_rank_label(pc_buffer *out, const pc_dictionary *dictionary, const pc_rank *row) {
    pc_buffer_printf(out, "rank %" PRIu32 "%s", row->number, row->host == PC_EMPTY ? "" : " on ");
    pc_buffer_add_bytes(out, pc_dictionary_text(dictionary, row->host));
}

void pc_record_rank(pc_records *records, const pc_dictionary *dictionary, const pc_rank *row) {
    pc_record_integer(records, row->number);
    pc_record_name(records, pc_dictionary_text(dictionary, row->host));
    pc_record_text(records, pc_bytes_of(pc_rank_state_name(row->state)));
}

void pc_rank_cells(pc_table *table, const pc_dictionary *dictionary, const pc_rank *row) {
    bool is_cut = row->state == PC_RANK_CUT;
    pc_table_printf(table, is_cut ? PC_YELLOW : PC_PLAIN, "%s%" PRIu32, is_cut ? "(cut) " : "",
                    row->number);
    pc_table_add(table, PC_PLAIN, pc_dictionary_text(dictionary, row->host));
}
