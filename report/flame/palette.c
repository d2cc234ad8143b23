#include "report/flame/palette.h"

#include "merge/frame_name.h"

#include <math.h>

enum { NEUTRAL = 0xE3E1DC, UNKNOWN = 0xC4C9CF, EVEN = 0xF3EFE2, AMBER = 0xFBC566 };
enum { RED = 0xF0624D, BLUE = 0x5B9FE3, WAITING = 0xA9CCF0, WHITE = 0xFFFFFF };
enum { ORANGE = 0xF69D7E, YELLOW = 0xFAE080 };

/* Light enough for dark text. The light theme of web/page.css has the same, in this order. */
static const uint32_t module_colours[PC_TOP_MODULES] = {
    0x8FC0EE, 0xF6B877, 0x86D1B8, 0xE3ACD0, 0xEDE18A, 0xB4AEEA, 0xCBB39A, 0xF29590, 0xB5D47C};

static uint32_t mix(uint32_t from, uint32_t to, double share) {
    uint32_t mixed = 0;
    for (int shift = 0; shift < 24; shift += 8)
        mixed |=
            (uint32_t)lround((from >> shift & 0xFF) * (1 - share) + (to >> shift & 0xFF) * share)
            << shift;
    return mixed;
}

static uint32_t score_colour(pc_paint paint, double score) {
    if (paint == PC_PAINT_CHANGE)
        return mix(NEUTRAL, score > 0 ? RED : BLUE, fabs(score));
    return score < 0.5 ? mix(EVEN, AMBER, 2 * score) : mix(AMBER, RED, 2 * score - 1);
}

static uint32_t module_colour(const pc_palette *palette, uint32_t frame) {
    const pc_dictionary *dictionary = &palette->boxes->tree->profile->dictionary;
    double shade = pc_frame_shade(dictionary, frame) / (PC_SHADES - 1.0);
    if (!palette->modules.count)
        return mix(ORANGE, YELLOW, shade);
    pc_bytes module = pc_frame_module(dictionary, frame);
    size_t i = 0;
    while (i < palette->modules.count && !pc_bytes_equal(module, palette->modules.names[i]))
        i++;
    return mix(i < palette->modules.count ? module_colours[i] : NEUTRAL, WHITE, shade / 4);
}

/* Waiting is uneven because the work is, and would outshine its cause. */
static bool is_waiting(const pc_palette *palette, size_t box) {
    const pc_calltree *tree = palette->boxes->tree;
    const pc_dictionary *dictionary = &tree->profile->dictionary;
    uint32_t frame = palette->boxes->nodes.items[box].frame;
    return box && palette->paint == PC_PAINT_IMBALANCE &&
           pc_metric_is_clock(dictionary, tree->options.metrics[0]) &&
           palette->waits[frame] != PC_WORKS;
}

static void add_swatch(pc_palette *palette, uint32_t colour, pc_bytes label) {
    palette->legend[palette->swatches++] = (pc_swatch){colour, label};
}

bool pc_palette_init(pc_palette *palette, const pc_subtree *boxes, pc_paint paint,
                     const pc_wait_kind *waits) {
    *palette = (pc_palette){boxes, paint, waits};
    if (paint == PC_PAINT_MODULE) {
        if (!pc_top_modules_find(&palette->modules, boxes))
            return false;
        for (size_t i = 0; i < palette->modules.count; i++)
            add_swatch(palette, module_colours[i], palette->modules.names[i]);
        if (palette->modules.has_others)
            add_swatch(palette, NEUTRAL, pc_bytes_of("other"));
        return true;
    }
    for (const pc_score_mark *mark = pc_score_legend(boxes->tree); mark->label; mark++)
        add_swatch(palette, score_colour(paint, mark->score), pc_bytes_of(mark->label));
    size_t box = 0;
    while (box < boxes->nodes.len && !is_waiting(palette, box))
        box++;
    if (box < boxes->nodes.len)
        add_swatch(palette, WAITING, pc_bytes_of("waiting"));
    if (paint == PC_PAINT_IMBALANCE)
        add_swatch(palette, UNKNOWN, pc_bytes_of("not known"));
    return true;
}

uint32_t pc_palette_colour(const pc_palette *palette, size_t box) {
    if (palette->paint == PC_PAINT_MODULE)
        return box ? module_colour(palette, palette->boxes->nodes.items[box].frame) : NEUTRAL;
    if (is_waiting(palette, box))
        return WAITING;
    double score = pc_box_score(palette->boxes, box);
    if (isnan(score))
        return box ? UNKNOWN : NEUTRAL;
    return score_colour(palette->paint, score);
}
