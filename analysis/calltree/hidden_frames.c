#include "analysis/calltree/hidden_frames.h"

#include "merge/annotations.h"

static pc_bytes note_text(const pc_profile *profile, uint32_t note) {
    return pc_dictionary_text(&profile->dictionary, profile->dictionary.notes.items[note].text);
}

bool pc_hidden_frames_applies(const pc_profile *profile) {
    return pc_profile_had_format(profile, "pyinstrument");
}

bool pc_hidden_frames_is_skipped(const pc_profile *profile, uint32_t node) {
    pc_bytes file =
        pc_frame_file(&profile->dictionary, profile->dictionary.nodes.items[node].frame);
    return pc_bytes_find(file, "<frozen importlib._bootstrap") ||
           pc_profile_find_note(profile, node, PC_NOTE_HIDDEN) != PC_NONE;
}

bool pc_hidden_frames_is_launcher(const pc_dictionary *dictionary, uint32_t frame, size_t step) {
    pc_bytes file = frame == PC_NONE ? pc_bytes_of("") : pc_frame_file(dictionary, frame);
    if (step == 0)
        return pc_bytes_ends(file, "pyinstrument/__main__.py");
    return step == 1 ? pc_bytes_is(file, "<string>")
                     : pc_bytes_ends(file, "runpy.py") || pc_bytes_is(file, "<frozen runpy>");
}

/* Sessions before pyinstrument 5 name no prefixes, and took anything under lib/ for a library. */
static bool is_installed(const pc_profile *profile, pc_bytes file) {
    uint32_t note = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_LIBRARY_PREFIX);
    if (note == PC_NONE)
        return pc_bytes_find(file, "/lib/");
    for (; note < profile->dictionary.notes.len &&
           pc_profile_note_is(profile, note, PC_NOTE_LIBRARY_PREFIX);
         note++)
        if (pc_bytes_starts(file, (const char *)note_text(profile, note).data))
            return true;
    return false;
}

bool pc_hidden_frames_is_library(const pc_profile *profile, uint32_t frame,
                                 bool caller_is_library) {
    pc_bytes file = pc_frame_file(&profile->dictionary, frame);
    if (pc_bytes_is(file, "<string>") || pc_bytes_is(file, "<stdin>"))
        return caller_is_library;
    if (!file.len || (file.data[0] == '<' && !pc_bytes_starts(file, "<ipython-input-")))
        return true;
    return is_installed(profile, file);
}
