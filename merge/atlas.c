#include "merge/atlas.h"

#include "merge/diff.h"
#include "merge/estimate.h"
#include "merge/line_frames.h"
#include "merge/threads.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAPS = 3 };

typedef struct {
    const pc_profile *of; /* NULL while the map is empty */
    uint32_t metric;
    uint64_t base; /* an atlas's serial, or 0 */
    pc_profile both;
    pc_terrain terrain;
    size_t nodes; /* 0 until they are counted */
} map;

struct pc_atlas {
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
    pc_gazetteer gazetteer;
};

pc_atlas *pc_atlas_create(const pc_profile *profile) {
    static atomic_uint_least64_t serials;
    pc_atlas *atlas = malloc(sizeof *atlas);
    if (atlas)
        *atlas = (pc_atlas){.profile = profile,
                            .serial = ++serials,
                            .joining = PTHREAD_MUTEX_INITIALIZER,
                            .in_use = PTHREAD_MUTEX_INITIALIZER};
    return atlas;
}

static void clear_map(map *old) {
    pc_terrain_free(&old->terrain);
    pc_profile_free(&old->both);
    *old = (map){0};
}

static void clear_gazetteer(pc_gazetteer *old) {
    pc_relatives_free(&old->relatives[PC_CALLERS]);
    pc_relatives_free(&old->relatives[PC_CALLEES]);
    pc_functions_free(&old->functions);
    pc_lines_free(&old->lines);
    free(old->lines_frame);
    free(old->lines_total);
    *old = (pc_gazetteer){0};
}

void pc_atlas_destroy(pc_atlas *atlas) {
    if (!atlas)
        return;
    clear_gazetteer(&atlas->gazetteer);
    for (size_t i = 0; i < MAPS; i++)
        clear_map(&atlas->maps[i]);
    for (size_t i = 0; i < PC_COUNT(atlas->estimates); i++)
        pc_profile_free(&atlas->estimates[i]);
    pc_profile_free(&atlas->joined);
    free(atlas);
}

const pc_profile *pc_atlas_profile(pc_atlas *atlas, bool split, pc_error *err) {
    if (split)
        return atlas->profile;
    pthread_mutex_lock(&atlas->joining);
    if (!atlas->merged && !pc_threads_are_split(atlas->profile))
        atlas->merged = atlas->profile;
    if (!atlas->merged) {
        pc_profile_free(&atlas->joined);
        if (pc_threads_join(&atlas->joined, atlas->profile, err))
            atlas->merged = &atlas->joined;
    }
    const pc_profile *merged = atlas->merged;
    pthread_mutex_unlock(&atlas->joining);
    return merged;
}

void pc_atlas_open(pc_atlas *atlas) {
    pthread_mutex_lock(&atlas->in_use);
}

void pc_atlas_close(pc_atlas *atlas) {
    pthread_mutex_unlock(&atlas->in_use);
}

static bool survey(pc_atlas *atlas, map *new, const pc_profile *profile, const char *name,
                   pc_error *err) {
    size_t split = profile != &atlas->joined;
    if (!atlas->trees[split]) {
        pc_profile_free(&atlas->estimates[split]);
        atlas->trees[split] = pc_profile_as_tree(profile, &atlas->estimates[split], err);
    }
    const pc_profile *tree = atlas->trees[split];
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

const pc_terrain *pc_atlas_terrain(pc_atlas *atlas, const char *metric, bool split, pc_atlas *base,
                                   pc_error *err) {
    const pc_profile *profile = pc_atlas_profile(atlas, split, err);
    const pc_profile *before = base ? pc_atlas_profile(base, split, err) : profile;
    map wanted = {.of = profile, .base = base ? base->serial : 0};
    if (!profile || !before || !pc_profile_choose_metric(profile, metric, &wanted.metric, err))
        return NULL;
    for (const map *known = atlas->maps; known < atlas->maps + MAPS; known++)
        if (known->of == profile && known->metric == wanted.metric && known->base == wanted.base)
            return &known->terrain;
    map *new = &atlas->maps[atlas->oldest_map++ % MAPS];
    clear_map(new);
    *new = wanted;
    if (base ? compare(new, before, profile, metric, err)
             : survey(atlas, new, profile, metric, err))
        return &new->terrain;
    clear_map(new);
    return NULL;
}

size_t pc_atlas_count_nodes(pc_atlas *atlas, const pc_terrain *terrain) {
    map *known = atlas->maps;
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
static bool link_lines(pc_gazetteer *gazetteer) {
    const pc_shape *shape = &gazetteer->functions.profile->shape;
    const pc_lines *lines = &gazetteer->lines;
    uint32_t *links = PC_NEW_ARRAY(uint32_t, shape->frames.len);
    uint32_t *joined = pc_joined_frames(shape);
    uint32_t *listed = PC_NEW_ARRAY(uint32_t, shape->frames.len); /* by joined frame */
    gazetteer->lines_total = PC_NEW_ARRAY(pc_value, shape->frames.len);
    bool ok = links && joined && listed && gazetteer->lines_total;
    for (size_t i = 0; ok && i < lines->functions.rows.len; i++) {
        pc_function function = lines->functions.rows.items[i];
        listed[joined[function.frame]] = function.frame + 1;
        gazetteer->lines_total[function.frame] = function.stat->cumulative;
    }
    for (uint32_t frame = 0; ok && frame < shape->frames.len; frame++)
        links[frame] = lines->joined.shape.frames.len ? listed[joined[frame]] - 1 : frame;
    free(joined);
    free(listed);
    gazetteer->lines_frame = links;
    return ok;
}

static bool add_details(pc_gazetteer *gazetteer, const char *metric, pc_error *err) {
    const pc_functions *functions = &gazetteer->functions;
    /* If this metric has no lines, another may. */
    const char *metrics[] = {metric, NULL};
    for (size_t i = 0; i < (metric ? 2U : 1U); i++) {
        if (pc_lines_find(&gazetteer->lines, functions->profile, metrics[i], "", err))
            break;
        pc_lines_free(&gazetteer->lines);
        if (err->code == PC_ERR_NOMEM)
            return false;
    }
    return pc_relatives_init(&gazetteer->relatives[PC_CALLERS], functions, PC_CALLERS, err) &&
           pc_relatives_init(&gazetteer->relatives[PC_CALLEES], functions, PC_CALLEES, err) &&
           (link_lines(gazetteer) || pc_fail_nomem(err));
}

pc_gazetteer *pc_atlas_functions(pc_atlas *atlas, const char *metric, bool with_details,
                                 pc_error *err) {
    pc_selection all = {.keys = {PC_BY_CUMULATIVE}, .key_count = 1, .skips_edges = !with_details};
    pc_gazetteer *gazetteer = &atlas->gazetteer;
    const pc_profile *profile = pc_atlas_profile(atlas, false, err);
    uint32_t id;
    if (!profile || !pc_profile_choose_metric(profile, metric, &id, err))
        return NULL;
    if (gazetteer->functions.profile && gazetteer->functions.metric == id &&
        (!with_details || gazetteer->lines_frame))
        return gazetteer;
    clear_gazetteer(gazetteer);
    if (pc_functions_select(&gazetteer->functions, profile, metric, &all, false, err) &&
        (!with_details || add_details(gazetteer, metric, err)))
        return gazetteer;
    clear_gazetteer(gazetteer);
    return NULL;
}
