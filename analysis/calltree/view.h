/* The call tree that the text report, the flame graph and the page all show. Values are summed over
 * subtrees once, so that select.h can then pick any part of the tree at little cost. */
#pragma once

#include "merge/lookup.h"

enum { PC_CALLTREE_METRICS = 8, PC_STATES = 6 };
enum { PC_CALLTREE_COLUMNS = PC_CALLTREE_METRICS + 1 + PC_STATES };

/* The texts of PC_NOTE_STATE. */
extern const char *const pc_state_names[PC_STATES];

/* A node's weight decides whether it is shown, and in which order. It is never negative, so that no
 * child outweighs its parent. This is what each stack adds to it. */
typedef enum {
    PC_WEIGH_MAGNITUDE, /* for each metric, the absolute value */
    PC_WEIGH_WIDTH,     /* one weight: the largest of 0, the first metric and the second, if any */
} pc_weighting;

typedef struct {
    uint32_t metrics[PC_CALLTREE_METRICS];
    size_t metric_count; /* at least 1 */
    pc_weighting weighting;
    bool with_states; /* if the profile has any, adds a column of samples and one for each state */
    bool with_frame_sums;
    bool skip_hidden;          /* the children of pyinstrument's hidden frames move up */
    const pc_series *timeline; /* of the one metric: a path gets a node each time it is entered */
} pc_calltree_options;

/* Only nodes with some weight are linked and counted. Siblings are in the order of their ids. */
typedef struct {
    uint32_t first_child, next_sibling; /* 0 for none */
    uint32_t size;                      /* of the subtree */
} pc_calltree_link;

/* What a node stands for in the profile. */
typedef struct {
    uint32_t node;  /* the first, if there are several */
    bool is_joined; /* there are several */
    pc_value start; /* in a timeline, the value before it */
} pc_calltree_source;

/* A function's sums in the first metric. */
typedef struct {
    pc_value self;
    double inclusive; /* counts recursion more than once */
} pc_frame_sums;

typedef struct {
    const pc_profile *profile; /* borrowed */
    pc_calltree_options options;
    pc_population population;
    size_t len;
    const pc_node *nodes; /* parents come before their children */
    pc_calltree_link *links;

    size_t columns; /* the metrics, and then any samples and states */
    pc_sparse_array self[PC_CALLTREE_COLUMNS];
    pc_value *inclusive[PC_CALLTREE_COLUMNS];
    size_t weight_count;
    pc_value *weights[PC_CALLTREE_METRICS]; /* may be the same array as `inclusive` */
    pc_frame_sums *frames;                  /* if asked for */

    /* These stay empty where the nodes are the profile's own: with no timeline or skipping. */
    PC_VECTOR(pc_node) own_nodes;
    PC_VECTOR(pc_calltree_source) sources;
    uint32_t *node_of; /* by the profile's node; NULL in a timeline */
} pc_calltree;

/* Returns the tree of a sorted profile, whose stats are not looked at, or NULL with `err` set. */
pc_calltree *pc_calltree_create(const pc_profile *profile, const pc_calltree_options *options,
                                pc_error *err);
/* `tree` may be NULL. */
void pc_calltree_destroy(pc_calltree *tree);

static inline pc_value pc_calltree_self(const pc_calltree *tree, size_t column, uint32_t node) {
    const pc_value *self = PC_FIND(&tree->self[column], pc_value, node);
    return self ? *self : 0;
}

/* The PC_WEIGH_WIDTH weight of a stack with these self values, by column. */
static inline pc_value pc_calltree_width(const pc_calltree *tree, const pc_value *self) {
    return PC_MAX(PC_MAX(self[0], self[tree->options.metric_count > 1]), 0);
}

static inline pc_calltree_source pc_calltree_source_of(const pc_calltree *tree, uint32_t node) {
    return tree->sources.len ? tree->sources.items[node] : (pc_calltree_source){node};
}

/* The node that has the self values of one of the profile's nodes. Not for a timeline. */
static inline uint32_t pc_calltree_node_of(const pc_calltree *tree, uint32_t profile_node) {
    return tree->node_of ? tree->node_of[profile_node] : profile_node;
}
