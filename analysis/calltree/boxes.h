/* The boxes of a flame graph: the nodes of a call tree that are wide enough to be seen. */
#pragma once

#include "merge/tree_index.h"

/* What a box measures. Its weight, never negative, is its width. */
typedef struct {
    pc_value weight, value, baseline;
} pc_box_size;

typedef struct {
    pc_box_size size;
    pc_value start; /* the weight to its left */
    uint32_t frame; /* PC_NONE for the root */
    uint32_t node;  /* PC_NONE if stacks are reversed */
    uint32_t depth;
} pc_box;

/* A zeroed pc_boxes is empty; free(boxes.items) releases it. Parents precede their children. */
typedef struct {
    pc_box *items;
    size_t len, cap;
    uint32_t max_depth;
    bool is_thinned; /* some stacks end in boxes that were too narrow */
    bool is_cut;     /* deeper rows would have taken too long to find */
} pc_boxes;

typedef struct {
    uint32_t metric;
    uint32_t baseline; /* a metric to compare with, or PC_NONE; a stack weighs the larger one */
    bool reverse;      /* join stacks from their innermost frames */
    double narrowest;  /* as a share of the whole */
} pc_box_options;

/* `profile` is sorted. The root is always there. */
bool pc_boxes_find(pc_boxes *boxes, const pc_profile *profile, const pc_box_options *options,
                   pc_error *err);
