#include "proto/common/sample_list.h"

#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/tree_index.h"

/* Lists the timelines, and takes their values off `self`. */
static bool list_timelines(const pc_profile *profile, pc_value *self, pc_sample_list *samples) {
    for (size_t row = 0; row < profile->rows.len; row++) {
        const pc_series *series =
            pc_rank_series(&profile->rows.items[row], &profile->dictionary, PC_SERIES_TIMELINE);
        for (size_t i = 0; series && i < series->points.len; i++) {
            pc_point point = series->points.items[i];
            self[point.node] -= point.value;
            if (!PC_PUSH(*samples, (pc_sample){point.value, point.node}))
                return false;
        }
    }
    return true;
}

bool pc_sample_list_collect(const pc_profile *profile, uint32_t metric, pc_sample_list *samples) {
    pc_value *rest = pc_tree_self(profile, metric);
    bool ok = rest && (metric != PC_TIME || list_timelines(profile, rest, samples));
    bool is_covered = true;
    for (size_t node = 0; ok && node < profile->dictionary.nodes.len; node++)
        is_covered &= rest[node] == 0;
    free(rest);
    if (!ok || is_covered)
        return ok;
    samples->len = 0;
    const pc_sparse_array *self = pc_values_tree(&profile->values, metric);
    for (size_t slot = 0; ok && slot < self->len; slot++)
        if (PC_CELLS(self, pc_value)[slot])
            ok = PC_PUSH(*samples, (pc_sample){PC_CELLS(self, pc_value)[slot], self->ids[slot]});
    return ok;
}

bool pc_sample_list_add_to_timeline(pc_builder *dump, pc_sample sample) {
    pc_series *series = pc_series_named(
        &dump->series, pc_dictionary_string(dump->dictionary, pc_bytes_of(PC_SERIES_TIMELINE)));
    return series &&
           pc_series_append(series, (int64_t)series->points.len, sample.value, sample.node, 0);
}

bool pc_sample_list_path(const pc_dictionary *dictionary, uint32_t node, pc_ids *path) {
    size_t depth = 0;
    for (uint32_t at = node; at != PC_ROOT; at = dictionary->nodes.items[at].parent)
        depth++;
    if (!PC_RESERVE(*path, depth))
        return false;
    for (path->len = depth; depth; node = dictionary->nodes.items[node].parent)
        path->items[--depth] = node;
    return true;
}

void pc_sample_list_describe(const pc_profile *profile, bool is_estimated, pc_buffer *out) {
    static const char caveat[] = " (call paths estimated from function stats)";
    const pc_dictionary *dictionary = &profile->dictionary;
    uint32_t program = pc_profile_least_note(profile, PC_NOTE_PROGRAM);
    if (program != PC_NONE) {
        pc_buffer_add_bytes(out, pc_note_text(dictionary, program));
    } else {
        pc_buffer_add_text(out, "Profile of ");
        pc_rankset_describe(&profile->ranks, out);
    }
    if (is_estimated && !pc_bytes_find(pc_buffer_bytes(out), caveat))
        pc_buffer_add_text(out, caveat);
}
