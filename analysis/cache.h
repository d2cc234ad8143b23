/* Keeps what is worked out once from a profile and then serves many requests: the estimate of its
 * call tree, its sums, its function table. Any thread may use a cache while it has it open. */
#pragma once

#include "analysis/calltree/search.h"
#include "analysis/functions/line_table.h"

typedef struct pc_analysis_cache pc_analysis_cache;

/* The sorted `profile` outlives it. NULL if memory ran out. */
pc_analysis_cache *pc_analysis_cache_create(const pc_profile *profile);
/* `cache` may be NULL. */
void pc_analysis_cache_destroy(pc_analysis_cache *cache);

/* The profile, with its threads merged unless `split`. It needs no open cache, and lasts as long
 * as the cache. NULL on failure. */
const pc_profile *pc_analysis_cache_profile(pc_analysis_cache *cache, bool split, pc_error *err);

/* What the functions below return is valid until the cache is closed, and NULL on failure. A metric
 * is a name, or NULL for the default. */
void pc_analysis_cache_open(pc_analysis_cache *cache);
void pc_analysis_cache_close(pc_analysis_cache *cache);

typedef struct {
    pc_calltree *tree; /* weighed by width, with states and frame sums */
    uint64_t *keys;    /* of pc_calltree_keys */
    bool is_per_rank;  /* it compares runs of different sizes, by the mean of one rank */
} pc_cached_tree;

/* With a `base`, which need not be open, the tree's second metric has the values of that run. */
const pc_cached_tree *pc_analysis_cache_tree(pc_analysis_cache *cache, const char *metric,
                                             bool split, pc_analysis_cache *base, pc_error *err);

typedef struct {
    pc_function_table functions; /* by cumulative value, without edges */
    pc_line_table lines;         /* zeroed if there are none */
    uint32_t *lines_frame;       /* by frame: the one under which `lines` has its function */
    pc_value *lines_total; /* by that frame: the function's cumulative value in their metric */
} pc_function_index;

/* Only `functions` is filled in unless `with_lines`. */
pc_function_index *pc_analysis_cache_functions(pc_analysis_cache *cache, const char *metric,
                                               bool with_lines, pc_error *err);
