/* The reports of `profconcat memory`. The profile is sorted, and has both spreads. */
#pragma once

#include "merge/profile.h"
#include "report/render/options.h"

typedef struct {
    bool leaks; /* what was left at the end, not the high watermark */
} pc_memory_options;

/* Totals, the ranks that hold most, top lines, allocators and sizes; as text or JSON. */
bool pc_report_memory_stats(const pc_profile *profile, const pc_render_options *view,
                            const pc_memory_options *options, pc_buffer *out, pc_error *err);
/* A row for each stack. */
bool pc_report_memory_table(const pc_profile *profile, const pc_render_options *view,
                            const pc_memory_options *options, pc_buffer *out, pc_error *err);
/* The call tree, with bytes and allocations side by side. */
bool pc_report_memory_tree(const pc_profile *profile, const pc_render_options *view,
                           const pc_memory_options *options, pc_buffer *out, pc_error *err);
bool pc_report_memory_flame(const pc_profile *profile, const pc_memory_options *options,
                            pc_buffer *out, pc_error *err);

typedef struct {
    const char *series; /* PC_SERIES_HEAP, or PC_SERIES_RESIDENT, which NULL means too */
    double x0, x1;      /* in samples; NaN for the start and the end */
    bool plot;          /* SVG, whatever the view's form */
    bool is_drawn;      /* the JSON is for a plot, and so gets as many bins as the SVG */
} pc_timeline_options;

/* Memory over time: one rank with its stacks, or a band across many. */
bool pc_report_memory_timeline(const pc_profile *profile, const pc_render_options *view,
                               const pc_timeline_options *options, pc_buffer *out, pc_error *err);
