#include "report/wait_pattern.h"

#include "merge/frame_name.h"
#include "report/render/options.h"

#include <ctype.h>

static bool is_in_word(uint8_t c) {
    return c >= 0x80 || isalnum(c) || c == '_';
}

static bool chooses_only(const pc_dictionary *dictionary, uint32_t frame, const char *pattern,
                         pc_buffer *scratch) {
    const pc_frame *frames = dictionary->frames.items;
    pc_regex *regex = pc_regex_create(pattern, &(pc_error){0});
    bool ok = regex && pc_frame_matches(regex, dictionary, frame, scratch);
    for (uint32_t other = 0; ok && other < dictionary->frames.len; other++)
        ok = frames[other].name == frames[frame].name ||
             !pc_frame_matches(regex, dictionary, other, scratch);
    pc_regex_destroy(regex);
    return ok;
}

/* `anchors` has 1 for the end, and 2 for the start. */
static void spell(pc_buffer *pattern, pc_bytes text, unsigned anchors) {
    pattern->len = 0;
    pc_buffer_add_text(pattern, anchors & 2 ? "^" : "");
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.data[i];
        pc_buffer_add_byte(pattern, is_in_word(c) || c == '<' || c == '>' || c == ':' ? c : '.');
    }
    pc_buffer_add_text(pattern, anchors & 1 ? "$" : "");
}

/* The start of the word before `at`, or 0. */
static size_t word_before(pc_bytes name, size_t at) {
    while (at && !is_in_word(name.data[at - 1]))
        at--;
    while (at && is_in_word(name.data[at - 1]))
        at--;
    return at;
}

void pc_wait_pattern_write(const pc_dictionary *dictionary, uint32_t frame, pc_buffer *out) {
    enum { MOST_WORDS = 4 };
    pc_buffer spelled = {0};
    pc_buffer pattern = {0};
    pc_buffer scratch = {0};
    pc_builtin_spell(&spelled, pc_frame_name(dictionary, frame));
    pc_bytes name = pc_buffer_bytes(&spelled);
    size_t start = name.len;
    bool is_found = false;
    for (size_t words = 1; !is_found && start; words++) {
        start = words < MOST_WORDS ? word_before(name, start) : 0;
        for (unsigned anchors = 0; !is_found && anchors < (start ? 2U : 4U); anchors++) {
            spell(&pattern, pc_bytes_slice(name, start, name.len), anchors);
            is_found = chooses_only(dictionary, frame, pc_buffer_text(&pattern), &scratch);
        }
    }
    pc_buffer_add_bytes(out, pc_buffer_bytes(&pattern));
    pc_scratch_free(&spelled, out);
    pc_scratch_free(&pattern, out);
    pc_scratch_free(&scratch, out);
}
