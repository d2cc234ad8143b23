#include "merge/transform/rewrite_paths.h"

#include "merge/transform/command_line.h"
#include "merge/transform/process_names.h"

void pc_path_rewriter_free(pc_path_rewriter *rewriter) {
    free(rewriter->files.items);
    free(rewriter->names.items);
    pc_buffer_free(&rewriter->scratch);
}

static void rewrite_name(const pc_rewrite_rules *rules, pc_bytes name, pc_buffer *out) {
    size_t label = rules->keep_arguments ? 0 : pc_process_label_length(name);
    pc_bytes kept = pc_bytes_slice(name, 0, label ? label : name.len);
    if (rules->keep_addresses)
        pc_buffer_add_bytes(out, kept);
    else
        pc_add_name_without_ids(out, kept);
    if (!label)
        return;
    name.len -= name.len > label && pc_bytes_ends(name, "\"");
    pc_buffer_add_bytes(out, pc_command_program(pc_bytes_slice(name, label, name.len)));
    pc_buffer_add_byte(out, '"');
}

/* "/scratch/node1" does not hold "/scratch/node10/app.py". */
static bool lies_under(pc_bytes file, pc_bytes prefix) {
    return file.len >= prefix.len && pc_bytes_equal(pc_bytes_slice(file, 0, prefix.len), prefix) &&
           (file.len == prefix.len || pc_bytes_ends(prefix, "/") || file.data[prefix.len] == '/' ||
            file.data[prefix.len] == '\\');
}

static void rewrite_file(const pc_rewrite_rules *rules, pc_bytes file, pc_buffer *out) {
    for (size_t i = 0; i < rules->path_maps.len; i++) {
        pc_path_map map = rules->path_maps.items[i];
        if (lies_under(file, map.from)) {
            pc_buffer_add_bytes(out, map.to);
            file = pc_bytes_slice(file, map.from.len, file.len);
            break;
        }
    }
    pc_buffer_add_bytes(out, file);
    const uint8_t *slash = rules->strip_dirs && out->len ? memrchr(out->data, '/', out->len) : NULL;
    if (slash) {
        out->len -= (size_t)(slash + 1 - out->data);
        memmove(out->data, slash + 1, out->len);
    }
}

typedef void rewrite_function(const pc_rewrite_rules *rules, pc_bytes text, pc_buffer *out);

__attribute__((noinline)) static uint32_t rewrite_once(pc_path_rewriter *rewriter,
                                                       pc_dictionary *dictionary, pc_ids *known,
                                                       uint32_t string, rewrite_function *rewrite) {
    if (string == PC_NONE || !PC_EXTEND(*known, dictionary->strings.len))
        return PC_NONE;
    pc_bytes old = pc_dictionary_text(dictionary, string);
    rewriter->scratch.len = 0;
    rewrite(rewriter->rules, old, &rewriter->scratch);
    if (rewriter->scratch.failure)
        return PC_NONE;
    pc_bytes text = pc_buffer_bytes(&rewriter->scratch);
    uint32_t renamed = pc_bytes_equal(text, old) ? string : pc_dictionary_string(dictionary, text);
    known->items[string] = renamed + 1;
    return renamed;
}

static inline uint32_t rewritten(pc_path_rewriter *rewriter, pc_dictionary *dictionary,
                                 pc_ids *known, uint32_t string, rewrite_function *rewrite) {
    if (string < known->len && known->items[string])
        return known->items[string] - 1;
    return rewrite_once(rewriter, dictionary, known, string, rewrite);
}

static inline pc_frame rewrite_frame(pc_path_rewriter *rewriter, pc_dictionary *dictionary,
                                     pc_frame frame) {
    frame.file = rewritten(rewriter, dictionary, &rewriter->files, frame.file, rewrite_file);
    frame.name = rewritten(rewriter, dictionary, &rewriter->names, frame.name, rewrite_name);
    frame.line = rewriter->rules->strip_lines ? 0 : frame.line;
    return frame;
}

uint32_t pc_path_rewriter_frame(pc_path_rewriter *rewriter, pc_dictionary *dictionary,
                                pc_frame frame) {
    return pc_dictionary_frame(dictionary, rewrite_frame(rewriter, dictionary, frame));
}

bool pc_path_rewriter_frames(pc_path_rewriter *rewriter, pc_dictionary *dictionary,
                             pc_frame *frames, size_t count, uint32_t *ids) {
    for (size_t i = 0; i < count; i++) {
        frames[i] = rewrite_frame(rewriter, dictionary, frames[i]);
        if (frames[i].file == PC_NONE || frames[i].name == PC_NONE)
            return false;
    }
    return PC_INTERN_ALL(dictionary->frames, frames, count, ids);
}

uint32_t pc_path_rewriter_description(pc_path_rewriter *rewriter, pc_dictionary *dictionary,
                                      pc_bytes text) {
    static const char label[] = "Program: "; /* as pyinstrument has it */
    size_t start = pc_bytes_starts(text, label) ? strlen(label) : 0;
    if (rewriter->rules->keep_arguments || (!start && !pc_is_command_line(text)))
        return pc_dictionary_string(dictionary, text);
    pc_buffer *kept = &rewriter->scratch;
    kept->len = 0;
    pc_buffer_add(kept, label, start);
    pc_buffer_add_bytes(kept, pc_command_program(pc_bytes_slice(text, start, text.len)));
    return kept->failure ? PC_NONE : pc_dictionary_string(dictionary, pc_buffer_bytes(kept));
}
