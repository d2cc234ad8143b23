/* What the reports that list functions have in common. */
#pragma once

#include "analysis/functions/function_table.h"
#include "merge/lookup.h"
#include "report/render/format_number.h"
#include "report/render/frame_labels.h"
#include "report/render/records.h"

/* One report in the making. */
typedef struct {
    const pc_profile *profile;
    const pc_render_options *view;
    pc_buffer *out;
    uint32_t metric;
    int64_t scale;
    pc_value total;
    pc_labels labels; /* for text only */
} pc_render_context;

/* Free the sheet even if this fails. */
bool pc_render_context_init(pc_render_context *context, const pc_profile *profile, uint32_t metric,
                            const pc_render_options *view, pc_buffer *out, pc_error *err);
void pc_render_context_free(pc_render_context *context);

/* Opens the report. Text names the metric, its total and the ranks. JSON is left where the value
 * of `key` belongs. `on_paths` is for a report that shows call paths, and says if they are guessed.
 */
void pc_render_context_begin(const pc_render_context *context, const char *key, bool on_paths);
void pc_render_context_end(const pc_render_context *context);
/* In text, says how many of `count` rows were left out, if any. */
void pc_render_context_rest(const pc_render_context *context, size_t shown, size_t count,
                            const char *noun);

/* For a report with a section for each function that matched: a section's title in text, and what
 * takes the place of pc_render_context_end. */
void pc_render_context_subject(const pc_render_context *context, pc_function subject,
                               bool is_first);
void pc_render_context_end_subjects(const pc_render_context *context, size_t shown, size_t count);

pc_figure pc_render_context_figure(const pc_render_context *context, double value);
/* Two cells: the value, and its share of `whole`. */
void pc_render_context_share_cells(const pc_render_context *context, pc_table *table,
                                   pc_value value, pc_value whole);
/* One cell: "177/1" as in pstats, or nothing if the inputs count no calls. */
void pc_render_context_calls_cell(const pc_render_context *context, pc_table *table,
                                  const pc_stat *stat);

#define PC_FUNCTION_KEYS "file,line,name,calls,primitive_calls,self,cumulative"
void pc_render_context_function_fields(const pc_render_context *context, pc_records *records,
                                       pc_function function);
#define PC_SPREAD_KEYS "min,mean,max,stddev,min_rank,max_rank"
/* `summary` is NULL where the spread is not known. */
void pc_render_context_spread_fields(const pc_render_context *context, pc_records *records,
                                     const pc_summary *summary);
