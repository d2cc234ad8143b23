/* The reports of `profconcat memory`. The profile is sorted, and has both spreads. */
#pragma once

#include "report/render/context.h"

/* Totals, the ranks that hold most, top lines, allocators and sizes; as text or JSON. With `leaks`,
 * this and the next show what was left at the end, and not the high watermark. */
bool pc_report_memory_stats(pc_render_context *context, bool leaks, pc_error *err);
/* A row for each stack. */
bool pc_report_memory_table(pc_render_context *context, bool leaks, pc_error *err);

typedef struct {
    const char *series; /* PC_SERIES_HEAP, or PC_SERIES_RESIDENT, which NULL means too */
    double x0, x1;      /* in samples; NaN for the start and the end */
    bool is_drawn;      /* the JSON is for a plot, and so gets as many bins as the SVG */
} pc_timeline_options;

/* Memory over time: one rank with its stacks, or a band across many. */
bool pc_report_memory_timeline(pc_render_context *context, const pc_timeline_options *options,
                               pc_error *err);
