#include "analysis/calltree/hidden_frames.h"

#include "merge/annotations.h"

/* A library frame stays in sight if it spends a fifth of all time itself. */
enum { NOTABLE_PART = 5 };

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

static bool is_library(const pc_profile *profile, uint32_t frame, bool caller_is_library) {
    pc_bytes file = pc_frame_file(&profile->dictionary, frame);
    if (pc_bytes_is(file, "<string>") || pc_bytes_is(file, "<stdin>"))
        return caller_is_library;
    if (!file.len || (file.data[0] == '<' && !pc_bytes_starts(file, "<ipython-input-")))
        return true;
    return is_installed(profile, file);
}

typedef struct {
    bool is_library, leaves_group;
    uint32_t members, folded; /* of the group that it opens */
} role;

static void find_groups(pc_outline *outline, const pc_profile *profile, role *roles) {
    pc_outline_row *rows = outline->rows.items;
    for (uint32_t i = 0; i < outline->rows.len; i++) {
        role *caller = i ? &roles[rows[i].parent] : &(role){0};
        roles[i].is_library =
            rows[i].frame != PC_NONE && is_library(profile, rows[i].frame, caller->is_library);
        if (!i || !roles[i].is_library) {
            caller->leaves_group = true;
        } else if (pc_profile_find_note(profile, rows[i].node, PC_NOTE_THREAD) == PC_NONE) {
            rows[i].group = rows[rows[i].parent].group == PC_NONE ? i : rows[rows[i].parent].group;
            roles[rows[i].group].members++;
        }
    }
}

bool pc_hidden_frames_fold(pc_outline *outline, const pc_profile *profile) {
    role *roles = PC_NEW_ARRAY(role, outline->rows.len);
    if (!roles)
        return false;
    find_groups(outline, profile, roles);
    pc_outline_row *rows = outline->rows.items;
    pc_value notable = pc_outline_amounts(outline, 0)->inclusive / NOTABLE_PART;
    for (uint32_t i = 0; i < outline->rows.len; i++) {
        if (rows[i].group != PC_NONE && roles[rows[i].group].members < 2)
            rows[i].group = PC_NONE;
        const pc_amounts *amounts = pc_outline_amounts(outline, i);
        rows[i].is_folded = rows[i].group != PC_NONE && rows[i].group != i &&
                            !roles[i].leaves_group && amounts->self + amounts->other <= notable;
        if (rows[i].is_folded)
            roles[rows[i].group].folded++;
    }
    /* A line that says so would save nothing over one frame. */
    for (uint32_t i = 0; i < outline->rows.len; i++)
        rows[i].is_folded = rows[i].is_folded && roles[rows[i].group].folded > 1;
    free(roles);
    return true;
}
