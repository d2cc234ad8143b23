#include "analysis/calltree/draft.h"

#include "analysis/calltree/hidden_frames.h"

void pc_draft_free(pc_draft *draft) {
    free(draft->items.items);
    free(draft->self.items);
    free(draft->item_of);
}

static bool add_item(pc_draft *draft, uint32_t parent, const pc_dictionary *dictionary,
                     uint32_t node, pc_value start) {
    return draft->items.len < PC_NONE &&
           PC_PUSH(draft->items,
                   (pc_item){parent, dictionary->nodes.items[node].frame, node, .start = start}) &&
           PC_EXTEND(draft->self, draft->items.len * draft->metrics);
}

static bool map_nodes(pc_draft *draft, const pc_profile *profile, bool skips) {
    const pc_dictionary *dictionary = &profile->dictionary;
    PC_KEYS(pc_node) known = {0}; /* the items after the root; only skipping makes two alike */
    bool ok = add_item(draft, PC_NONE, dictionary, PC_ROOT, 0);
    for (uint32_t node = PC_ROOT + 1; ok && node < dictionary->nodes.len; node++) {
        pc_node key = dictionary->nodes.items[node];
        draft->item_of[node] = key.parent = draft->item_of[key.parent];
        if (skips && pc_hidden_frames_is_skipped(profile, node))
            continue;
        uint32_t found = skips ? PC_INTERN(known, &key) : node - 1;
        draft->item_of[node] = found + 1;
        if (found == PC_NONE)
            ok = false;
        else if (found + 1 < draft->items.len)
            draft->items.items[found + 1].is_joined = true;
        else
            ok = add_item(draft, key.parent, dictionary, node, 0);
    }
    PC_KEYS_FREE(known);
    return ok;
}

bool pc_draft_sums(pc_draft *draft, const pc_profile *profile, const uint32_t *metrics,
                   bool skips) {
    draft->item_of = PC_NEW_ARRAY(uint32_t, profile->dictionary.nodes.len);
    if (!draft->item_of || !map_nodes(draft, profile, skips))
        return false;
    for (size_t i = 0; i < draft->metrics; i++) {
        const pc_sparse_array *tree = pc_values_tree(&profile->values, metrics[i]);
        for (size_t slot = 0; slot < tree->len; slot++)
            draft->self.items[draft->item_of[tree->ids[slot]] * draft->metrics + i] +=
                PC_CELLS(tree, pc_value)[slot];
    }
    return true;
}

bool pc_draft_timeline(pc_draft *draft, const pc_profile *profile, const pc_tree *tree,
                       const pc_series *timeline, bool skips) {
    uint32_t *open = PC_NEW_ARRAY(uint32_t, tree->max_depth + 1); /* items, by depth */
    uint32_t *path = PC_NEW_ARRAY(uint32_t, tree->max_depth + 1); /* nodes, by depth */
    bool ok = open && path && add_item(draft, PC_NONE, &profile->dictionary, PC_ROOT, 0);
    uint32_t previous = PC_ROOT;
    pc_value now = 0;
    for (size_t i = 0; ok && i < timeline->points.len; i++) {
        const pc_point *point = &timeline->points.items[i];
        uint32_t shared = point->node;
        for (; previous < shared || previous >= tree->end[shared];
             shared = tree->nodes[shared].parent)
            path[tree->depth[shared]] = shared;
        for (uint32_t at = tree->depth[shared] + 1; ok && at <= tree->depth[point->node]; at++) {
            bool is_skipped = skips && pc_hidden_frames_is_skipped(profile, path[at]);
            open[at] = is_skipped ? open[at - 1] : (uint32_t)draft->items.len;
            ok = is_skipped || add_item(draft, open[at - 1], &profile->dictionary, path[at], now);
        }
        if (ok)
            draft->self.items[open[tree->depth[point->node]]] += point->value;
        now += point->value;
        previous = point->node;
    }
    free(open);
    free(path);
    return ok;
}
