/* Selects the part of a call tree that is worth showing. The tree may be reversed, so that stacks
 * are joined from their innermost frames. It is unfolded only as far as it is selected. */
#pragma once

#include "analysis/calltree/view.h"

/* A node of the tree. In the reversed tree: the `depth` innermost frames of that node's stack. */
typedef struct {
    uint32_t node, depth;
} pc_call_path;

/* How many of the focus's nearest ancestors are selected, beside the root. */
enum { PC_FOCUS_ANCESTORS = 100 };

/* Zeroed options select every node that has any weight. */
typedef struct {
    bool reversed;       /* needs PC_WEIGH_WIDTH */
    uint32_t top;        /* a node to take as the root, unless reversed */
    pc_call_path focus;  /* only its subtree and its ancestors are selected */
    size_t max_nodes;    /* in the focus's subtree; the heaviest stay */
    uint32_t max_depth;  /* below the focus */
    pc_value min_weight; /* in the first metric */
    double min_share;    /* of the weight of the node `whole`, in any of the metrics */
    uint32_t whole;
} pc_subtree_options;

typedef struct {
    pc_value inclusive;
    pc_value self;  /* in the reversed tree, of the stacks whose outermost frame this is */
    pc_value other; /* the inclusive value of the children that were left out */
} pc_amounts;

typedef struct {
    pc_value weight;
    pc_value offset; /* the weight to its left, where siblings are in the order of their frames */
    pc_call_path path;
    uint32_t parent; /* an index among the selected; PC_NONE for the first */
    uint32_t frame;  /* PC_NONE for the root of all stacks */
    uint32_t others; /* how many children were left out */
    bool is_estimated;
} pc_subtree_node;

/* The root comes first, then the path down to the focus. The rest come heaviest first under
 * `max_nodes`, and otherwise level by level. */
typedef struct {
    const pc_calltree *tree; /* borrowed */
    PC_VECTOR(pc_subtree_node) nodes;
    PC_VECTOR(pc_amounts) amounts; /* by node, and then by the tree's column */
    uint32_t focus;                /* the deepest part of that path which has any weight */
    bool is_reversed;
    bool is_cut; /* reversing the rest would have taken too long */
} pc_subtree;

/* Fills `subtree`, which the caller frees. On failure it is left empty. */
bool pc_subtree_select(pc_subtree *subtree, const pc_calltree *tree,
                       const pc_subtree_options *options, pc_error *err);
void pc_subtree_free(pc_subtree *subtree);

/* A selected node's amounts, by column. */
static inline pc_amounts *pc_subtree_amounts(const pc_subtree *subtree, size_t index) {
    return subtree->amounts.items + index * subtree->tree->columns;
}

/* Among a node's amounts: the samples, followed by those in each state. NULL if there are none. */
static inline const pc_amounts *pc_amounts_samples(const pc_calltree *tree,
                                                   const pc_amounts *amounts) {
    size_t metrics = tree->options.metric_count;
    return tree->columns > metrics ? amounts + metrics : NULL;
}

/* The spread over ranks of a selected node's inclusive value in the first metric. False if it is
 * not known, as for a path that is reversed, joined or in a timeline. */
bool pc_subtree_spread(const pc_subtree *subtree, size_t index, pc_spread_summary *spread);
