/* The rows of the `tree` report: a selection from the call tree in reading order, with the ranks of
 * each path, and with pyinstrument's rules for where to start and what to fold. */
#pragma once

#include "analysis/calltree/select.h"

/* Apart from the metrics, zeroed options give the whole tree, less what pyinstrument would hide of
 * its own sessions. */
typedef struct {
    uint32_t metrics[PC_CALLTREE_METRICS]; /* the first orders the rows */
    size_t metric_count;
    pc_subtree_options limits; /* of nodes, depth, weight and share */
    size_t budget;             /* stands in for max_nodes, but leaves the default cuts in force */
    bool has_min;              /* a minimum weight or share is given, even if it is 0 */
    bool cut_if_long;          /* without a minimum or max_nodes, cut a long tree at 1% */
    bool show_all;
    bool timeline;         /* calls in the order of PC_SERIES_TIMELINE; the profile has one rank */
    bool has_others_notes; /* its notes cover other ranks too, so a class must be their only one */
    bool trim;             /* start at the program's own top */
} pc_tree_rows_options;

typedef struct {
    const pc_subtree_node *node;
    const pc_amounts *amounts; /* by the tree's column */
    uint32_t parent;           /* a row; PC_NONE for the first */
    uint32_t class_name;       /* a string, or PC_EMPTY */
    uint32_t group;   /* the row that opens the run of library frames it is in, or PC_NONE */
    bool is_folded;   /* inside such a run, and of no interest of its own */
    bool owns_ranks;  /* or else they are the profile's, as for most rows */
    pc_rankset ranks; /* that took the path; empty if that is not known */
} pc_tree_row;

typedef struct {
    pc_tree_row *items;
    size_t len; /* never 0 */
    pc_calltree *tree;
    pc_subtree subtree;
    double default_share; /* the minimum that was applied without being asked for, or 0 */
    size_t left_out;      /* nodes */
} pc_tree_rows;

/* Fills `rows` from a sorted profile, and the caller frees them even if this fails. */
bool pc_tree_rows_init(pc_tree_rows *rows, const pc_profile *profile,
                       const pc_tree_rows_options *options, pc_error *err);
void pc_tree_rows_free(pc_tree_rows *rows);

static inline pc_calltree_source pc_tree_row_source(const pc_tree_rows *rows,
                                                    const pc_tree_row *row) {
    return pc_calltree_source_of(rows->tree, row->node->path.node);
}

static inline bool pc_tree_row_spread(const pc_tree_rows *rows, const pc_tree_row *row,
                                      pc_spread_summary *spread) {
    return pc_subtree_spread(&rows->subtree, (size_t)(row->node - rows->subtree.nodes.items),
                             spread);
}
