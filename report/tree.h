/* Reports the call tree, as text or JSON. */
#pragma once

#include "analysis/calltree/view.h"
#include "report/render/options.h"

/* Zeroed options are the defaults. */
typedef struct {
    const char *metrics[PC_CALLTREE_METRICS]; /* side by side; with none, the view's */
    size_t metric_count;
    const char *least; /* "2.5%", or a value in the first metric's base unit; or NULL */
    uint32_t depth;    /* or 0 for all */
    uint32_t budget;   /* of nodes, if the view has no limit; or 0 */
    bool self, names_only;
    bool trim, collapse_recursion;
    bool show_all, timeline;
    bool is_of_first_rank; /* the total is that rank's, though the profile's sums are of more */
} pc_tree_options;

/* The view's limit is a budget of nodes: the heaviest stay, and each tells the rest as "other".
 * Rank sets and maxima need the spread of nodes and, for stats, of functions. */
bool pc_report_tree(const pc_profile *profile, const pc_render_options *view,
                    const pc_tree_options *options, pc_buffer *out, pc_error *err);
