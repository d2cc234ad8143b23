#include "analysis/cache.h"

#include "analysis/diff/diff.h"
#include "merge/transform/estimate_tree.h"
#include "merge/transform/merge_lines.h"
#include "merge/transform/merge_threads.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAPS = 3 };

typedef struct {
    const pc_profile *of; /* NULL while the map is empty */
    uint32_t metric;
    uint64_t base; /* a cache's serial, or 0 */
    pc_profile both;
    pc_terrain terrain;
    size_t nodes; /* 0 until they are counted */
} map;

struct pc_analysis_cache {
    const pc_profile *profile;
    uint64_t serial;

    pthread_mutex_t joining;
    const pc_profile *merged; /* NULL until it is known */
    pc_profile joined;

    pthread_mutex_t in_use;
    const pc_profile *trees[2]; /* by whether threads are split */
    pc_profile estimates[2];
    map maps[MAPS];
    size_t oldest_map;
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

static void clear_map(map *old) {
    pc_terrain_free(&old->terrain);
    pc_profile_free(&old->both);
    *old = (map){0};
}

static void clear_gazetteer(pc_function_index *old) {
    pc_callers_callees_free(&old->relatives[PC_CALLERS]);
    pc_callers_callees_free(&old->relatives[PC_CALLEES]);
    pc_function_table_free(&old->functions);
    pc_line_table_free(&old->lines);
    free(old->lines_frame);
    free(old->lines_total);
    *old = (pc_function_index){0};
}

void pc_analysis_cache_destroy(pc_analysis_cache *cache) {
    if (!cache)
        return;
    clear_gazetteer(&cache->function_index);
    for (size_t i = 0; i < MAPS; i++)
        clear_map(&cache->maps[i]);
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

static bool survey(pc_analysis_cache *cache, map *new, const pc_profile *profile, const char *name,
                   pc_error *err) {
    size_t split = profile != &cache->joined;
    if (!cache->trees[split]) {
        pc_profile_free(&cache->estimates[split]);
        cache->trees[split] = pc_profile_as_tree(profile, &cache->estimates[split], err);
    }
    const pc_profile *tree = cache->trees[split];
    uint32_t metric;
    return tree && pc_profile_choose_metric(tree, name, &metric, err) &&
           pc_terrain_init(&new->terrain, tree, metric, PC_NONE, err);
}

static bool compare(map *new, const pc_profile *before, const pc_profile *after, const char *name,
                    pc_error *err) {
    pc_diff diff;
    uint32_t metrics[PC_SIDES];
    bool ok =
        pc_diff_init(&diff, before, after, name, err) &&
        pc_diff_join_trees(&diff, &new->both, metrics, err) &&
        pc_terrain_init(&new->terrain, &new->both, metrics[PC_AFTER], metrics[PC_BEFORE], err);
    new->terrain.is_per_rank = diff.per_rank;
    pc_diff_free(&diff);
    return ok;
}

const pc_terrain *pc_analysis_cache_terrain(pc_analysis_cache *cache, const char *metric,
                                            bool split, pc_analysis_cache *base, pc_error *err) {
    const pc_profile *profile = pc_analysis_cache_profile(cache, split, err);
    const pc_profile *before = base ? pc_analysis_cache_profile(base, split, err) : profile;
    map wanted = {.of = profile, .base = base ? base->serial : 0};
    if (!profile || !before || !pc_profile_choose_metric(profile, metric, &wanted.metric, err))
        return NULL;
    for (const map *known = cache->maps; known < cache->maps + MAPS; known++)
        if (known->of == profile && known->metric == wanted.metric && known->base == wanted.base)
            return &known->terrain;
    map *new = &cache->maps[cache->oldest_map++ % MAPS];
    clear_map(new);
    *new = wanted;
    if (base ? compare(new, before, profile, metric, err)
             : survey(cache, new, profile, metric, err))
        return &new->terrain;
    clear_map(new);
    return NULL;
}

size_t pc_analysis_cache_count_nodes(pc_analysis_cache *cache, const pc_terrain *terrain) {
    map *known = cache->maps;
    while (&known->terrain != terrain)
        known++;
    if (known->nodes)
        return known->nodes;
    size_t count = 1;
    for (size_t node = PC_ROOT + 1; node < terrain->tree.len; node++)
        count += terrain->inclusive[node * terrain->measures + PC_WEIGHT] > 0;
    return known->nodes = count;
}

/* Where a function has a frame for each line, all of them lead to the function's lines. */
static bool link_lines(pc_function_index *function_index) {
    const pc_dictionary *dictionary = &function_index->functions.profile->dictionary;
    const pc_line_table *lines = &function_index->lines;
    uint32_t *links = PC_NEW_ARRAY(uint32_t, dictionary->frames.len);
    uint32_t *joined = pc_joined_frames(dictionary);
    uint32_t *listed = PC_NEW_ARRAY(uint32_t, dictionary->frames.len); /* by joined frame */
    function_index->lines_total = PC_NEW_ARRAY(pc_value, dictionary->frames.len);
    bool ok = links && joined && listed && function_index->lines_total;
    for (size_t i = 0; ok && i < lines->functions.rows.len; i++) {
        pc_function function = lines->functions.rows.items[i];
        listed[joined[function.frame]] = function.frame + 1;
        function_index->lines_total[function.frame] = function.stat->cumulative;
    }
    for (uint32_t frame = 0; ok && frame < dictionary->frames.len; frame++)
        links[frame] = lines->joined.dictionary.frames.len ? listed[joined[frame]] - 1 : frame;
    free(joined);
    free(listed);
    function_index->lines_frame = links;
    return ok;
}

static bool add_details(pc_function_index *function_index, const char *metric, pc_error *err) {
    const pc_function_table *functions = &function_index->functions;
    /* If this metric has no lines, another may. */
    const char *metrics[] = {metric, NULL};
    for (size_t i = 0; i < (metric ? 2U : 1U); i++) {
        if (pc_line_table_find(&function_index->lines, functions->profile, metrics[i], "", err))
            break;
        pc_line_table_free(&function_index->lines);
        if (err->code == PC_ERR_NOMEM)
            return false;
    }
    return pc_callers_callees_init(&function_index->relatives[PC_CALLERS], functions, PC_CALLERS,
                                   err) &&
           pc_callers_callees_init(&function_index->relatives[PC_CALLEES], functions, PC_CALLEES,
                                   err) &&
           (link_lines(function_index) || pc_fail_nomem(err));
}

pc_function_index *pc_analysis_cache_functions(pc_analysis_cache *cache, const char *metric,
                                               bool with_details, pc_error *err) {
    pc_selection all = {.keys = {PC_BY_CUMULATIVE}, .key_count = 1, .skips_edges = !with_details};
    pc_function_index *function_index = &cache->function_index;
    const pc_profile *profile = pc_analysis_cache_profile(cache, false, err);
    uint32_t id;
    if (!profile || !pc_profile_choose_metric(profile, metric, &id, err))
        return NULL;
    if (function_index->functions.profile && function_index->functions.metric == id &&
        (!with_details || function_index->lines_frame))
        return function_index;
    clear_gazetteer(function_index);
    if (pc_function_table_select(&function_index->functions, profile, metric, &all, false, err) &&
        (!with_details || add_details(function_index, metric, err)))
        return function_index;
    clear_gazetteer(function_index);
    return NULL;
}
