#include "merge/dictionary.h"

bool pc_dictionary_init(pc_dictionary *dictionary) {
    if (pc_dictionary_string(dictionary, pc_bytes_of("")) != PC_EMPTY)
        return false;
    if (pc_dictionary_metric(dictionary, pc_bytes_of("time"), pc_bytes_of("seconds")) != PC_TIME)
        return false;
    if (pc_dictionary_metric(dictionary, pc_bytes_of("calls"), pc_bytes_of("count")) != PC_CALLS)
        return false;
    return PC_PUSH(dictionary->nodes, (pc_node){PC_NONE, PC_NONE});
}

void pc_dictionary_free(pc_dictionary *dictionary) {
    pc_strings_free(&dictionary->strings);
    PC_KEYS_FREE(dictionary->frames);
    PC_KEYS_FREE(dictionary->metrics);
    PC_KEYS_FREE(dictionary->edges);
    PC_KEYS_FREE(dictionary->nodes);
    PC_KEYS_FREE(dictionary->notes);
    *dictionary = (pc_dictionary){0};
}

uint32_t pc_dictionary_frame(pc_dictionary *dictionary, pc_frame frame) {
    if (frame.file == PC_NONE || frame.name == PC_NONE)
        return PC_NONE;
    return PC_INTERN(dictionary->frames, &frame);
}

uint32_t pc_dictionary_metric(pc_dictionary *dictionary, pc_bytes name, pc_bytes unit) {
    pc_metric metric;
    metric.name = pc_dictionary_string(dictionary, name);
    metric.unit = pc_dictionary_string(dictionary, unit);
    if (metric.name == PC_NONE || metric.unit == PC_NONE)
        return PC_NONE;
    return PC_INTERN(dictionary->metrics, &metric);
}

uint32_t pc_dictionary_note(pc_dictionary *dictionary, pc_note note) {
    if (note.node == PC_NONE || note.name == PC_NONE || note.text == PC_NONE)
        return PC_NONE;
    return PC_INTERN(dictionary->notes, &note);
}

int pc_frame_compare(const pc_dictionary *dictionary, uint32_t a, uint32_t b) {
    int order = pc_bytes_compare(pc_frame_file(dictionary, a), pc_frame_file(dictionary, b));
    if (!order)
        order = PC_ORDER(dictionary->frames.items[a].line, dictionary->frames.items[b].line);
    return order ? order
                 : pc_bytes_compare(pc_frame_name(dictionary, a), pc_frame_name(dictionary, b));
}
