/* Decodes UTF-8, and escapes text so that it is safe to show. Names in profiles are bytes and may
 * be anything. */
#pragma once

#include "base/buffer.h"

/* Decodes the first character of non-empty `text` and returns its length, or 0 if it is not UTF-8.
 * Surrogates pass, since Python keeps undecodable bytes in them. */
size_t pc_utf8_decode(pc_bytes text, uint32_t *code_point);
void pc_utf8_encode(pc_buffer *out, uint32_t code_point);

static inline bool pc_is_surrogate(uint32_t code_point) {
    return code_point >= 0xD800 && code_point <= 0xDFFF;
}

/* Control characters, surrogates, and characters that break or reorder a line. */
bool pc_is_unprintable(uint32_t c);
/* Takes one character off non-empty `text`; an undecodable byte comes as its surrogate. */
uint32_t pc_text_take_character(pc_bytes *text);
/* "\xNN" for a byte or the surrogate that stands for it, and else "\uNNNN". */
void pc_text_add_escape(pc_buffer *out, uint32_t code_point);

bool pc_text_is_ascii(pc_bytes text);
/* As Python's "surrogateescape": an undecodable byte b becomes U+DC00+b. */
void pc_text_add_surrogate_escaped(pc_buffer *out, pc_bytes text);
/* Strict UTF-8: an undecodable byte, or the surrogate that stands for it, becomes "\xNN". */
void pc_text_add_valid(pc_buffer *out, pc_bytes text);
/* The same with control characters escaped too, so that a terminal shows and never obeys it. */
void pc_text_add_printable(pc_buffer *out, pc_bytes text);
/* The same for a message, whose arguments may come from a profile. */
__attribute__((format(printf, 2, 0))) void
pc_text_vprintf_printable(pc_buffer *out, const char *format, va_list args);

/* Every byte but letters, digits and "-._~" as %XX: a part of a URL, or a value of an origin. */
void pc_text_add_percent_encoded(pc_buffer *out, const char *text);
/* Takes the first byte off such a text, which is not empty. -1 for a % that begins no escape. */
int pc_text_take_percent_encoded(pc_bytes *text);
void pc_text_add_base64(pc_buffer *out, pc_bytes bytes);
/* The place of the "(" that the last byte closes, or 0. */
size_t pc_text_opening_parenthesis(pc_bytes text);
/* Copies as many whole characters of `text` as fit. */
void pc_label_set(char *label, size_t size, pc_bytes text);

/* "" or "s". */
static inline const char *pc_plural(size_t count) {
    return count == 1 ? "" : "s";
}
