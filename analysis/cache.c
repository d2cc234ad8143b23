#include "analysis/cache.h"

#include "analysis/diff/diff.h"
#include "merge/transform/estimate_tree.h"
#include "merge/transform/merge_threads.h"

#include <pthread.h>
#include <stdatomic.h>

enum { KEPT_TREES = 3 };

typedef struct {
    const pc_profile *of; /* NULL while the entry is empty */
    uint32_t metric;
    uint64_t base; /* a cache's serial, or 0 */
    pc_profile both;
    pc_cached_tree cached;
} tree_entry;

struct pc_analysis_cache {
    const pc_profile *profile;
    uint64_t serial;

    pthread_mutex_t joining;
    const pc_profile *merged; /* NULL until it is known */
    pc_profile joined;

    pthread_mutex_t in_use;
    const pc_profile *trees[2]; /* by whether threads are split */
    pc_profile estimates[2];
    tree_entry entries[KEPT_TREES];
    size_t oldest_entry;
    pc_function_index function_index;
};

pc_analysis_cache *pc_analysis_cache_create(const pc_profile *profile) {
    static atomic_uint_least64_t serials;
    pc_analysis_cache *cache = malloc(sizeof *cache);
    if (cache)
        *cache = (pc_analysis_cache){.profile = profile,
                                     .serial = ++serials,
                                     .joining = PTHREAD_MUTEX_INITIALIZER,
                                     .in_use = PTHREAD_MUTEX_INITIALIZER};
    return cache;
}

static void clear_entry(tree_entry *old) {
    pc_calltree_destroy(old->cached.tree);
    free(old->cached.keys);
    pc_profile_free(&old->both);
    *old = (tree_entry){0};
}

static void clear_function_index(pc_function_index *old) {
    pc_function_table_free(&old->functions);
    pc_line_table_free(&old->lines);
    free(old->lines_frame);
    free(old->lines_total);
    *old = (pc_function_index){0};
}

void pc_analysis_cache_destroy(pc_analysis_cache *cache) {
    if (!cache)
        return;
    clear_function_index(&cache->function_index);
    for (size_t i = 0; i < KEPT_TREES; i++)
        clear_entry(&cache->entries[i]);
    for (size_t i = 0; i < PC_COUNT(cache->estimates); i++)
        pc_profile_free(&cache->estimates[i]);
    pc_profile_free(&cache->joined);
    free(cache);
}

const pc_profile *pc_analysis_cache_profile(pc_analysis_cache *cache, bool split, pc_error *err) {
    if (split)
        return cache->profile;
    pthread_mutex_lock(&cache->joining);
    if (!cache->merged && !pc_threads_are_split(cache->profile))
        cache->merged = cache->profile;
    if (!cache->merged) {
        pc_profile_free(&cache->joined);
        if (pc_threads_join(&cache->joined, cache->profile, err))
            cache->merged = &cache->joined;
    }
    const pc_profile *merged = cache->merged;
    pthread_mutex_unlock(&cache->joining);
    return merged;
}

void pc_analysis_cache_open(pc_analysis_cache *cache) {
    pthread_mutex_lock(&cache->in_use);
}

void pc_analysis_cache_close(pc_analysis_cache *cache) {
    pthread_mutex_unlock(&cache->in_use);
}

static bool add_tree(pc_cached_tree *cached, const pc_profile *profile, uint32_t metric,
                     uint32_t baseline, pc_error *err) {
    pc_calltree_options options = {.metrics = {metric, baseline},
                                   .metric_count = baseline == PC_NONE ? 1 : 2,
                                   .weighting = PC_WEIGH_WIDTH,
                                   .with_states = true,
                                   .with_frame_sums = true};
    cached->tree = pc_calltree_create(profile, &options, err);
    if (!cached->tree)
        return false;
    cached->keys = pc_calltree_keys(cached->tree);
    return cached->keys || pc_fail_nomem(err);
}

static bool add_own_tree(pc_analysis_cache *cache, tree_entry *entry, const char *name,
                         pc_error *err) {
    size_t split = entry->of != &cache->joined;
    if (!cache->trees[split]) {
        pc_profile_free(&cache->estimates[split]);
        cache->trees[split] = pc_profile_as_tree(entry->of, &cache->estimates[split], err);
    }
    const pc_profile *profile = cache->trees[split];
    uint32_t metric;
    if (!profile || !pc_profile_choose_metric(profile, name, &metric, err))
        return false;
    return add_tree(&entry->cached, profile, metric, PC_NONE, err);
}

static bool add_comparison(tree_entry *entry, const pc_profile *before, const char *name,
                           pc_error *err) {
    pc_diff diff;
    uint32_t metrics[PC_SIDES];
    bool ok = pc_diff_init(&diff, before, entry->of, name, err) &&
              pc_diff_join_trees(&diff, &entry->both, metrics, err);
    entry->cached.is_per_rank = diff.per_rank;
    pc_diff_free(&diff);
    return ok && add_tree(&entry->cached, &entry->both, metrics[PC_AFTER], metrics[PC_BEFORE], err);
}

const pc_cached_tree *pc_analysis_cache_tree(pc_analysis_cache *cache, const char *metric,
                                             bool split, pc_analysis_cache *base, pc_error *err) {
    const pc_profile *profile = pc_analysis_cache_profile(cache, split, err);
    const pc_profile *before = base ? pc_analysis_cache_profile(base, split, err) : profile;
    tree_entry wanted = {.of = profile, .base = base ? base->serial : 0};
    if (!profile || !before || !pc_profile_choose_metric(profile, metric, &wanted.metric, err))
        return NULL;
    for (const tree_entry *known = cache->entries; known < cache->entries + KEPT_TREES; known++)
        if (known->of == profile && known->metric == wanted.metric && known->base == wanted.base)
            return &known->cached;
    tree_entry *entry = &cache->entries[cache->oldest_entry++ % KEPT_TREES];
    clear_entry(entry);
    *entry = wanted;
    if (base ? add_comparison(entry, before, metric, err) : add_own_tree(cache, entry, metric, err))
        return &entry->cached;
    clear_entry(entry);
    return NULL;
}

/* Where a function has a frame for each line, all of them lead to the function's lines. */
static bool link_lines(pc_function_index *function_index) {
    const pc_dictionary *dictionary = &function_index->functions.profile->dictionary;
    const pc_line_table *lines = &function_index->lines;
    uint32_t *links = PC_NEW_ARRAY(uint32_t, dictionary->frames.len);
    uint32_t *listed = PC_NEW_ARRAY(uint32_t, dictionary->frames.len); /* by joined frame */
    function_index->lines_total = PC_NEW_ARRAY(pc_value, dictionary->frames.len);
    bool ok = links && listed && function_index->lines_total;
    for (size_t i = 0; ok && i < lines->functions.rows.len; i++) {
        pc_function function = lines->functions.rows.items[i];
        if (lines->joined)
            listed[lines->joined[function.frame]] = function.frame + 1;
        function_index->lines_total[function.frame] = function.stat->cumulative;
    }
    for (uint32_t frame = 0; ok && frame < dictionary->frames.len; frame++)
        links[frame] = lines->joined ? listed[lines->joined[frame]] - 1 : frame;
    free(listed);
    function_index->lines_frame = links;
    return ok;
}

static bool add_lines(pc_function_index *function_index, pc_error *err) {
    const pc_function_table *functions = &function_index->functions;
    pc_line_table *lines = &function_index->lines;
    bool has_lines = pc_line_table_of_all(lines, functions, err);
    if (!has_lines && err->code == PC_ERR_USAGE) { /* another metric has them */
        pc_line_table_free(lines);
        has_lines = pc_line_table_find(lines, functions->profile, NULL, "", err);
    }
    if (!has_lines) {
        pc_line_table_free(lines);
        if (err->code == PC_ERR_NOMEM)
            return false;
    }
    return link_lines(function_index) || pc_fail_nomem(err);
}

pc_function_index *pc_analysis_cache_functions(pc_analysis_cache *cache, const char *metric,
                                               bool with_lines, pc_error *err) {
    pc_selection all = {.keys = {PC_BY_CUMULATIVE}, .key_count = 1, .skips_edges = true};
    pc_function_index *function_index = &cache->function_index;
    const pc_profile *profile = pc_analysis_cache_profile(cache, false, err);
    uint32_t id;
    if (!profile || !pc_profile_choose_metric(profile, metric, &id, err))
        return NULL;
    if (function_index->functions.metric != id)
        clear_function_index(function_index);
    bool ok =
        function_index->functions.profile ||
        pc_function_table_select(&function_index->functions, profile, metric, &all, false, err);
    if (ok && with_lines && !function_index->lines_frame)
        ok = add_lines(function_index, err);
    if (ok)
        return function_index;
    clear_function_index(function_index);
    return NULL;
}
