/* Classifies every self value of a profile as either work or waiting.
 *
 * Work stays with the function that did it. All that runs beneath a waiting function is attributed
 * to the outermost such function, so one function can have a part of its time in several buckets.
 */
#pragma once

#include "analysis/functions/call_graph.h"
#include "analysis/imbalance/own_code.h"
#include "analysis/imbalance/wait_rules.h"
#include "merge/lookup.h"

typedef struct {
    uint32_t frame;
    uint32_t
        caller; /* of blocked time: the program's function that made the call, or else `frame` */
    bool waits;
    pc_wait_kind kind; /* by its name; in stats, work that is only called from waits waits too */
    bool in_use;       /* the function has stats, or a call path that is attributed here */
    pc_stat stat;      /* the function's, but `self` is what was attributed here */
    bool regrouped;    /* the profile lacks its spread, which is found from the ranks' values */
    bool is_complete;  /* its value is known in every rank; pc_rank_matrix_init sets the rest */
    bool has_spread;
    pc_spread_summary spread;
} pc_bucket;

typedef struct {
    PC_VECTOR(pc_bucket) list;
    uint32_t *home;    /* by frame: the bucket of its self value, but for what `of_node` moves */
    uint32_t *of_node; /* by node: the bucket of its self value; the root has PC_NONE */
    pc_value *node_self;
    uint32_t
        *blocked_of_node; /* by node: the bucket of its blocked time, or PC_NONE; may be NULL */
} pc_attribution;

/* Nothing waits in a metric such as bytes. Free the result even if this fails. */
bool pc_attribution_init(pc_attribution *attribution, const pc_profile *profile, uint32_t metric,
                         const pc_call_graph *graph, const pc_wait_rules *rules, pc_error *err);
/* Gives blocked time buckets of its own, one for each call and caller. `blocked` has that time by
 * node. False if memory ran out. */
bool pc_attribution_add_blocked(pc_attribution *attribution, const pc_profile *profile,
                                const pc_call_graph *graph, const pc_call_site *sites,
                                const pc_sparse_array *blocked);
void pc_attribution_free(pc_attribution *attribution);
