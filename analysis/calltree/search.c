#include "analysis/calltree/search.h"

enum { KEY_SHIFT = 16 };

uint64_t pc_frame_key(const pc_dictionary *dictionary, uint32_t frame) {
    uint64_t place = pc_hash_bytes(pc_frame_file(dictionary, frame),
                                   (uint64_t)dictionary->frames.items[frame].line);
    return pc_hash_bytes(pc_frame_name(dictionary, frame), place) >> KEY_SHIFT;
}

uint64_t *pc_calltree_keys(const pc_calltree *tree) {
    const pc_dictionary *dictionary = &tree->profile->dictionary;
    uint64_t *frames = PC_NEW_ARRAY(uint64_t, dictionary->frames.len);
    uint64_t *keys = frames ? PC_NEW_ARRAY(uint64_t, tree->len) : NULL;
    for (uint32_t frame = 0; keys && frame < dictionary->frames.len; frame++)
        frames[frame] = htole64(pc_frame_key(dictionary, frame));
    for (uint32_t id = PC_ROOT + 1; keys && id < tree->len; id++) {
        pc_bytes frame = {(const uint8_t *)&frames[tree->nodes[id].frame], sizeof *frames};
        keys[id] = pc_hash_bytes(frame, keys[tree->nodes[id].parent]) >> KEY_SHIFT;
    }
    free(frames);
    return keys;
}

pc_value pc_calltree_match(const pc_calltree *tree, const bool *marks, uint32_t *heaviest) {
    const pc_value *weights = tree->weights[0];
    pc_value matched = 0;
    *heaviest = PC_ROOT;
    for (uint32_t node = tree->links[PC_ROOT].first_child; node;) {
        if (marks[tree->nodes[node].frame]) {
            matched += weights[node];
            if (*heaviest == PC_ROOT || weights[node] > weights[*heaviest])
                *heaviest = node;
        } else if (tree->links[node].first_child) {
            node = tree->links[node].first_child;
            continue;
        }
        while (node && !tree->links[node].next_sibling)
            node = tree->nodes[node].parent;
        node = tree->links[node].next_sibling;
    }
    return matched;
}
