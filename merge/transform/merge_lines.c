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

bool pc_profile_join_lines(pc_profile *joined, const pc_profile *profile, pc_error *err) {
    if (!pc_profile_init(joined, err))
        return false;
    pc_profile moved = *profile; /* a view; it owns only its frames */
    moved.dictionary.frames.items = at_lowest_lines(&profile->dictionary);
    if (!moved.dictionary.frames.items)
        return pc_fail_nomem(err);
    bool ok = pc_profile_merge(joined, &moved, NULL, err);
    free(moved.dictionary.frames.items);
    return ok && pc_profile_canonicalize(joined, err);
}
