#include "merge/transform/merge_threads.h"

#include "merge/annotations_memory.h"

bool pc_node_is_thread(const pc_dictionary *dictionary, pc_node node) {
    if (node.parent != PC_ROOT || pc_frame_file(dictionary, node.frame).len)
        return false;
    pc_bytes name = pc_frame_name(dictionary, node.frame);
    return pc_bytes_starts(name, PC_THREAD_PREFIX) &&
           pc_is_digit(name.data[strlen(PC_THREAD_PREFIX)]);
}

bool pc_threads_are_split(const pc_profile *profile) {
    const pc_dictionary *dictionary = &profile->dictionary;
    for (uint32_t id = PC_ROOT + 1; id < dictionary->nodes.len; id++)
        if (pc_node_is_thread(dictionary, dictionary->nodes.items[id]))
            return true;
    return false;
}

/* Maps the ids of `from`, so that what lay beneath a thread lies beneath the root. */
static bool map_without_threads(pc_remap *remap, pc_dictionary *to, const pc_dictionary *from) {
    if (!pc_remap_import(remap, to, from, NULL))
        return false;
    for (uint32_t id = PC_ROOT + 1; id < from->nodes.len; id++) {
        pc_node node = from->nodes.items[id];
        remap->nodes[id] =
            pc_node_is_thread(from, node)
                ? PC_ROOT
                : pc_dictionary_node(to, remap->nodes[node.parent], remap->frames[node.frame]);
        if (remap->nodes[id] == PC_NONE)
            return false;
    }
    for (uint32_t id = 0; id < from->notes.len; id++) {
        pc_note note = to->notes.items[remap->notes[id]];
        note.node = remap->nodes[from->notes.items[id].node];
        remap->notes[id] = pc_dictionary_note(to, note);
        if (remap->notes[id] == PC_NONE)
            return false;
    }
    return true;
}

bool pc_threads_join(pc_profile *joined, const pc_profile *profile, pc_error *err) {
    if (!pc_profile_init(joined, err))
        return false;
    pc_remap remap;
    bool ok = map_without_threads(&remap, &joined->dictionary, &profile->dictionary);
    ok = ok ? pc_profile_add_mapped(joined, profile, &remap, err) : pc_fail_nomem(err);
    pc_remap_free(&remap);
    return ok && pc_profile_canonicalize(joined, err);
}
