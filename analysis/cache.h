/* What is worked out once from a profile, and then serves many questions: the estimate of its call
 * tree, its sums, its function table. Any thread may use a cache while it has it open. */
#pragma once

#include "analysis/calltree/view.h"
#include "analysis/functions/callers_callees.h"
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

/* With a `base`, which need not be open, that is the baseline. */
const pc_terrain *pc_analysis_cache_terrain(pc_analysis_cache *cache, const char *metric,
                                            bool split, pc_analysis_cache *base, pc_error *err);
/* The root and the nodes with any weight, in a terrain of this cache. */
size_t pc_analysis_cache_count_nodes(pc_analysis_cache *cache, const pc_terrain *terrain);

typedef struct {
    pc_function_table functions;     /* by cumulative value */
    pc_callers_callees relatives[2]; /* by PC_CALLERS and PC_CALLEES */
    pc_line_table lines;             /* zeroed if there are none */
    uint32_t *lines_frame;           /* by frame: the one under which `lines` has its function */
    pc_value *lines_total; /* by that frame: the function's cumulative value in their metric */
} pc_function_index;

/* Only `functions` is filled in, and without its edges, unless `with_details`. */
pc_function_index *pc_analysis_cache_functions(pc_analysis_cache *cache, const char *metric,
                                               bool with_details, pc_error *err);
