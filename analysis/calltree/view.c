#include "analysis/calltree/view.h"

#include "merge/annotations.h"

#include <math.h>

enum { KEY_SHIFT = 16 };

uint64_t pc_frame_key(const pc_dictionary *dictionary, uint32_t frame) {
    uint64_t place = pc_hash_bytes(pc_frame_file(dictionary, frame),
                                   (uint64_t)dictionary->frames.items[frame].line);
    return pc_hash_bytes(pc_frame_name(dictionary, frame), place) >> KEY_SHIFT;
}

static bool find_keys(pc_terrain *terrain) {
    const pc_dictionary *dictionary = &terrain->profile->dictionary;
    uint64_t *frames = PC_NEW_ARRAY(uint64_t, dictionary->frames.len);
    for (uint32_t frame = 0; frames && frame < dictionary->frames.len; frame++)
        frames[frame] = htole64(pc_frame_key(dictionary, frame));
    for (uint32_t id = PC_ROOT + 1; frames && id < dictionary->nodes.len; id++) {
        pc_node node = dictionary->nodes.items[id];
        pc_bytes frame = {(const uint8_t *)&frames[node.frame], sizeof *frames};
        terrain->keys[id] = pc_hash_bytes(frame, terrain->keys[node.parent]) >> KEY_SHIFT;
    }
    bool ok = frames;
    free(frames);
    return ok;
}

static void copy_metric(pc_terrain *terrain, uint32_t metric, size_t measure) {
    const pc_profile *profile = terrain->profile;
    const pc_sparse_array *column = pc_values_tree(&profile->values, metric);
    double scale = column->len ? (double)pc_metric_scale(&profile->dictionary, metric) : 1;
    for (size_t slot = 0; slot < column->len; slot++)
        terrain->self[column->ids[slot] * terrain->measures + measure] =
            (double)PC_CELLS(column, pc_value)[slot] / scale;
}

static void copy_states(pc_terrain *terrain) {
    const pc_profile *profile = terrain->profile;
    copy_metric(terrain, pc_profile_find_metric(profile, "samples:count"), PC_SAMPLES);
    for (uint32_t id = 0; id < profile->dictionary.notes.len; id++) {
        pc_note note = profile->dictionary.notes.items[id];
        for (size_t i = 0; i < PC_STATES && pc_profile_note_is(profile, id, PC_NOTE_STATE); i++)
            if (pc_bytes_is(pc_dictionary_text(&profile->dictionary, note.text), pc_state_names[i]))
                terrain->self[note.node * terrain->measures + PC_FIRST_STATE + i] +=
                    pc_value_to_double(pc_profile_note_value(profile, id), PC_ONE);
    }
}

static void accumulate(pc_terrain *terrain) {
    size_t measures = terrain->measures;
    for (size_t id = terrain->tree.len; id-- > 0;) {
        pc_node node = terrain->tree.nodes[id];
        double *self = terrain->self + id * measures;
        double *inclusive = terrain->inclusive + id * measures;
        self[PC_WEIGHT] = fmax(fmax(self[PC_VALUE], self[PC_BASELINE]), 0);
        for (size_t i = 0; i < measures; i++)
            inclusive[i] += self[i];
        if (id == PC_ROOT)
            break;
        for (size_t i = 0; i < measures; i++)
            terrain->inclusive[node.parent * measures + i] += inclusive[i];
        terrain->frames[node.frame].self += self[PC_VALUE];
        terrain->frames[node.frame].inclusive += inclusive[PC_VALUE];
    }
}

bool pc_terrain_init(pc_terrain *terrain, const pc_profile *profile, uint32_t metric,
                     uint32_t baseline, pc_error *err) {
    size_t len = profile->dictionary.nodes.len;
    bool has_states = pc_profile_least_note(profile, PC_NOTE_STATE) != PC_NONE;
    size_t measures = has_states ? PC_MEASURES : PC_SAMPLES;
    *terrain = (pc_terrain){.profile = profile,
                            .metric = metric,
                            .measures = measures,
                            .self = PC_NEW_ARRAY(double, len *measures),
                            .inclusive = PC_NEW_ARRAY(double, len *measures),
                            .keys = PC_NEW_ARRAY(uint64_t, len),
                            .frames = PC_NEW_ARRAY(pc_frame_sums, profile->dictionary.frames.len)};
    if (!terrain->self || !terrain->inclusive || !terrain->keys || !terrain->frames ||
        !find_keys(terrain))
        return pc_fail_nomem(err);
    if (!pc_tree_init(&terrain->tree, profile, err))
        return false;
    copy_metric(terrain, metric, PC_VALUE);
    copy_metric(terrain, baseline, PC_BASELINE);
    if (has_states)
        copy_states(terrain);
    accumulate(terrain);
    return true;
}

void pc_terrain_free(pc_terrain *terrain) {
    pc_tree_free(&terrain->tree);
    free(terrain->self);
    free(terrain->inclusive);
    free(terrain->keys);
    free(terrain->frames);
    *terrain = (pc_terrain){0};
}

uint32_t pc_terrain_find(const pc_terrain *terrain, uint64_t key) {
    for (uint32_t node = 0; node < terrain->tree.len; node++)
        if (terrain->keys[node] == key)
            return node;
    return PC_NONE;
}

double pc_terrain_weigh(const pc_terrain *terrain, const bool *marks, uint32_t *heaviest) {
    double weight = 0;
    double most = 0;
    *heaviest = PC_ROOT;
    for (uint32_t node = PC_ROOT + 1; node < terrain->tree.len;) {
        bool is_marked = marks[terrain->tree.nodes[node].frame];
        double own = is_marked ? terrain->inclusive[node * terrain->measures + PC_WEIGHT] : 0;
        weight += own;
        if (own > most) {
            most = own;
            *heaviest = node;
        }
        node = is_marked ? terrain->tree.end[node] : node + 1;
    }
    return weight;
}
