/* Writes the headings, cells and fields that the memory reports share. */
#pragma once

#include "analysis/memory/allocations.h"
#include "analysis/memory/usage_over_time.h"
#include "report/memory/memory.h"
#include "report/render/fields.h"

/* The frames below `ancestor` down to `node`. The caller frees their `items`. */
pc_ids pc_memory_path(pc_render_context *context, uint32_t ancestor, uint32_t node);
/* The same as a JSON array of "name (file:line)". */
void pc_put_stack(pc_render_context *context, const char *key, uint32_t ancestor, uint32_t node);
/* "name (file:line)" with the whole file name. */
void pc_frame_in_full(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame);
/* A cell with the innermost frames of `node`, the callers last. */
void pc_memory_stack_cell(pc_render_context *context, pc_table *table, pc_tint tint, uint32_t node);

/* A blank line and a title. */
void pc_memory_section(pc_render_context *context, const char *title);
/* "Peak memory of 4 ranks: 80.8 MiB in 700 allocations", and what to know about that figure. */
void pc_memory_heading(pc_render_context *context, pc_memory_metrics metrics, bool leaks);
/* "Cut off: rank 2 after 4.90 s, with 35.7 MiB allocated", if any rank was. */
void pc_memory_cut_ranks(pc_render_context *context);
/* Those notes as the JSON arrays "memory_notes", and "leak_notes" for leaks alone. */
void pc_memory_put_notes(pc_render_context *context);
/* Opens a JSON object with the same totals. */
void pc_memory_json_head(pc_render_context *context, pc_memory_metrics metrics);

/* "rank 3", or "rank 3 on node17"; raw, like a label. */
void pc_rank_label(pc_buffer *out, const pc_dictionary *dictionary, const pc_rank *row);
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
void pc_timeline_plot(pc_render_context *context, const pc_usage_over_time *timeline,
                      const char *series);
