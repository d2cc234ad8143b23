/* The whole tree from which analysis/calltree/rows.c picks its rows. Skipped frames are gone from
 * it, and in a timeline a path has an item for each time that it was entered. */
#pragma once

#include "merge/tree_index.h"

typedef struct {
    uint32_t parent; /* an earlier item; PC_NONE for the first, which is the root */
    uint32_t frame;
    uint32_t node;  /* the first of those that it stands for */
    bool is_joined; /* it stands for several */
    pc_value start; /* in a timeline */
} pc_item;

/* Set `metrics` to their number, and leave the rest zero. */
typedef struct {
    size_t metrics;
    PC_VECTOR(pc_item) items;
    PC_VECTOR(pc_value) self; /* by item, and then by metric */
    uint32_t *item_of;        /* by node: the item with its self values; NULL in a timeline */
} pc_draft;

void pc_draft_free(pc_draft *draft);

/* `skips` is for the frames of pc_hidden_frames_is_skipped. These are false if memory ran out. */
bool pc_draft_sums(pc_draft *draft, const pc_profile *profile, const uint32_t *metrics, bool skips);
/* Of one metric. */
bool pc_draft_timeline(pc_draft *draft, const pc_profile *profile, const pc_tree *tree,
                       const pc_series *timeline, bool skips);
