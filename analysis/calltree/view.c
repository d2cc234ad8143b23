#include "analysis/calltree/view.h"

#include "analysis/calltree/hidden_frames.h"
#include "base/cancel.h"
#include "merge/annotations.h"
#include "merge/tree_index.h"

const char *const pc_state_names[PC_STATES] = {"jit",      "native",  "gc:minor",
                                               "gc:major", "tracing", "blackhole"};

static bool add_self(pc_calltree *tree, size_t column, uint32_t node, pc_value value) {
    pc_value *self = PC_TOUCH(&tree->self[column], pc_value, node);
    if (self)
        *self += value;
    return self;
}

static bool add_node(pc_calltree *tree, uint32_t parent, uint32_t source, pc_value start) {
    pc_node node = {.parent = parent, .frame = tree->profile->dictionary.nodes.items[source].frame};
    return tree->own_nodes.len < PC_NONE && PC_PUSH(tree->own_nodes, node) &&
           PC_PUSH(tree->sources, (pc_calltree_source){source, .start = start});
}

static bool is_skipped(const pc_calltree *tree, uint32_t source) {
    return tree->options.skip_hidden && pc_hidden_frames_is_skipped(tree->profile, source);
}

/* Paths that differ only in hidden frames become one node. */
static bool add_unhidden_nodes(pc_calltree *tree) {
    const pc_dictionary *dictionary = &tree->profile->dictionary;
    PC_KEYS(pc_node) known = {0}; /* the nodes after the root */
    tree->node_of = PC_NEW_ARRAY(uint32_t, dictionary->nodes.len);
    bool ok = tree->node_of && add_node(tree, PC_NONE, PC_ROOT, 0);
    for (uint32_t source = PC_ROOT + 1; ok && source < dictionary->nodes.len; source++) {
        pc_node key = dictionary->nodes.items[source];
        tree->node_of[source] = key.parent = tree->node_of[key.parent];
        if (is_skipped(tree, source))
            continue;
        uint32_t found = PC_INTERN(known, &key);
        tree->node_of[source] = found + 1;
        if (found == PC_NONE || pc_is_cancelled(source))
            ok = false;
        else if (found + 1 < tree->sources.len)
            tree->sources.items[found + 1].is_joined = true;
        else
            ok = add_node(tree, key.parent, source, 0);
    }
    PC_KEYS_FREE(known);
    return ok;
}

/* Each sample adds nodes for the frames that it does not share with the sample before. */
static bool add_timeline(pc_calltree *tree, pc_error *err) {
    const pc_series *timeline = tree->options.timeline;
    pc_tree index;
    bool ok = pc_tree_init(&index, tree->profile, err);
    uint32_t *open = PC_NEW_ARRAY(uint32_t, index.max_depth + 1); /* our nodes, by depth */
    uint32_t *path = PC_NEW_ARRAY(uint32_t, index.max_depth + 1); /* the profile's */
    ok = ok && open && path && add_node(tree, PC_NONE, PC_ROOT, 0);
    uint32_t previous = PC_ROOT;
    pc_value now = 0;
    for (size_t i = 0; ok && i < timeline->points.len; i++) {
        const pc_point *point = &timeline->points.items[i];
        uint32_t shared = point->node;
        for (; previous < shared || previous >= index.end[shared];
             shared = index.nodes[shared].parent)
            path[index.depth[shared]] = shared;
        for (uint32_t at = index.depth[shared] + 1; ok && at <= index.depth[point->node]; at++) {
            bool skips = is_skipped(tree, path[at]);
            open[at] = skips ? open[at - 1] : (uint32_t)tree->sources.len;
            ok = skips || add_node(tree, open[at - 1], path[at], now);
        }
        ok = ok && !pc_is_cancelled(i) &&
             add_self(tree, 0, open[index.depth[point->node]], point->value);
        now += point->value;
        previous = point->node;
    }
    pc_tree_free(&index);
    free(open);
    free(path);
    return ok;
}

/* With the profile's own nodes, the column is borrowed from the profile. */
static bool add_metric(pc_calltree *tree, uint32_t metric) {
    const pc_sparse_array *self = pc_values_tree(&tree->profile->values, metric);
    size_t column = tree->columns++;
    if (!tree->node_of)
        tree->self[column] = *self;
    for (size_t slot = 0; tree->node_of && slot < self->len; slot++)
        if (!add_self(tree, column, tree->node_of[self->ids[slot]], PC_CELLS(self, pc_value)[slot]))
            return false;
    return true;
}

static bool add_states(pc_calltree *tree) {
    const pc_profile *profile = tree->profile;
    if (!add_metric(tree, pc_profile_find_metric(profile, "samples:count")))
        return false;
    size_t first = tree->columns;
    tree->columns += PC_STATES;
    for (uint32_t id = 0; id < profile->dictionary.notes.len; id++) {
        pc_note note = profile->dictionary.notes.items[id];
        pc_bytes text = pc_dictionary_text(&profile->dictionary, note.text);
        for (size_t i = 0; i < PC_STATES && pc_profile_note_is(profile, id, PC_NOTE_STATE); i++)
            if (pc_bytes_is(text, pc_state_names[i]) &&
                !add_self(tree, first + i, pc_calltree_node_of(tree, note.node),
                          pc_profile_note_value(profile, id)))
                return false;
    }
    return true;
}

static bool add_self_values(pc_calltree *tree, pc_error *err) {
    const pc_calltree_options *options = &tree->options;
    if (options->timeline) {
        tree->columns = 1;
        return add_timeline(tree, err);
    }
    if (options->skip_hidden && !add_unhidden_nodes(tree))
        return false;
    for (size_t i = 0; i < options->metric_count; i++)
        if (!add_metric(tree, options->metrics[i]))
            return false;
    if (!options->with_states || pc_profile_least_note(tree->profile, PC_NOTE_STATE) == PC_NONE)
        return true;
    return add_states(tree);
}

static void accumulate(const pc_calltree *tree, pc_value *values) {
    for (size_t node = tree->len; node-- > PC_ROOT + 1;)
        values[tree->nodes[node].parent] += values[node];
}

static bool sum_column(pc_calltree *tree, size_t column) {
    const pc_sparse_array *self = &tree->self[column];
    pc_value *inclusive = tree->inclusive[column] = PC_NEW_ARRAY(pc_value, tree->len);
    if (!inclusive)
        return false;
    for (size_t slot = 0; slot < self->len; slot++)
        inclusive[self->ids[slot]] = PC_CELLS(self, pc_value)[slot];
    accumulate(tree, inclusive);
    return true;
}

/* Usually no value is negative and nothing is compared, and the inclusive values serve. */
static bool weigh_column(pc_calltree *tree, size_t column) {
    const pc_sparse_array *self = &tree->self[column];
    bool differs = tree->weight_count < tree->options.metric_count;
    for (size_t slot = 0; slot < self->len; slot++)
        differs |= PC_CELLS(self, pc_value)[slot] < 0;
    pc_value *weights = differs ? PC_NEW_ARRAY(pc_value, tree->len) : tree->inclusive[column];
    tree->weights[column] = weights;
    if (!differs || !weights)
        return weights;
    for (uint32_t node = 0; node < tree->len; node++) {
        pc_value own[] = {pc_calltree_self(tree, column, node), pc_calltree_self(tree, 1, node)};
        weights[node] = tree->options.weighting == PC_WEIGH_WIDTH ? pc_calltree_width(tree, own)
                                                                  : pc_value_abs(own[0]);
    }
    accumulate(tree, weights);
    return true;
}

static bool link_nodes(pc_calltree *tree) {
    pc_calltree_link *links = tree->links = PC_NEW_ARRAY(pc_calltree_link, tree->len);
    if (!links)
        return false;
    for (uint32_t node = (uint32_t)tree->len - 1; node > PC_ROOT; node--) {
        size_t i = 0;
        while (i < tree->weight_count && !tree->weights[i][node])
            i++;
        if (i == tree->weight_count)
            continue;
        pc_calltree_link *parent = &links[tree->nodes[node].parent];
        links[node].next_sibling = parent->first_child;
        parent->first_child = node;
        parent->size += ++links[node].size;
    }
    links[PC_ROOT].size++;
    return true;
}

static bool sum_frames(pc_calltree *tree) {
    tree->frames = PC_NEW_ARRAY(pc_frame_sums, tree->profile->dictionary.frames.len);
    for (uint32_t node = PC_ROOT + 1; tree->frames && node < tree->len; node++) {
        pc_frame_sums *sums = &tree->frames[tree->nodes[node].frame];
        sums->self += pc_calltree_self(tree, 0, node);
        sums->inclusive += (double)tree->inclusive[0][node];
    }
    return tree->frames;
}

static bool build(pc_calltree *tree, pc_error *err) {
    const pc_dictionary *dictionary = &tree->profile->dictionary;
    if (!add_self_values(tree, err))
        return false;
    tree->nodes = tree->sources.len ? tree->own_nodes.items : dictionary->nodes.items;
    tree->len = tree->sources.len ? tree->own_nodes.len : dictionary->nodes.len;
    tree->weight_count = tree->options.weighting == PC_WEIGH_WIDTH ? 1 : tree->options.metric_count;
    for (size_t column = 0; column == 0 || column < tree->columns; column++) /* never none */
        if (pc_is_cancelled(0) || !sum_column(tree, column))
            return false;
    for (size_t column = 0; column < tree->weight_count; column++)
        if (!weigh_column(tree, column))
            return false;
    if (tree->options.with_frame_sums && !sum_frames(tree))
        return false;
    return link_nodes(tree);
}

pc_calltree *pc_calltree_create(const pc_profile *profile, const pc_calltree_options *options,
                                pc_error *err) {
    pc_calltree *tree = malloc(sizeof *tree);
    if (tree)
        *tree =
            (pc_calltree){profile, *options, pc_profile_population(profile, options->metrics[0])};
    if (tree && build(tree, err))
        return tree;
    pc_calltree_destroy(tree);
    pc_error_set_nomem(err);
    return NULL;
}

void pc_calltree_destroy(pc_calltree *tree) {
    if (!tree)
        return;
    for (size_t column = 0; column < tree->columns; column++) {
        bool is_state = column > tree->options.metric_count;
        if (is_state || tree->sources.len)
            pc_sparse_array_free(&tree->self[column]);
        if (column < tree->weight_count && tree->weights[column] != tree->inclusive[column])
            free(tree->weights[column]);
        free(tree->inclusive[column]);
    }
    free(tree->links);
    free(tree->frames);
    free(tree->own_nodes.items);
    free(tree->sources.items);
    free(tree->node_of);
    free(tree);
}
