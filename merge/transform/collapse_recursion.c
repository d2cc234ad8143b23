#include "merge/transform/collapse_recursion.h"

static bool is_program(const pc_dictionary *dictionary, uint32_t node) {
    uint32_t frame = dictionary->nodes.items[node].frame;
    return node != PC_ROOT && pc_bytes_starts(pc_frame_name(dictionary, frame), "<module>") &&
           !pc_bytes_find(pc_frame_file(dictionary, frame), "vmprof/__main__.py");
}

uint32_t pc_find_top_node(const pc_profile *profile, const pc_tree *tree, const pc_value *inclusive,
                          uint32_t from) {
    uint32_t node = from;
    while (!is_program(&profile->dictionary, node)) {
        uint32_t heaviest = PC_NONE; /* a child with no value belongs to another metric */
        for (uint32_t child = node + 1; child < tree->end[node]; child = tree->end[child])
            if (inclusive[child] && (heaviest == PC_NONE || inclusive[child] > inclusive[heaviest]))
                heaviest = child;
        if (heaviest == PC_NONE)
            return from;
        node = heaviest;
    }
    return node;
}

static bool is_unknown(const pc_dictionary *dictionary, uint32_t frame) {
    return dictionary->frames.items[frame].file == PC_EMPTY &&
           pc_bytes_is(pc_frame_name(dictionary, frame), PC_UNKNOWN_CODE);
}

static bool repeats(const pc_dictionary *dictionary, uint32_t caller, uint32_t frame) {
    if (caller == PC_NONE)
        return false;
    if (!is_unknown(dictionary, frame))
        return frame == caller;
    return dictionary->frames.items[frame].line == PC_UNKNOWN_RECURSIVE &&
           is_unknown(dictionary, caller);
}

/* `view` borrows the strings, frames, metrics, edges and rank sets of the profile. */
static void free_view(pc_profile *view) {
    PC_KEYS_FREE(view->dictionary.nodes);
    PC_KEYS_FREE(view->dictionary.notes);
    pc_values_free(&view->values);
    view->spreads.pool = (pc_rankset_pool){0};
    pc_spreads_free(&view->spreads);
    for (size_t i = 0; i < view->rows.len; i++)
        pc_rank_free(&view->rows.items[i]);
    free(view->rows.items);
    pc_rank_store_free(&view->store);
}

static bool map_nodes(pc_dictionary *to, const pc_dictionary *from, uint32_t under,
                      uint32_t *moved) {
    if (!PC_PUSH(to->nodes, from->nodes.items[PC_ROOT]) ||
        !pc_hash_index_reserve(&to->nodes.index, from->nodes.len))
        return false;
    moved[PC_ROOT] = under == PC_ROOT
                         ? PC_ROOT
                         : pc_dictionary_node(to, PC_ROOT, from->nodes.items[under].frame);
    for (uint32_t id = PC_ROOT + 1; id < from->nodes.len; id++) {
        if (moved[id - 1] == PC_NONE)
            return false;
        pc_node node = from->nodes.items[id];
        uint32_t parent = moved[node.parent];
        bool joins = id == under || repeats(from, to->nodes.items[parent].frame, node.frame);
        moved[id] = joins ? parent : pc_dictionary_node(to, parent, node.frame);
    }
    return moved[from->nodes.len - 1] != PC_NONE;
}

static bool map_dictionary(pc_dictionary *to, const pc_dictionary *from, uint32_t under,
                           pc_remap *remap) {
    if (!pc_remap_init_same(remap, from) || !map_nodes(to, from, under, remap->nodes))
        return false;
    for (uint32_t id = 0; id < from->notes.len; id++) {
        pc_note note = from->notes.items[id];
        if (note.node != PC_ROOT) /* those are about the whole profile */
            note.node = remap->nodes[note.node];
        if ((remap->notes[id] = pc_dictionary_note(to, note)) == PC_NONE)
            return false;
    }
    return true;
}

static bool copy_spread(pc_sparse_array *to, uint32_t id, const pc_sparse_array *from,
                        size_t slot) {
    pc_spread *entry = PC_TOUCH(to, pc_spread, id);
    if (entry)
        *entry = PC_CELLS(from, pc_spread)[slot];
    return entry;
}

/* Maxima cannot be summed, so a node inherits the spread only of one that had all of its value. */
static bool move_node_spreads(pc_profile *view, const pc_profile *profile, uint32_t metric,
                              const uint32_t *moved) {
    const pc_sparse_array *from = pc_spreads_column(&profile->spreads, metric, PC_BY_NODE);
    if (!from->len)
        return true;
    pc_sparse_array *to = &view->spreads.metrics.items[metric].of[PC_BY_NODE];
    pc_value *before = pc_tree_inclusive(profile, metric);
    pc_value *after = pc_tree_inclusive(view, metric);
    bool ok = before && after;
    for (size_t slot = 0; ok && slot < from->len; slot++) {
        uint32_t node = moved[from->ids[slot]];
        if (before[from->ids[slot]] == after[node] && !PC_FIND(to, pc_spread, node))
            ok = copy_spread(to, node, from, slot);
    }
    free(before);
    free(after);
    return ok;
}

static bool fill_view(pc_profile *view, const pc_profile *profile, const pc_remap *remap) {
    if (!pc_values_add(&view->values, &view->dictionary, &profile->values, remap))
        return false;
    if (!PC_EXTEND(view->spreads.metrics, profile->spreads.metrics.len))
        return false;
    for (uint32_t metric = 0; metric < profile->spreads.metrics.len; metric++) {
        const pc_sparse_array *from = pc_spreads_column(&profile->spreads, metric, PC_BY_FUNCTION);
        pc_sparse_array *to = &view->spreads.metrics.items[metric].of[PC_BY_FUNCTION];
        if (!move_node_spreads(view, profile, metric, remap->nodes))
            return false;
        for (size_t slot = 0; slot < from->len; slot++)
            if (!copy_spread(to, from->ids[slot], from, slot))
                return false;
    }
    return true;
}

bool pc_collapse_recursion(pc_profile *collapsed, const pc_profile *profile, uint32_t under,
                           pc_error *err) {
    const pc_dictionary *dictionary = &profile->dictionary;
    pc_profile view = {.dictionary = {.strings = dictionary->strings,
                                      .frames = dictionary->frames,
                                      .metrics = dictionary->metrics,
                                      .edges = dictionary->edges},
                       .spreads.pool = profile->spreads.pool,
                       .ranks = profile->ranks};
    pc_remap remap = {0};
    *collapsed = (pc_profile){0};
    bool ok = map_dictionary(&view.dictionary, dictionary, under, &remap) &&
              fill_view(&view, profile, &remap);
    ok = ok ? pc_profile_copy_rows(&view, profile, &remap, err) : pc_fail_nomem(err);
    ok = ok && pc_profile_canonical_copy(collapsed, &view, err);
    pc_remap_free(&remap);
    free_view(&view);
    return ok;
}
