/* The colours of a flame graph's boxes, and the legend that explains them. */
#pragma once

#include "analysis/calltree/boxes.h"
#include "base/intern.h"
#include "merge/lookup.h"

typedef enum { PC_PAINT_MODULE, PC_PAINT_IMBALANCE, PC_PAINT_CHANGE } pc_paint;

typedef struct {
    uint32_t colour; /* 0xRRGGBB */
    pc_bytes label;
} pc_swatch;

enum { PC_SWATCHES = 10 };

/* Set the first three fields, and leave the rest zero. */
typedef struct {
    const pc_profile *profile;
    uint32_t metric;
    pc_paint paint;

    pc_swatch legend[PC_SWATCHES];
    size_t swatches;
    pc_population population;
    pc_sparse_array functions; /* what is known of each frame */
} pc_palette;

/* False if memory ran out. Free the palette either way. */
bool pc_palette_prepare(pc_palette *palette, const pc_boxes *boxes);
void pc_palette_free(pc_palette *palette);

uint32_t pc_palette_colour(const pc_palette *palette, const pc_box *box);
/* How the box is spread over ranks: its node's inclusive value, or where that is not known, its
 * function's self value. False if neither is. */
bool pc_palette_spread(const pc_palette *palette, const pc_box *box, pc_spread_kind *kind,
                       pc_summary *spread);
