/* Draws flame graphs, as SVG files that need nothing else. */
#pragma once

#include "merge/profile.h"
#include "report/render/options.h"

typedef enum { PC_BY_MODULE, PC_BY_IMBALANCE } pc_flame_colours;

/* Zeroed options are the defaults. */
typedef struct {
    const char *title;
    const char *count_name; /* shows values as plain numbers of these */
    uint32_t width;         /* in pixels, or 0 to follow the window */
    bool inverted;          /* the root at the top */
    bool reverse;           /* join stacks from their innermost frames */
    pc_flame_colours colours;
} pc_flame_options;

enum { PC_FLAME_NARROWEST = 200, PC_FLAME_WIDEST = 100000 };

/* Of `view`, only the metric counts. PC_BY_IMBALANCE needs the spread of functions and nodes. */
bool pc_report_flame(const pc_profile *profile, const pc_render_options *view,
                     const pc_flame_options *options, pc_buffer *out, pc_error *err);

/* Draws `metric` of a sorted profile that has no stats. Unless `baseline` is PC_NONE, colours show
 * the change from that metric, and `caption` stands in for the total. */
bool pc_flame_draw(const pc_profile *profile, uint32_t metric, uint32_t baseline,
                   const char *caption, const pc_flame_options *options, pc_buffer *out,
                   pc_error *err);
