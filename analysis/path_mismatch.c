#include "analysis/path_mismatch.h"

enum { FEWEST_TWINS = 4, FUNCTIONS_PER_TWIN = 10 };

static uint64_t hash_base_name(pc_bytes file) {
    const uint8_t *slash = file.len ? memrchr(file.data, '/', file.len) : NULL;
    return pc_hash_bytes(
        pc_bytes_slice(file, slash ? (size_t)(slash + 1 - file.data) : 0, file.len), 0);
}

bool pc_find_path_mismatch(const pc_profile *profile, pc_path_mismatch *twins) {
    const pc_dictionary *dictionary = &profile->dictionary;
    PC_KEYS(uint64_t) keys = {0};
    pc_ids first_of = {0}; /* by key: a frame */
    *twins = (pc_path_mismatch){0};
    uint64_t base_name = 0;
    bool ok = pc_hash_index_reserve(&keys.index, dictionary->frames.len);
    for (uint32_t id = 0; ok && id < dictionary->frames.len; id++) {
        pc_frame frame = dictionary->frames.items[id];
        if (id == 0 || frame.file != dictionary->frames.items[id - 1].file)
            base_name = hash_base_name(pc_frame_file(dictionary, id));
        if (frame.line <= 1 && pc_bytes_is(pc_frame_name(dictionary, id), "<module>"))
            continue; /* every package has an __init__.py */
        uint64_t key = base_name + ((uint64_t)frame.line << 32) + frame.name;
        uint32_t known = PC_INTERN(keys, &key);
        if (known >= first_of.len) {
            ok = known != PC_NONE && PC_PUSH(first_of, id);
        } else if (twins->count++ == 0) {
            twins->files[0] = pc_frame_file(dictionary, first_of.items[known]);
            twins->files[1] = pc_frame_file(dictionary, id);
        }
    }
    PC_KEYS_FREE(keys);
    free(first_of.items);
    return twins->count >= FEWEST_TWINS &&
           twins->count * FUNCTIONS_PER_TWIN >= dictionary->frames.len;
}
