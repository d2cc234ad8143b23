#include "merge/transform/merge_lines.h"

#include "merge/lookup.h"

bool pc_frames_are_lines(const pc_profile *profile) {
    return pc_profile_had_format(profile, "memray") || pc_profile_had_format(profile, "folded") ||
           pc_profile_had_format(profile, "speedscope") ||
           pc_profile_had_format(profile, "tachyon") || profile->values.traits & PC_SAMPLED_STATS;
}

uint32_t *pc_joined_frames(const pc_dictionary *dictionary) {
    /* Frames come by file and line, so functions are met in the order of their lowest lines. */
    uint32_t *ids = PC_NEW_ARRAY(uint32_t, dictionary->frames.len);
    PC_KEYS(pc_frame) functions = {0};
    bool ok = ids;
    for (size_t id = 0; ok && id < dictionary->frames.len; id++) {
        pc_frame function = {dictionary->frames.items[id].file, dictionary->frames.items[id].name};
        ok = (ids[id] = PC_INTERN(functions, &function)) != PC_NONE;
    }
    PC_KEYS_FREE(functions);
    if (ok)
        return ids;
    free(ids);
    return NULL;
}

bool pc_profile_has_lines_to_join(const pc_profile *profile) {
    if (!pc_frames_are_lines(profile))
        return false;
    size_t count = profile->dictionary.frames.len;
    uint32_t *ids = pc_joined_frames(&profile->dictionary);
    bool has_any = !ids || (count && ids[count - 1] != count - 1);
    free(ids);
    return has_any;
}

/* The dictionary's frames, each with the lowest line of its function; NULL if memory ran out. */
static pc_frame *at_lowest_lines(const pc_dictionary *dictionary) {
    uint32_t *ids = pc_joined_frames(dictionary);
    int64_t *lowest = PC_NEW_ARRAY(int64_t, dictionary->frames.len);
    pc_frame *frames = ids && lowest ? PC_NEW_ARRAY(pc_frame, dictionary->frames.len) : NULL;
    for (size_t id = 0, known = 0; frames && id < dictionary->frames.len; id++) {
        frames[id] = dictionary->frames.items[id];
        if (ids[id] == known)
            lowest[known++] = frames[id].line;
        frames[id].line = lowest[ids[id]];
    }
    free(ids);
    free(lowest);
    return frames;
}

/* A view of each metric's spreads by function; NULL if memory ran out. */
static pc_metric_spreads *without_node_spreads(const pc_spreads *spreads) {
    pc_metric_spreads *views = PC_NEW_ARRAY(pc_metric_spreads, spreads->metrics.len);
    for (uint32_t metric = 0; views && metric < spreads->metrics.len; metric++)
        views[metric].of[PC_BY_FUNCTION] = *pc_spreads_column(spreads, metric, PC_BY_FUNCTION);
    return views;
}

bool pc_profile_join_lines(pc_profile *joined, const pc_profile *profile, pc_error *err) {
    if (!pc_profile_init(joined, err))
        return false;
    pc_profile moved = *profile; /* a view; it owns only the two arrays below */
    moved.dictionary.frames.items = at_lowest_lines(&profile->dictionary);
    moved.spreads.metrics.items = without_node_spreads(&profile->spreads);
    bool ok = moved.dictionary.frames.items && moved.spreads.metrics.items;
    ok = ok ? pc_profile_merge(joined, &moved, NULL, err) : pc_fail_nomem(err);
    free(moved.dictionary.frames.items);
    free(moved.spreads.metrics.items);
    return ok && pc_profile_canonicalize(joined, err);
}
