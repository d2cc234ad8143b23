/* The heaviest nodes beneath one place of a call tree, or of its inverse, in which stacks are
 * joined from their innermost frames. The tree is unfolded heaviest first, and only that far. */
#pragma once

#include "analysis/calltree/view.h"

/* A place is a node. In the inverse it is the `depth` innermost frames of a node's stack. */
typedef struct {
    uint32_t node, depth;
} pc_place;

typedef struct {
    pc_place focus; /* zeroed for the root */
    bool inverted;
    uint32_t budget; /* of rows beneath the focus */
} pc_sketch_options;

typedef struct {
    uint32_t parent; /* a row; PC_NONE for the first, which is the root */
    uint32_t frame;
    pc_place place;
    uint32_t more; /* children that were left out */
    double self;   /* its own value, or in the inverse that of the stacks that begin here */
    double sums[PC_MEASURES];
} pc_sketch_row;

/* How far below the focus a sketch reaches, and how many of the focus's ancestors it has. */
enum { PC_SKETCH_DEPTH = 1000, PC_SKETCH_ANCESTORS = 100 };

/* The root, the path down to the focus, and then the rest, the heaviest first. free(sketch.items)
 * releases it. */
typedef struct {
    pc_sketch_row *items;
    size_t len, cap;
    uint32_t focus; /* a row: the deepest part of the place that has any weight */
} pc_sketch;

/* `sketch` is zeroed. */
bool pc_sketch_draw(pc_sketch *sketch, const pc_terrain *terrain, const pc_sketch_options *options,
                    pc_error *err);
