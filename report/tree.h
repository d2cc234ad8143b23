/* Reports the call tree, as text or JSON. */
#pragma once

#include "analysis/calltree/rows.h"
#include "report/render/context.h"

/* Zeroed options are the defaults. */
typedef struct {
    const char *metrics[PC_CALLTREE_METRICS]; /* side by side; with none, the view's */
    size_t metric_count;
    const char *least;         /* "2.5%", or a value in the first metric's base unit; or NULL */
    pc_tree_rows_options rows; /* but for what the fields above and the view decide */
    bool self, names_only, collapse_recursion, packed;
    bool is_of_first_rank; /* the total is that rank's, though the profile's sums are of more */
    bool with_ids;         /* of the functions, by which the page opens them */
} pc_tree_options;

/* The view's limit is a budget of nodes: the heaviest stay, and each tells the rest as "other".
 * Rank sets and maxima need the spread of nodes and, for stats, of functions. */
bool pc_report_tree(pc_render_context *context, const pc_tree_options *options, pc_error *err);
