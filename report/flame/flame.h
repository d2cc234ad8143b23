/* Draws flame graphs, as SVG files that need nothing else. */
#pragma once

#include "report/flame/palette.h"

/* Zeroed options are the defaults. */
typedef struct {
    const char *title;
    const char *count_name;    /* shows values as plain numbers of these */
    uint32_t width;            /* in pixels, or 0 to follow the window */
    bool inverted;             /* the root at the top */
    bool reverse;              /* join stacks from their innermost frames */
    pc_paint colours;          /* by module or by imbalance */
    const pc_wait_kind *waits; /* by frame; needed to colour by imbalance */
} pc_flame_options;

enum { PC_FLAME_NARROWEST = 200, PC_FLAME_WIDEST = 100000 };

/* Draws `metric` of a sorted profile that has no stats. Unless `baseline` is PC_NONE, colours show
 * the change from that metric, and `caption` stands in for the total. */
bool pc_flame_draw(const pc_profile *profile, uint32_t metric, uint32_t baseline,
                   const char *caption, const pc_flame_options *options, pc_buffer *out,
                   pc_error *err);
