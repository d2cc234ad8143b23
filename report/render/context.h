/* Holds the state of a report while it is written, and writes the text that reports share. */
#pragma once

#include "analysis/functions/function_table.h"
#include "analysis/imbalance/wait_rules.h"
#include "analysis/window.h"
#include "merge/lookup.h"
#include "proto/io/json/writer.h"
#include "report/render/format_number.h"
#include "report/render/frame_labels.h"
#include "report/render/options.h"

typedef struct {
    const pc_profile *profile;
    const pc_render_options *view;
    pc_buffer *out;
    pc_json_writer json;
    pc_time_window window; /* from which the profile was cut, in whole intervals */
    bool has_told_window;

    /* Set once the report has chosen its metric. */
    const pc_dictionary *dictionary; /* of the frames that it shows */
    uint32_t metric;
    int64_t scale;
    pc_value total;
    pc_value whole; /* what shares are taken of: the total without its signs */
    pc_labels labels;
    bool is_for_page;    /* its JSON is to be shown, and leaves out what the page does not use */
    pc_wait_kind *waits; /* by frame, if the user has named functions that wait; or NULL */
    pc_buffer scratch;   /* empty between uses */
} pc_render_context;

/* Sets what the report shows: a metric of its profile, or of one that it made from that. */
void pc_render_context_set(pc_render_context *context, const pc_profile *profile, uint32_t metric);
/* Gives it labels, if it has none. */
bool pc_render_context_label(pc_render_context *context, pc_error *err);
/* Sets it, and gives it labels if the view is text. */
bool pc_render_context_init(pc_render_context *context, const pc_profile *profile, uint32_t metric,
                            pc_error *err);
void pc_render_context_free(pc_render_context *context);

/* Writes text, made printable, as a paragraph that is broken at spaces to fit the width. */
PC_PRINTF(3)
void pc_render_paragraph(const pc_render_context *context, pc_tint tint, const char *format, ...);
/* "Total time: 9.15 s over 4 ranks". */
void pc_render_context_heading(const pc_render_context *context, bool estimated);
/* "from 1.2 s to 3.4 s of the run, in whole intervals". */
void pc_render_context_describe_window(const pc_render_context *context, pc_buffer *out);
/* Writes `context->scratch` as a paragraph, and empties it. */
void pc_render_context_flush(pc_render_context *context, pc_tint tint);
/* In text, says how many of `count` rows were left out, if any. */
void pc_render_context_rest(const pc_render_context *context, size_t shown, size_t count,
                            const char *noun);

/* For a report with a section for each function that matched: a section's title in text, and the
 * line that follows the last section. */
void pc_render_context_subject(const pc_render_context *context, pc_function subject,
                               bool is_first);
void pc_render_context_end_subjects(const pc_render_context *context, size_t shown, size_t count);

pc_figure pc_render_context_figure(const pc_render_context *context, double value);
/* What the parts of a function are shares of: its cumulative value, unless negative values may have
 * cancelled that, and then the whole. */
static inline pc_value pc_render_context_base(const pc_render_context *context,
                                              pc_function subject) {
    return context->whole > context->total ? context->whole : subject.stat->cumulative;
}
/* One cell with a value of the metric. */
void pc_figure_cell(const pc_render_context *context, pc_table *table, double value);
/* Two cells: the value, and its share of `whole`. */
void pc_render_context_share_cells(const pc_render_context *context, pc_table *table,
                                   pc_value value, pc_value whole);
/* Four cells: the minimum, mean and maximum, and the maximum's rank. `spread` may be NULL. */
void pc_render_context_spread_cells(const pc_render_context *context, pc_table *table,
                                    const pc_spread_summary *spread);
/* One cell: "177/1" as in pstats, or nothing if the inputs count no calls. */
void pc_render_context_calls_cell(const pc_render_context *context, pc_table *table,
                                  const pc_stat *stat);
