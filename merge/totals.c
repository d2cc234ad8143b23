#include "merge/totals.h"

#include "merge/lookup.h"

size_t pc_profile_rank_count(const pc_profile *profile) {
    size_t rows = pc_profile_population(profile).count;
    size_t numbers = pc_rankset_size(&profile->ranks);
    return PC_MAX(rows, numbers);
}

static void mark_stacks(const pc_profile *profile, bool *nodes, bool *frames) {
    for (size_t metric = 0; metric < profile->values.trees.len; metric++) {
        const pc_sparse_array *tree = &profile->values.trees.items[metric];
        for (size_t slot = 0; slot < tree->len; slot++)
            nodes[tree->ids[slot]] = true;
    }
    for (size_t node = profile->dictionary.nodes.len - 1; node != PC_ROOT; node--) {
        pc_node key = profile->dictionary.nodes.items[node];
        nodes[key.parent] |= nodes[node];
        frames[key.frame] |= nodes[node];
    }
}

size_t pc_profile_function_count(const pc_profile *profile) {
    const pc_dictionary *dictionary = &profile->dictionary;
    bool *frames = PC_NEW_ARRAY(bool, dictionary->frames.len + dictionary->nodes.len);
    if (!frames)
        return dictionary->frames.len;
    mark_stacks(profile, frames + dictionary->frames.len, frames);
    for (size_t slot = 0; slot < profile->values.functions.len; slot++)
        frames[profile->values.functions.ids[slot]] = true;
    for (size_t edge = 0; edge < dictionary->edges.len; edge++)
        frames[dictionary->edges.items[edge].caller] =
            frames[dictionary->edges.items[edge].callee] = true;
    size_t count = 0;
    for (size_t frame = 0; frame < dictionary->frames.len; frame++)
        count += frames[frame];
    free(frames);
    return count;
}

bool pc_metric_is_clock(const pc_dictionary *dictionary, uint32_t metric) {
    pc_bytes name = pc_metric_name(dictionary, metric);
    return pc_bytes_is(pc_metric_unit(dictionary, metric), "seconds") ||
           pc_bytes_is(name, "samples") || pc_bytes_ends(name, "cycles");
}
