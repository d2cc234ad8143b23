#include "proto/io/json/writer.h"

#include "base/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Structure */

void pc_json_begin_value(pc_json_writer *json, const char *key) {
    size_t key_len = key ? strlen(key) : 0;
    uint8_t *start = pc_buffer_room(json->out, key_len + sizeof ", \"\": ");
    if (!start)
        return;
    uint8_t *at = start;
    if (json->needs_comma)
        *at++ = ',';
    if (json->needs_newline)
        *at++ = '\n';
    else if (json->needs_comma && !json->compact)
        *at++ = ' ';
    if (key) {
        *at++ = '"';
        at = mempcpy(at, key, key_len);
        *at++ = '"';
        *at++ = ':';
        if (!json->compact)
            *at++ = ' ';
    }
    json->out->len += (size_t)(at - start);
    json->needs_comma = true;
    json->needs_newline = false;
}

static void begin_container(pc_json_writer *json, const char *key, uint8_t bracket) {
    pc_json_begin_value(json, key);
    pc_buffer_add_byte(json->out, bracket);
    json->needs_comma = false;
    json->depth++;
}

static void end_container(pc_json_writer *json, uint8_t bracket) {
    if (json->needs_newline)
        pc_buffer_add_byte(json->out, '\n');
    pc_buffer_add_byte(json->out, bracket);
    json->needs_newline = false;
    json->needs_comma = --json->depth > 0;
    if (!json->depth)
        pc_buffer_add_byte(json->out, '\n');
}

void pc_json_begin_object(pc_json_writer *json, const char *key) {
    begin_container(json, key, '{');
}

void pc_json_begin_array(pc_json_writer *json, const char *key) {
    begin_container(json, key, '[');
}

void pc_json_end_object(pc_json_writer *json) {
    end_container(json, '}');
}

void pc_json_end_array(pc_json_writer *json) {
    end_container(json, ']');
}

void pc_json_put_key(pc_json_writer *json, pc_bytes key) {
    pc_json_put_bytes(json, NULL, key);
    pc_buffer_add_text(json->out, json->compact ? ":" : ": ");
    json->needs_comma = false;
}

/* Numbers and literals */

void pc_json_put_null(pc_json_writer *json, const char *key) {
    pc_json_begin_value(json, key);
    pc_buffer_add_text(json->out, "null");
}

void pc_json_put_bool(pc_json_writer *json, const char *key, bool truth) {
    pc_json_begin_value(json, key);
    pc_buffer_add_text(json->out, truth ? "true" : "false");
}

void pc_json_put_integer(pc_json_writer *json, const char *key, pc_value number) {
    pc_json_begin_value(json, key);
    if (number < 0 || number > UINT64_MAX) {
        pc_value_format(json->out, number, 1);
        return;
    }
    pc_buffer_add_number(json->out, (uint64_t)number);
}

void pc_json_put_exact(pc_json_writer *json, const char *key, pc_value value, int64_t scale) {
    pc_json_begin_value(json, key);
    pc_value_format(json->out, value, scale);
}

void pc_json_put_value(pc_json_writer *json, const char *key, pc_value value, int64_t scale) {
    if (!json->rounded && value % scale == 0)
        pc_json_put_exact(json, key, value, scale);
    else
        pc_json_put_double(json, key, pc_value_to_double(value, scale));
}

/* As an integer and a power of ten, since printf would take most of a large answer's time. */
static void add_rounded(pc_buffer *out, double number) {
    static const double five_digits = 1e4;
    static const double least = 1e-30;
    double size = fabs(number) < least ? 0 : fabs(number);
    unsigned decimals = 0;
    for (; size < five_digits && size != rint(size); decimals++)
        size *= 10;
    if (number < 0 && size > 0)
        pc_buffer_add_byte(out, '-');
    pc_buffer_add_number(out, (uint64_t)llrint(size));
    if (decimals) {
        pc_buffer_add(out, "e-", 2);
        pc_buffer_add_number(out, decimals);
    }
}

void pc_json_put_double(pc_json_writer *json, const char *key, double number) {
    static const double largest_rounded = 1e18;
    pc_json_begin_value(json, key);
    if (json->rounded && fabs(number) < largest_rounded) {
        add_rounded(json->out, number);
        return;
    }
    char text[32] = "null";
    for (int digits = DBL_DIG; isfinite(number) && digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    pc_buffer_add_text(json->out, text);
}

/* Strings */

static void add_character(pc_buffer *out, uint32_t c, bool ascii) {
    if (c == '"' || c == '\\') {
        pc_buffer_add(out, (char[]){'\\', (char)c}, 2);
    } else if (pc_is_surrogate(c)) {
        pc_buffer_add_byte(out, '\\');
        pc_text_add_escape(out, c);
    } else if (!ascii && !pc_is_unprintable(c)) {
        pc_utf8_encode(out, c);
    } else if (c > 0xFFFF) {
        pc_buffer_printf(out, "\\u%04x\\u%04x", 0xD800 + ((c - 0x10000) >> 10),
                         0xDC00 + (c & 0x3FF));
    } else {
        pc_buffer_printf(out, "\\u%04x", c);
    }
}

static bool is_plain(uint8_t byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

void pc_json_escape(pc_buffer *out, pc_bytes text, bool ascii) {
    while (text.len) {
        size_t plain = 0;
        while (plain < text.len && is_plain(text.data[plain]))
            plain++;
        pc_buffer_add(out, text.data, plain);
        text = pc_bytes_slice(text, plain, text.len);
        if (text.len)
            add_character(out, pc_text_take_character(&text), ascii);
    }
}

void pc_json_begin_string(pc_json_writer *json, const char *key) {
    pc_json_begin_value(json, key);
    pc_buffer_add_byte(json->out, '"');
}

void pc_json_end_string(pc_json_writer *json) {
    pc_buffer_add_byte(json->out, '"');
}

void pc_json_put_bytes(pc_json_writer *json, const char *key, pc_bytes text) {
    pc_json_begin_string(json, key);
    pc_json_escape(json->out, text, json->ascii);
    pc_json_end_string(json);
}

void pc_json_put_string(pc_json_writer *json, const char *key, const char *text) {
    if (text)
        pc_json_put_bytes(json, key, pc_bytes_of(text));
    else
        pc_json_put_null(json, key);
}

void pc_json_put_buffer(pc_json_writer *json, const char *key, pc_buffer *text) {
    pc_json_put_bytes(json, key, pc_buffer_bytes(text));
    if (!json->out->failure)
        json->out->failure = text->failure;
    text->len = 0;
}

void pc_json_put_format(pc_json_writer *json, const char *key, const char *format, ...) {
    pc_buffer text = {0};
    va_list args;
    va_start(args, format);
    pc_buffer_vprintf(&text, format, args);
    va_end(args);
    pc_json_put_buffer(json, key, &text);
    pc_buffer_free(&text);
}
