/* One metric of a call tree, summed once so that any part of it can be sketched at little cost.
 * The sums are only to be looked at, so they are doubles, in the metric's base unit. */
#pragma once

#include "analysis/calltree/rows.h"
#include "merge/tree_index.h"

/* A node's measures. The weight, never negative, is the larger of the next two. */
enum {
    PC_WEIGHT,
    PC_VALUE,
    PC_BASELINE,
    PC_SAMPLES, /* this and the states are there only if the profile has states */
    PC_FIRST_STATE,
    PC_MEASURES = PC_FIRST_STATE + PC_STATES,
};

typedef struct {
    double self, inclusive; /* the latter counts recursion more than once */
} pc_frame_sums;

typedef struct {
    const pc_profile *profile; /* borrowed */
    uint32_t metric;
    pc_tree tree;
    size_t measures;
    double *self, *inclusive; /* by node, and then by measure */
    uint64_t *keys;           /* by node: a hash of its path, the same in every profile */
    pc_frame_sums *frames;
    bool is_per_rank; /* it compares runs of different sizes, by the mean of one rank */
} pc_terrain;

/* `profile` is sorted, and its stats are not looked at. `baseline` is a metric to compare with, or
 * PC_NONE. Free the terrain even if this fails. */
bool pc_terrain_init(pc_terrain *terrain, const pc_profile *profile, uint32_t metric,
                     uint32_t baseline, pc_error *err);
void pc_terrain_free(pc_terrain *terrain);

/* A hash of a frame's file, line and name. Keys have 48 bits. */
uint64_t pc_frame_key(const pc_dictionary *dictionary, uint32_t frame);
/* The node with that key, or PC_NONE. */
uint32_t pc_terrain_find(const pc_terrain *terrain, uint64_t key);
/* The weight of the stacks that have a frame which is marked in `marks`. Gives the heaviest node
 * with such a frame, or the root. */
double pc_terrain_weigh(const pc_terrain *terrain, const bool *marks, uint32_t *heaviest);
