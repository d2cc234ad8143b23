#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

enum { ESCAPE_BASE = 0xDC00, LAST_CODE_POINT = 0x10FFFF };

size_t pc_utf8_decode(pc_bytes text, uint32_t *code_point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = text.data[0];
    *code_point = lead;
    if (lead < 0x80)
        return 1;
    size_t len = 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    if (len == 1 || lead > 0xF4 || len > text.len)
        return 0;
    uint32_t value = lead & (0xFFU >> (len + 1));
    for (size_t i = 1; i < len; i++) {
        if ((text.data[i] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | (text.data[i] & 0x3FU);
    }
    if (value < least[len] || value > LAST_CODE_POINT)
        return 0;
    *code_point = value;
    return len;
}

void pc_utf8_encode(pc_buffer *out, uint32_t code_point) {
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    unsigned tail = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    pc_buffer_add_byte(out, (uint8_t)(leads[tail] | code_point >> (6 * tail)));
    while (tail--)
        pc_buffer_add_byte(out, (uint8_t)(0x80 | ((code_point >> (6 * tail)) & 0x3F)));
}

bool pc_text_is_ascii(pc_bytes text) {
    uint64_t bits = 0;
    size_t at = 0;
    for (; at + 8 <= text.len; at += 8)
        bits |= pc_load_le64(text.data + at);
    for (; at < text.len; at++)
        bits |= text.data[at];
    return !(bits & 0x8080808080808080U);
}

uint32_t pc_text_take_character(pc_bytes *text) {
    uint32_t code_point;
    size_t len = pc_utf8_decode(*text, &code_point);
    *text = pc_bytes_slice(*text, len ? len : 1, text->len);
    return len ? code_point : ESCAPE_BASE + code_point;
}

void pc_text_add_surrogate_escaped(pc_buffer *out, pc_bytes text) {
    while (text.len)
        pc_utf8_encode(out, pc_text_take_character(&text));
}

void pc_text_add_escape(pc_buffer *out, uint32_t code_point) {
    if (code_point >= ESCAPE_BASE + 0x80 && code_point <= ESCAPE_BASE + 0xFF)
        code_point -= ESCAPE_BASE;
    pc_buffer_printf(out, code_point <= 0xFF ? "\\x%02x" : "\\u%04x", code_point);
}

static void add_escaping(pc_buffer *out, pc_bytes text, bool (*needs_escape)(uint32_t)) {
    while (text.len) {
        size_t plain = 0; /* printable ASCII needs no decoding */
        while (plain < text.len && text.data[plain] >= ' ' && text.data[plain] <= '~')
            plain++;
        pc_buffer_add(out, text.data, plain);
        text = pc_bytes_slice(text, plain, text.len);
        if (!text.len)
            break;
        uint32_t code_point = pc_text_take_character(&text);
        if (needs_escape(code_point))
            pc_text_add_escape(out, code_point);
        else
            pc_utf8_encode(out, code_point);
    }
}

void pc_text_add_valid(pc_buffer *out, pc_bytes text) {
    add_escaping(out, text, pc_is_surrogate);
}

bool pc_is_unprintable(uint32_t c) {
    bool reorders_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
    return c < 0x20 || (c >= 0x7F && c < 0xA0) || reorders_text || pc_is_surrogate(c) ||
           c == 0xFFFE || c == 0xFFFF;
}

void pc_text_add_printable(pc_buffer *out, pc_bytes text) {
    add_escaping(out, text, pc_is_unprintable);
}

void pc_text_vprintf_printable(pc_buffer *out, const char *format, va_list args) {
    pc_buffer raw = {0};
    pc_buffer_vprintf(&raw, format, args);
    pc_text_add_printable(out, pc_buffer_bytes(&raw));
    if (!out->failure)
        out->failure = raw.failure;
    pc_buffer_free(&raw);
}

void pc_label_set(char *label, size_t size, pc_bytes text) {
    size_t len = PC_MIN(text.len, size - 1);
    while (len && len < text.len && (text.data[len] & 0xC0) == 0x80)
        len--;
    if (len)
        memcpy(label, text.data, len);
    label[len] = 0;
}

void pc_text_add_percent_encoded(pc_buffer *out, const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool is_plain = (*c < 0x80 && isalnum(*c)) || strchr("-._~", *c);
        pc_buffer_printf(out, is_plain ? "%c" : "%%%02X", *c);
    }
}

int pc_text_take_percent_encoded(pc_bytes *text) {
    const uint8_t *at = text->data;
    bool is_escape = *at == '%' && text->len > 2 && isxdigit(at[1]) && isxdigit(at[2]);
    *text = pc_bytes_slice(*text, is_escape ? 3 : 1, text->len);
    if (is_escape)
        return (int)strtol((char[]){(char)at[1], (char)at[2], 0}, NULL, 16);
    return *at == '%' ? -1 : *at;
}

size_t pc_text_opening_parenthesis(pc_bytes text) {
    size_t depth = 0;
    for (size_t at = pc_bytes_ends(text, ")") ? text.len : 0; at--;) {
        depth += text.data[at] == ')';
        if (text.data[at] == '(' && --depth == 0)
            return at;
    }
    return 0;
}

void pc_text_add_base64(pc_buffer *out, pc_bytes bytes) {
    static const uint8_t digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = (bytes.len + 2) / 3 * 4;
    uint8_t *room = size ? pc_buffer_room(out, size) : NULL;
    for (size_t at = 0; room && at < bytes.len; at += 3, room += 4) {
        const uint8_t *three = bytes.data + at;
        size_t len = bytes.len - at;
        int bits = three[0] << 16 | (len > 1 ? three[1] << 8 : 0) | (len > 2 ? three[2] : 0);
        room[0] = digits[bits >> 18];
        room[1] = digits[bits >> 12 & 63];
        room[2] = len > 1 ? digits[bits >> 6 & 63] : '=';
        room[3] = len > 2 ? digits[bits & 63] : '=';
    }
    out->len += room ? size : 0;
}
