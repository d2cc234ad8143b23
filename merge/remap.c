#include "merge/remap.h"

#include "merge/annotations.h"

bool pc_remap_init(pc_remap *remap, const pc_dictionary *from) {
    *remap = (pc_remap){.strings = PC_NEW_ARRAY(uint32_t, from->strings.len),
                        .frames = PC_NEW_ARRAY(uint32_t, from->frames.len),
                        .metrics = PC_NEW_ARRAY(uint32_t, from->metrics.len),
                        .edges = PC_NEW_ARRAY(uint32_t, from->edges.len),
                        .nodes = PC_NEW_ARRAY(uint32_t, from->nodes.len),
                        .notes = PC_NEW_ARRAY(uint32_t, from->notes.len)};
    return remap->strings && remap->frames && remap->metrics && remap->edges && remap->nodes &&
           remap->notes;
}

static void map_to_same(uint32_t *map, size_t len) {
    for (uint32_t id = 0; id < len; id++)
        map[id] = id;
}

bool pc_remap_init_same(pc_remap *remap, const pc_dictionary *from) {
    if (!pc_remap_init(remap, from))
        return false;
    map_to_same(remap->strings, from->strings.len);
    map_to_same(remap->frames, from->frames.len);
    map_to_same(remap->metrics, from->metrics.len);
    map_to_same(remap->edges, from->edges.len);
    map_to_same(remap->nodes, from->nodes.len);
    map_to_same(remap->notes, from->notes.len);
    return true;
}

void pc_remap_free(pc_remap *remap) {
    free(remap->strings);
    free(remap->frames);
    free(remap->metrics);
    free(remap->edges);
    free(remap->nodes);
    free(remap->notes);
    *remap = (pc_remap){0};
}

static bool import_frames(pc_remap *remap, pc_dictionary *to, const pc_dictionary *from,
                          pc_path_rewriter *rewriter) {
    size_t count = from->frames.len;
    pc_frame *frames = PC_NEW_ARRAY(pc_frame, count);
    for (size_t id = 0; frames && id < count; id++) {
        pc_frame frame = from->frames.items[id];
        frames[id] = (pc_frame){remap->strings[frame.file], remap->strings[frame.name], frame.line};
    }
    bool ok =
        frames && (rewriter ? pc_path_rewriter_frames(rewriter, to, frames, count, remap->frames)
                            : PC_INTERN_ALL(to->frames, frames, count, remap->frames));
    free(frames);
    return ok;
}

static bool import_edges(pc_remap *remap, pc_dictionary *to, const pc_dictionary *from) {
    size_t count = from->edges.len;
    pc_edge *edges = PC_NEW_ARRAY(pc_edge, count);
    for (size_t id = 0; edges && id < count; id++)
        edges[id] = (pc_edge){remap->frames[from->edges.items[id].caller],
                              remap->frames[from->edges.items[id].callee]};
    bool ok = edges && PC_INTERN_ALL(to->edges, edges, count, remap->edges);
    free(edges);
    return ok;
}

static bool import_notes(pc_remap *remap, pc_dictionary *to, const pc_dictionary *from,
                         pc_path_rewriter *rewriter) {
    for (uint32_t id = 0; id < from->notes.len; id++) {
        pc_note note = from->notes.items[id];
        bool is_program = rewriter && note.node == PC_ROOT &&
                          pc_bytes_is(pc_dictionary_text(from, note.name), PC_NOTE_PROGRAM);
        note.node = remap->nodes[note.node];
        note.name = remap->strings[note.name];
        note.text = is_program ? pc_path_rewriter_description(rewriter, to, pc_note_text(from, id))
                               : remap->strings[note.text];
        remap->notes[id] = pc_dictionary_note(to, note);
        if (remap->notes[id] == PC_NONE)
            return false;
    }
    return true;
}

bool pc_remap_import(pc_remap *remap, pc_dictionary *to, const pc_dictionary *from,
                     pc_path_rewriter *rewriter) {
    if (!pc_remap_init(remap, from))
        return false;
    if (!pc_strings_intern_all(&to->strings, from->strings.items, from->strings.len,
                               remap->strings))
        return false;
    for (uint32_t id = 0; id < from->metrics.len; id++) {
        remap->metrics[id] =
            pc_dictionary_metric(to, pc_metric_name(from, id), pc_metric_unit(from, id));
        if (remap->metrics[id] == PC_NONE)
            return false;
    }
    if (!import_frames(remap, to, from, rewriter) || !import_edges(remap, to, from))
        return false;
    for (uint32_t id = PC_ROOT + 1; id < from->nodes.len; id++) {
        pc_node node = from->nodes.items[id];
        remap->nodes[id] =
            pc_dictionary_node(to, remap->nodes[node.parent], remap->frames[node.frame]);
        if (remap->nodes[id] == PC_NONE)
            return false;
    }
    return import_notes(remap, to, from, rewriter);
}
