#include "analysis/path_mismatch.h"

#include "analysis/functions/call_graph.h"
#include "merge/lookup.h"

enum { FEWEST_PAIRS = 4, FUNCTIONS_PER_PAIR = 10 };

typedef struct {
    uint32_t frames[2];
} frame_pair;

typedef PC_VECTOR(frame_pair) frame_pairs;

static pc_bytes base_name(pc_bytes file) {
    const uint8_t *slash = file.len ? memrchr(file.data, '/', file.len) : NULL;
    return pc_bytes_slice(file, slash ? (size_t)(slash + 1 - file.data) : 0, file.len);
}

/* Files of one name, such as utils.py, all have this frame, so it is weak evidence. */
static bool is_module(const pc_dictionary *dictionary, uint32_t frame) {
    return dictionary->frames.items[frame].line <= 1 &&
           pc_bytes_is(pc_frame_name(dictionary, frame), "<module>");
}

/* Pairs each frame with the first that has its name, line and base name. */
static bool find_pairs(const pc_dictionary *dictionary, frame_pairs *pairs) {
    PC_KEYS(uint64_t) keys = {0};
    pc_ids first_of = {0}; /* by key: a frame */
    uint64_t file_hash = 0;
    bool ok = pc_hash_index_reserve(&keys.index, dictionary->frames.len);
    for (uint32_t id = 0; ok && id < dictionary->frames.len; id++) {
        pc_frame frame = dictionary->frames.items[id];
        if (id == 0 || frame.file != dictionary->frames.items[id - 1].file)
            file_hash = pc_hash_bytes(base_name(pc_frame_file(dictionary, id)), 0);
        uint64_t key = file_hash + ((uint64_t)frame.line << 32) + frame.name;
        uint32_t known = PC_INTERN(keys, &key);
        if (known < first_of.len)
            ok = PC_PUSH(*pairs, (frame_pair){{first_of.items[known], id}});
        else
            ok = known != PC_NONE && PC_PUSH(first_of, id);
    }
    PC_KEYS_FREE(keys);
    free(first_of.items);
    return ok;
}

typedef struct {
    const pc_profile *profile;
    pc_call_graph graph;
    size_t ranks;
    double rank_total; /* the mean */
} large_pair_search;

/* Whether the function is a large part of some rank's run, and may be missing from another's. */
static bool is_large_on_some_ranks(const large_pair_search *s, uint32_t frame) {
    const pc_stat *stat = PC_FIND(s->graph.functions, pc_stat, frame);
    const pc_stat *traced = PC_FIND(&s->profile->values.functions, pc_stat, frame);
    pc_value calls = traced && s->profile->values.traits & PC_TRACED_STATS ? traced->calls : 0;
    if (!stat || calls >= (pc_value)s->ranks)
        return false;
    double share = is_module(&s->profile->dictionary, frame) ? 0.5 : 0.1;
    return (double)stat->cumulative > share * s->rank_total * (double)PC_MAX(calls, 1);
}

/* With few ranks, a program's own functions are few beside those of its libraries. */
static const frame_pair *find_large_pair(const pc_profile *profile, const frame_pairs *pairs,
                                         size_t ranks) {
    uint32_t metric = pc_profile_default_metric(profile);
    large_pair_search s = {.profile = profile, .ranks = ranks};
    s.rank_total = (double)pc_values_total(&profile->values, metric) / (double)ranks;
    const frame_pair *found = NULL;
    bool ok = pc_call_graph_init_functions(&s.graph, profile, metric, &(pc_error){0});
    for (size_t i = 0; ok && !found && i < pairs->len; i++) {
        const uint32_t *frames = pairs->items[i].frames;
        bool is_package =
            pc_bytes_ends(pc_frame_file(&profile->dictionary, frames[0]), "__init__.py");
        if (!(is_package && is_module(&profile->dictionary, frames[0])) &&
            is_large_on_some_ranks(&s, frames[0]) && is_large_on_some_ranks(&s, frames[1]))
            found = &pairs->items[i];
    }
    pc_call_graph_free(&s.graph);
    return found;
}

bool pc_find_path_mismatch(const pc_profile *profile, pc_path_mismatch *mismatch) {
    const pc_dictionary *dictionary = &profile->dictionary;
    frame_pairs pairs = {0};
    if (!find_pairs(dictionary, &pairs))
        pairs.len = 0; /* it is only a hint */
    const frame_pair *example = NULL;
    size_t count = 0;
    for (size_t i = 0; i < pairs.len; i++)
        if (!is_module(dictionary, pairs.items[i].frames[0]) && count++ == 0)
            example = &pairs.items[i];
    size_t ranks = pc_profile_rank_count(profile, PC_NONE);
    bool are_many =
        (count >= FEWEST_PAIRS && count * FUNCTIONS_PER_PAIR >= dictionary->frames.len) ||
        (ranks > 1 && 3 * count >= dictionary->frames.len);
    if (!are_many)
        example = pairs.len && ranks > 1 ? find_large_pair(profile, &pairs, ranks) : NULL;
    if (example) {
        mismatch->count = count + is_module(dictionary, example->frames[0]);
        for (int i = 0; i < 2; i++)
            mismatch->files[i] = pc_frame_file(dictionary, example->frames[i]);
    }
    free(pairs.items);
    return example;
}
