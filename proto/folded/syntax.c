#include "proto/folded/syntax.h"

#include "base/text.h"

#include <ctype.h>

static const char byte_order_mark[] = "\xEF\xBB\xBF";

enum { LINE_DIGITS_MAX = 18 };

bool pc_folded_is_utf16(pc_bytes head) {
    return head.len >= 4 && ((pc_bytes_starts(head, "\xFF\xFE") && head.data[2] && !head.data[3]) ||
                             (pc_bytes_starts(head, "\xFE\xFF") && !head.data[2] && head.data[3]));
}

uint8_t pc_folded_line_end(pc_bytes head) {
    const uint8_t *first = pc_bytes_find(head, "\r");
    return first && first + 1 < head.data + head.len && !pc_bytes_find(head, "\n") ? '\r' : '\n';
}

static pc_bytes trim_end(pc_bytes text) {
    while (text.len && pc_folded_is_blank(text.data[text.len - 1]))
        text.len--;
    return text;
}

static pc_bytes trim_start(pc_bytes text) {
    while (text.len && pc_folded_is_blank(text.data[0]))
        text = pc_bytes_slice(text, 1, text.len);
    return text;
}

/* Where the digits that precede `end` start. */
static size_t digits_before(pc_bytes text, size_t end) {
    while (end && pc_is_digit(text.data[end - 1]))
        end--;
    return end;
}

/* Where the number that ends `text` starts; its length if there is none. */
static size_t number_start(pc_bytes text) {
    size_t end = text.len;
    size_t start = digits_before(text, end);
    if (start && start < end && !pc_folded_is_blank(text.data[start - 1])) {
        size_t exponent = start - (text.data[start - 1] == '+' || text.data[start - 1] == '-');
        if (exponent && (text.data[exponent - 1] == 'e' || text.data[exponent - 1] == 'E')) {
            end = exponent - 1;
            start = digits_before(text, end);
        }
    }
    bool has_point = start && text.data[start - 1] == '.';
    if (has_point)
        start = digits_before(text, start - 1);
    return end - start > (size_t)has_point ? start : text.len;
}

static pc_bytes take_field(pc_bytes *text, size_t start) {
    pc_bytes field = pc_bytes_slice(*text, start, text->len);
    if (!field.len || !start || !pc_folded_is_blank(text->data[start - 1]))
        return pc_bytes_slice(field, 0, 0);
    *text = trim_end(pc_bytes_slice(*text, 0, start));
    return field;
}

pc_bytes pc_folded_take_number(pc_bytes *text) {
    return take_field(text, number_start(*text));
}

/* Ruby has frames such as "#<Class:Mesh>#load", and other tools read "#a;b 1" as a stack too. */
bool pc_folded_is_comment(pc_bytes text) {
    if (!pc_bytes_starts(text, "#"))
        return false;
    if (text.len == 1 || pc_folded_is_blank(text.data[1]) || text.data[1] == '#')
        return true;
    return isalpha(text.data[1]) && !pc_bytes_find(text, ";");
}

pc_folded_line pc_folded_parse_line(pc_bytes text) {
    if (pc_bytes_starts(text, byte_order_mark)) /* on any line, since `cat` joins files */
        text = pc_bytes_slice(text, strlen(byte_order_mark), text.len);
    pc_bytes stack = trim_end(text);
    pc_bytes whole = trim_start(stack);
    pc_bytes count = pc_folded_take_number(&stack);
    if (!whole.len)
        return (pc_folded_line){PC_FOLDED_BLANK, whole, count};
    if (whole.data[0] == '#' && (!count.len || pc_folded_is_comment(whole)))
        return (pc_folded_line){PC_FOLDED_COMMENT, whole, count};
    return (pc_folded_line){count.len ? PC_FOLDED_STACK : PC_FOLDED_BAD, trim_start(stack), count};
}

pc_folded_line pc_folded_parse_negative_line(pc_bytes text) {
    size_t start = number_start(text);
    bool is_negative = start && start < text.len && text.data[start - 1] == '-';
    pc_bytes count = take_field(&text, is_negative ? start - 1 : text.len);
    return (pc_folded_line){count.len ? PC_FOLDED_STACK : PC_FOLDED_BAD, text, count};
}

/* Rust's "[T; 4]" is split like any other text, but its blank is part of the name. */
pc_bytes pc_folded_trim_frame(pc_bytes text) {
    text = trim_end(text);
    if (!text.len || !pc_folded_is_blank(text.data[0]))
        return text;
    const uint8_t *close = pc_bytes_find(text, "]");
    bool is_in_brackets = close && !memchr(text.data, '[', (size_t)(close - text.data));
    return is_in_brackets ? text : trim_start(text);
}

bool pc_folded_is_austin_id(pc_bytes text) {
    if (text.len < 2 || (text.data[0] != 'P' && text.data[0] != 'T'))
        return false;
    for (size_t at = 1; at < text.len; at++)
        if (!isxdigit(text.data[at]) && text.data[at] != ':')
            return false;
    return true;
}

/* Takes ":LINE" off the end of `text`, if the number is spelt as it would be written. */
static bool take_line_number(pc_bytes *text, int64_t *line) {
    size_t start = digits_before(*text, text->len);
    size_t digits = text->len - start;
    bool negative = start && text->data[start - 1] == '-';
    size_t after_colon = start - negative;
    if (!digits || digits > LINE_DIGITS_MAX || !after_colon || text->data[after_colon - 1] != ':' ||
        (text->data[start] == '0' && (digits > 1 || negative)))
        return false;
    int64_t size = 0;
    for (size_t at = start; at < text->len; at++)
        size = size * 10 + (text->data[at] - '0');
    *line = negative ? -size : size;
    text->len = after_colon - 1;
    return true;
}

bool pc_folded_looks_like_file(pc_bytes text) {
    bool has_extension = false;
    for (size_t at = 0; at < text.len; at++) {
        if (strchr(",:()*&", text.data[at]))
            return false;
        has_extension |= text.data[at] == '.' && at + 1 < text.len && isalpha(text.data[at + 1]);
    }
    return has_extension || pc_bytes_starts(text, "/") || pc_bytes_starts(text, "<frozen ");
}

pc_folded_frame pc_folded_parse_frame(pc_bytes text) {
    size_t open = pc_text_opening_parenthesis(text);
    if (open >= 2 && text.data[open - 1] == ' ') {
        pc_folded_frame frame = {.name = pc_bytes_slice(text, 0, open - 1),
                                 .file = pc_bytes_slice(text, open + 1, text.len - 1)};
        bool has_line = take_line_number(&frame.file, &frame.line);
        /* Only what the writer would print the same again is taken apart. */
        if (frame.line || (frame.file.len && !pc_bytes_is(frame.file, "~") &&
                           has_line != pc_folded_looks_like_file(frame.file)))
            return frame;
    }
    return (pc_folded_frame){.name = text, .file = pc_bytes_of("")};
}

pc_folded_frame pc_folded_parse_colon_frame(pc_bytes text) {
    pc_bytes rest = text;
    int64_t line = 0;
    size_t name = take_line_number(&rest, &line) ? rest.len : 0;
    /* A path may have a colon, as in "C:\", and a native function a pair of them. */
    while (name && (rest.data[name - 1] != ':' || (name > 1 && rest.data[name - 2] == ':')))
        name -= rest.data[name - 1] == ':' ? 2 : 1;
    if (!name || name == rest.len)
        return (pc_folded_frame){.name = text, .file = pc_bytes_of("")};
    return (pc_folded_frame){pc_bytes_slice(rest, name, rest.len),
                             pc_bytes_slice(rest, 0, name - 1), line};
}
