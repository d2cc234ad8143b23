/* Reads a text file line by line, whichever system saved it, and the numbers in its lines. */
#pragma once

#include "proto/io/stream.h"

typedef struct {
    pc_stream *in;
    uint64_t number; /* of the last line taken, from 1 */
    bool is_open;    /* that line has no line end, so it may be cut */
} pc_text_lines;

static inline pc_bytes pc_without_byte_order_mark(pc_bytes text) {
    static const char mark[] = "\xEF\xBB\xBF";
    return pc_bytes_slice(text, pc_bytes_starts(text, mark) ? strlen(mark) : 0, text.len);
}

/* Takes a line without its LF or CRLF, which is valid until the next call. False at the end. */
static inline bool pc_text_lines_take(pc_text_lines *lines, pc_bytes *line) {
    if (!pc_stream_take_until(lines->in, '\n', line))
        return false;
    lines->is_open = line->data + line->len == lines->in->at;
    if (line->len && line->data[line->len - 1] == '\r')
        line->len--;
    if (!lines->number++)
        *line = pc_without_byte_order_mark(*line);
    return true;
}

/* Takes `prefix` off `text` if it starts so. */
static inline bool pc_take_prefix(pc_bytes *text, const char *prefix) {
    if (!pc_bytes_starts(*text, prefix))
        return false;
    *text = pc_bytes_slice(*text, strlen(prefix), text->len);
    return true;
}

static inline void pc_skip_blanks(pc_bytes *text) {
    size_t at = 0;
    while (at < text->len && (text->data[at] == ' ' || text->data[at] == '\t'))
        at++;
    *text = pc_bytes_slice(*text, at, text->len);
}

static inline pc_bytes pc_without_blanks(pc_bytes text) {
    pc_skip_blanks(&text);
    while (text.len && (text.data[text.len - 1] == ' ' || text.data[text.len - 1] == '\t'))
        text.len--;
    return text;
}

/* These take the leading digits off `text`. False if there are none, or too many for 64 bits. */

static inline bool pc_take_decimal(pc_bytes *text, uint64_t *number) {
    uint64_t value = 0;
    size_t at = 0;
    for (; at < text->len && pc_is_digit(text->data[at]); at++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text->data[at] - '0', &value))
            return false;
    *number = value;
    *text = pc_bytes_slice(*text, at, text->len);
    return at > 0;
}

static inline bool pc_take_hex(pc_bytes *text, uint64_t *number) {
    uint64_t value = 0;
    size_t at = 0;
    for (; at < text->len; at++) {
        unsigned digit = text->data[at] - (unsigned)'0';
        unsigned letter = (text->data[at] | 0x20U) - 'a';
        if (digit > 9 && letter > 5)
            break;
        value = value << 4 | (digit <= 9 ? digit : letter + 10);
    }
    if (!at || at > 2 * sizeof value)
        return false;
    *number = value;
    *text = pc_bytes_slice(*text, at, text->len);
    return true;
}

/* Whether `text` is nothing but such a number. */
static inline bool pc_parse_decimal(pc_bytes text, uint64_t *number) {
    return pc_take_decimal(&text, number) && !text.len;
}
