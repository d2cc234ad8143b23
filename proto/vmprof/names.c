#include "proto/vmprof/names.h"

#include "merge/lookup.h"
#include "merge/transform/collapse_recursion.h"

#include <inttypes.h>

enum { LINE_DIGITS_MAX = 18 };
static const char no_file[] = "-";

void pc_vmprof_names_free(pc_vmprof_names *names) {
    PC_KEYS_FREE(names->ids);
    free(names->names.items);
    pc_arena_free(&names->texts);
}

pc_vmprof_name *pc_vmprof_name_of(pc_vmprof_names *names, uint64_t id) {
    uint32_t index = PC_INTERN(names->ids, &id);
    if (index == PC_NONE ||
        (index == names->names.len && !PC_PUSH(names->names, (pc_vmprof_name){.frame = PC_NONE})))
        return NULL;
    return &names->names.items[index];
}

bool pc_vmprof_names_add(pc_vmprof_names *names, uint64_t id, pc_bytes text) {
    pc_vmprof_name *name = pc_vmprof_name_of(names, id);
    if (!name || pc_bytes_compare(text, name->text) <= 0)
        return name;
    const char *copy = pc_arena_copy(&names->texts, text);
    if (copy)
        name->text = (pc_bytes){(const uint8_t *)copy, text.len};
    return copy;
}

static bool parse_line(pc_bytes text, int64_t *line) {
    bool negative = pc_bytes_starts(text, "-");
    if (text.len == negative || text.len > LINE_DIGITS_MAX)
        return false;
    *line = 0;
    for (size_t i = negative; i < text.len; i++) {
        if (!pc_is_digit(text.data[i]))
            return false;
        *line = *line * 10 + (negative ? '0' - text.data[i] : text.data[i] - '0');
    }
    return true;
}

/* Both a C++ symbol and a path may hold colons, so the first number between two is the line. */
static bool split_name(pc_bytes text, pc_bytes *function, int64_t *line, pc_bytes *file) {
    *file = text;
    pc_bytes_split(file, ':');
    while (file->len) {
        pc_bytes field = pc_bytes_split(file, ':');
        if (field.data + field.len < file->data && parse_line(field, line)) {
            *function = pc_bytes_slice(text, 0, (size_t)(field.data - text.data) - 1);
            return true;
        }
    }
    return false;
}

uint32_t pc_vmprof_parse_frame(pc_bytes text, pc_builder *dump) {
    pc_bytes rest = text;
    pc_bytes language = pc_bytes_split(&rest, ':');
    bool native = pc_bytes_is(language, "n");
    pc_bytes function;
    pc_bytes file;
    int64_t line;
    if (!(native || pc_bytes_is(language, "py")) || !split_name(rest, &function, &line, &file))
        return pc_builder_frame(dump, pc_bytes_of(""), 0, text);
    if (native && line == 0 && pc_bytes_is(file, no_file))
        file.len = 0;
    uint32_t frame = pc_builder_frame(dump, file, line, function);
    pc_error no_memory;
    if (native && frame != PC_NONE &&
        !pc_vmprof_note_frame(dump, PC_NOTE_NATIVE_FRAME, frame, PC_GREATEST, &no_memory))
        return PC_NONE;
    return frame;
}

uint32_t pc_vmprof_frame(pc_vmprof_names *names, uint64_t id, bool recursive, pc_builder *dump) {
    pc_vmprof_name *name = pc_vmprof_name_of(names, id);
    if (!name)
        return PC_NONE;
    if (!name->text.len)
        return pc_builder_frame(dump, pc_bytes_of(""),
                                recursive ? PC_UNKNOWN_RECURSIVE : PC_UNKNOWN_CALLED,
                                pc_bytes_of(PC_UNKNOWN_CODE));
    if (name->frame == PC_NONE)
        name->frame = pc_vmprof_parse_frame(name->text, dump);
    return name->frame;
}

bool pc_vmprof_note_frame(pc_builder *dump, const char *name, uint32_t frame, pc_rule rule,
                          pc_error *err) {
    return pc_builder_note(dump, PC_ROOT, name, pc_frame_name(dump->dictionary, frame),
                           dump->dictionary->frames.items[frame].line, rule, PC_ONE, err);
}

pc_value *pc_vmprof_noted_frames(const pc_profile *profile, const char *name) {
    const pc_dictionary *dictionary = &profile->dictionary;
    PC_KEYS(pc_frame) noted = {0};
    pc_ids notes = {0}; /* in the order of `noted` */
    pc_value *values = PC_NEW_ARRAY(pc_value, dictionary->frames.len);
    bool ok = values;
    uint32_t note;
    uint32_t end;
    for (pc_profile_notes_of(profile, PC_ROOT, &note, &end); ok && note < end; note++) {
        pc_frame key = {PC_EMPTY, dictionary->notes.items[note].text,
                        dictionary->notes.items[note].number};
        if (pc_profile_note_is(profile, note, name))
            ok = PC_INTERN(noted, &key) != PC_NONE &&
                 (notes.len == noted.len || PC_PUSH(notes, note));
    }
    for (size_t frame = 0; ok && notes.len && frame < dictionary->frames.len; frame++) {
        pc_frame key = dictionary->frames.items[frame];
        key.file = PC_EMPTY;
        uint32_t index = PC_INTERN(noted, &key);
        ok = index != PC_NONE;
        if (index < notes.len)
            values[frame] = pc_profile_note_value(profile, notes.items[index]);
    }
    PC_KEYS_FREE(noted);
    free(notes.items);
    if (ok)
        return values;
    free(values);
    return NULL;
}

void pc_vmprof_add_name(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame,
                        bool native) {
    pc_bytes function = pc_frame_name(dictionary, frame);
    pc_bytes file = pc_frame_file(dictionary, frame);
    int64_t line = dictionary->frames.items[frame].line;
    if (!native && !file.len && (line == 0 || pc_bytes_is(function, PC_UNKNOWN_CODE))) {
        pc_buffer_add_bytes(out, function);
        return;
    }
    pc_buffer_add_text(out, native ? "n:" : "py:");
    pc_buffer_add_bytes(out, function);
    pc_buffer_printf(out, ":%" PRId64 ":", line);
    pc_buffer_add_bytes(out, file.len || line ? file : pc_bytes_of(no_file));
}
