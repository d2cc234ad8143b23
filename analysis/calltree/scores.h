/* Decides what the colour of a flame graph's box says: its module, its imbalance or its change. The
 * SVG file and the page only turn the results into their own inks. */
#pragma once

#include "analysis/calltree/select.h"

enum { PC_TOP_MODULES = 9, PC_SHADES = 256 };

/* The modules whose boxes cover the most, largest first. The names are borrowed from the profile.
 * There are none if most frames have bare names, which would leave the picture grey. */
typedef struct {
    pc_bytes names[PC_TOP_MODULES];
    size_t count;
    bool has_others;
} pc_top_modules;

/* False if memory ran out. */
bool pc_top_modules_find(pc_top_modules *top, const pc_subtree *subtree);
/* A number below PC_SHADES that depends on the name, to set a module's functions apart. */
unsigned pc_frame_shade(const pc_dictionary *dictionary, uint32_t frame);

/* The spread of a selected node or, where that is not known, of its function's self value. `kind`
 * says which. False if neither is known. The tree needs its frame sums. */
bool pc_box_spread(const pc_subtree *subtree, size_t index, pc_spread_kind *kind,
                   pc_spread_summary *spread);

/* In a tree of two metrics, the change from the second to the first: from -1 for gone to 1 for new.
 * Otherwise the imbalance: from 0 for none to 1 where the highest rank has twice the mean or more,
 * or NAN if it is not known. */
double pc_box_score(const pc_subtree *subtree, size_t index);

typedef struct {
    double score;
    const char *label;
} pc_score_mark;

/* The legend of the tree's scores. It ends with a NULL label. */
const pc_score_mark *pc_score_legend(const pc_calltree *tree);
