/* What the memory reports share. */
#pragma once

#include "analysis/memory/allocations.h"
#include "analysis/memory/usage_over_time.h"
#include "report/memory/memory.h"
#include "report/render/format_number.h"
#include "report/render/frame_labels.h"
#include "report/render/records.h"

/* One report being written. */
typedef struct {
    const pc_profile *profile;
    const pc_dictionary *dictionary;
    const pc_render_options *view;
    pc_buffer *out;
    pc_labels labels;
    pc_ids path;
    bool out_of_memory;
} pc_draft;

/* Close the draft even if this fails. */
bool pc_draft_open(pc_draft *draft, const pc_profile *profile, const pc_render_options *view,
                   pc_buffer *out, pc_error *err);
/* Frees it, and gives `ok` unless memory ran out on the way. */
bool pc_draft_close(pc_draft *draft, bool ok, pc_error *err);

/* The frames below `ancestor` down to `node`, valid until the next call. */
const pc_ids *pc_draft_path(pc_draft *draft, uint32_t ancestor, uint32_t node);
/* The same as a JSON array of "name (file:line)". */
void pc_draft_json_path(pc_draft *draft, uint32_t ancestor, uint32_t node);
/* "name (file:line)" with the whole file name. */
void pc_frame_in_full(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame);
/* A cell with the innermost frames of `node`, the callers last. */
void pc_draft_stack_cell(pc_draft *draft, pc_table *table, pc_tint tint, uint32_t node);

/* A blank line and a title. */
void pc_draft_section(pc_draft *draft, const char *title);
/* "Peak memory of 4 ranks: 80.8 MiB in 700 allocations", and what to know about that figure. */
void pc_draft_total(pc_draft *draft, pc_memory_metrics metrics, bool leaks);
/* "Cut off: rank 2 after 4.90 s, with 35.7 MiB allocated", if any rank was. */
void pc_draft_cut_ranks(pc_draft *draft);
/* Opens a JSON object with the same totals. */
void pc_draft_json_head(pc_draft *draft, pc_memory_metrics metrics);

/* "rank 3", or "rank 3 on node17"; raw, like a label. */
void pc_rank_label(pc_buffer *out, const pc_dictionary *dictionary, const pc_rank *row);
/* The fields "rank,host,state". */
void pc_record_rank(pc_records *records, const pc_dictionary *dictionary, const pc_rank *row);
/* The cells of the columns "rank" and "host". */
void pc_rank_cells(pc_table *table, const pc_dictionary *dictionary, const pc_rank *row);

static inline pc_figure pc_show_bytes(pc_value bytes) {
    return pc_figure_bytes(pc_bytes_as_double(bytes));
}

static inline pc_figure pc_show_count(pc_value count) {
    return pc_figure_count(pc_value_to_double(count, PC_ONE));
}

static inline pc_figure pc_show_seconds(double seconds) {
    return seconds > 0 ? pc_figure_seconds(seconds) : (pc_figure){"0 s"};
}

static inline pc_figure pc_show_share(pc_value part, pc_value whole) {
    return pc_figure_percent((double)part, (double)whole);
}

/* "Resident memory of rank 3", or "Heap memory of 64 ranks". */
void pc_timeline_title(pc_buffer *out, const pc_dictionary *dictionary,
                       const pc_usage_over_time *timeline, const char *series);
/* "Samples 0 to 1,079 of 1,080", and whether they are exact. */
void pc_timeline_subtitle(pc_buffer *out, const pc_usage_over_time *timeline);
void pc_timeline_plot(pc_draft *draft, const pc_usage_over_time *timeline, const char *series);
