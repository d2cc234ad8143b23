#include "merge/transform/merge_threads.h"

#include "merge/annotations_memory.h"

static bool is_thread(const pc_dictionary *dictionary, pc_node node) {
    pc_bytes name = pc_frame_name(dictionary, node.frame);
    size_t prefix = strlen(PC_THREAD_PREFIX);
    return node.parent == PC_ROOT && !pc_frame_file(dictionary, node.frame).len &&
           pc_bytes_starts(name, PC_THREAD_PREFIX) && pc_is_digit(name.data[prefix]);
}

bool pc_threads_are_split(const pc_profile *profile) {
    const pc_dictionary *dictionary = &profile->dictionary;
    for (uint32_t id = PC_ROOT + 1; id < dictionary->nodes.len; id++)
        if (dictionary->nodes.items[id].parent == PC_ROOT &&
            is_thread(dictionary, dictionary->nodes.items[id]))
            return true;
    return false;
}

static bool lift_stacks(pc_remap *remap, pc_dictionary *to, const pc_dictionary *from) {
    bool ok = true;
    for (uint32_t id = PC_ROOT + 1; ok && id < from->nodes.len; id++) {
        pc_node node = from->nodes.items[id];
        remap->nodes[id] = is_thread(from, node) ? PC_ROOT
                                                 : pc_dictionary_node(to, remap->nodes[node.parent],
                                                                      remap->frames[node.frame]);
        ok = remap->nodes[id] != PC_NONE;
    }
    for (uint32_t id = 0; ok && id < from->notes.len; id++) {
        pc_note note = to->notes.items[remap->notes[id]];
        note.node = remap->nodes[from->notes.items[id].node];
        ok = (remap->notes[id] = pc_dictionary_note(to, note)) != PC_NONE;
    }
    return ok;
}

bool pc_threads_join(pc_profile *joined, const pc_profile *profile, pc_error *err) {
    pc_remap remap = {0};
    bool ok = pc_profile_init(joined, err) &&
              pc_remap_import(&remap, &joined->dictionary, &profile->dictionary, NULL) &&
              lift_stacks(&remap, &joined->dictionary, &profile->dictionary) &&
              pc_profile_add_mapped(joined, profile, &remap);
    pc_remap_free(&remap);
    return ok ? pc_profile_canonicalize(joined, err) : pc_fail_nomem(err);
}
