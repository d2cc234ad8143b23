/* Turns the modules and scores of a flame graph's boxes into colours, and gives their legend. */
#pragma once

#include "analysis/calltree/scores.h"
#include "analysis/imbalance/wait_rules.h"

typedef enum { PC_PAINT_MODULE, PC_PAINT_IMBALANCE, PC_PAINT_CHANGE } pc_paint;

typedef struct {
    uint32_t colour; /* 0xRRGGBB */
    pc_bytes label;
} pc_swatch;

/* It owns no memory. */
typedef struct {
    const pc_subtree *boxes;
    pc_paint paint;
    const pc_wait_kind *waits; /* by frame, for PC_PAINT_IMBALANCE */
    pc_top_modules modules;
    pc_swatch legend[PC_TOP_MODULES + 1];
    size_t swatches;
} pc_palette;

/* False if memory ran out. */
bool pc_palette_init(pc_palette *palette, const pc_subtree *boxes, pc_paint paint,
                     const pc_wait_kind *waits);
uint32_t pc_palette_colour(const pc_palette *palette, size_t box);
