#include "proto/io/json/parser.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

enum { NUMBER_MAX = 1024 }; /* bytes; the longest exact form of a double has fewer digits */

void pc_json_open(pc_json *json, pc_stream *in, pc_error *err) {
    *json = (pc_json){.in = in, .err = err};
}

void pc_json_close(pc_json *json) {
    pc_buffer_free(&json->text);
    free(json->skipping.items);
}

void pc_json_set_error(pc_json *json, pc_code code, const char *format, ...) {
    if (json->failed)
        return;
    char cause[sizeof json->err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    pc_error_set_at(json->err, code, json->offset, "%s", cause);
    json->failed = true;
}

static bool fail_cut(pc_json *json) {
    json->offset = pc_stream_offset(json->in) + pc_stream_available(json->in);
    return pc_json_fail(json, PC_ERR_TRUNCATED, "file ends in the middle of its JSON");
}

/* Fails because the next thing is not `kind`, which `what` (or NULL) would have been. */
static bool fail_expecting(pc_json *json, const char *kind, const char *what) {
    if (pc_json_peek(json) == PC_JSON_END)
        return fail_cut(json);
    if (*json->in->at == 0) /* what a file system leaves of blocks that were never written */
        return pc_json_fail(json, PC_ERR_TRUNCATED, "NUL bytes stand for the rest of its JSON");
    pc_stream_fill(json->in, 12);
    pc_bytes found = {json->in->at, PC_MIN(pc_stream_available(json->in), 12)};
    json->text.len = 0;
    pc_text_add_printable(&json->text, found);
    return pc_json_fail(json, PC_ERR_MALFORMED, "expected %s%s%s, but found `%s`", kind,
                        what ? " for " : "", what ? what : "", pc_buffer_text(&json->text));
}

int pc_json_peek(pc_json *json) {
    pc_stream *in = json->in;
    for (; !json->failed && pc_stream_fill(in, 1); in->at++) {
        uint8_t byte = *in->at;
        if (byte > ' ' || (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')) {
            json->offset = pc_stream_offset(in);
            return byte;
        }
    }
    return PC_JSON_END;
}

static bool take_byte(pc_json *json, int byte) {
    bool found = pc_json_peek(json) == byte;
    json->in->at += found;
    return found;
}

/* Takes `word` if it comes next, and fails if the input ends inside it. */
static bool take_word(pc_json *json, const char *word) {
    if (pc_json_peek(json) != (uint8_t)*word)
        return false;
    pc_stream *in = json->in;
    size_t len = strlen(word);
    if (!pc_stream_fill(in, len))
        return memcmp(in->at, word, pc_stream_available(in)) == 0 && fail_cut(json);
    bool found = memcmp(in->at, word, len) == 0;
    in->at += found ? len : 0;
    return found;
}

bool pc_json_next_document(pc_json *json) {
    take_word(json, "\xEF\xBB\xBF");
    return pc_json_peek(json) != PC_JSON_END;
}

/* Objects and arrays */

bool pc_json_enter_object(pc_json *json, const char *what) {
    json->just_entered = true;
    return take_byte(json, '{') || fail_expecting(json, "an object", what);
}

bool pc_json_enter_array(pc_json *json, const char *what) {
    json->just_entered = true;
    return take_byte(json, '[') || fail_expecting(json, "a list", what);
}

static bool next_member(pc_json *json, int closer, const char *expected) {
    int next = pc_json_peek(json);
    bool is_first = json->just_entered;
    json->just_entered = false;
    if (next == closer || (next == ',' && !is_first)) {
        json->in->at++;
        return next == ',';
    }
    return (is_first && next != PC_JSON_END) || fail_expecting(json, expected, NULL);
}

bool pc_json_next_item(pc_json *json) {
    return next_member(json, ']', "a comma or ]");
}

bool pc_json_next_key(pc_json *json, pc_bytes *key) {
    return next_member(json, '}', "a comma or }") && pc_json_string(json, "a key", key) &&
           (take_byte(json, ':') || fail_expecting(json, "a colon", NULL));
}

/* Strings */

bool pc_json_spelling(pc_json *json, const char *what, pc_bytes *spelling) {
    if (pc_json_peek(json) != '"')
        return fail_expecting(json, "a string", what);
    pc_stream *in = json->in;
    for (size_t len = 1; pc_stream_fill(in, len + 1);) {
        const uint8_t *quote = memchr(in->at + len, '"', pc_stream_available(in) - len);
        len = (size_t)((quote ? quote + 1 : in->end) - in->at);
        if (!quote)
            continue;
        const uint8_t *backslashes = quote;
        while (backslashes[-1] == '\\')
            backslashes--;
        if ((quote - backslashes) % 2 == 0) {
            *spelling = (pc_bytes){in->at, len};
            in->at += len;
            return true;
        }
    }
    return fail_cut(json);
}

bool pc_json_take_spelled(pc_json *json, pc_bytes spelling) {
    pc_stream *in = json->in;
    if (pc_json_peek(json) != '"' || !pc_stream_fill(in, spelling.len) ||
        memcmp(in->at, spelling.data, spelling.len) != 0)
        return false;
    in->at += spelling.len;
    return true;
}

/* The value of the "\uXXXX" that `text` starts with, or PC_NONE. */
static uint32_t code_unit(pc_bytes text) {
    if (text.len < 6 || !pc_bytes_starts(text, "\\u"))
        return PC_NONE;
    uint32_t unit = 0;
    for (size_t i = 2; i < 6; i++) {
        int digit = text.data[i];
        if (!isxdigit(digit))
            return PC_NONE;
        unit = unit << 4 | (uint32_t)(pc_is_digit(digit) ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return unit;
}

/* Decodes the escape that `text` starts with, and returns its length, or 0 if it is none. */
static size_t add_escape(pc_buffer *out, pc_bytes text) {
    static const char letters[] = "\"\\/bfnrt";
    uint32_t unit = code_unit(text);
    if (unit == PC_NONE) {
        const char *letter = text.len > 1 && text.data[1] ? strchr(letters, text.data[1]) : NULL;
        if (!letter)
            return 0;
        pc_buffer_add_byte(out, (uint8_t) "\"\\/\b\f\n\r\t"[letter - letters]);
        return 2;
    }
    uint32_t low = unit >> 10 == 0xD800 >> 10 ? code_unit(pc_bytes_slice(text, 6, text.len)) : 0;
    bool is_pair = low >> 10 == 0xDC00 >> 10;
    pc_utf8_encode(out, is_pair ? 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF)) : unit);
    return is_pair ? 12 : 6;
}

bool pc_json_decode(pc_json *json, pc_bytes spelling, pc_bytes *text) {
    json->text.len = 0;
    for (pc_bytes rest = pc_bytes_slice(spelling, 1, spelling.len - 1); rest.len;) {
        size_t len = 0;
        while (len < rest.len && rest.data[len] != '\\' && rest.data[len] >= ' ')
            len++;
        pc_buffer_add(&json->text, rest.data, len);
        if (!len && (*rest.data != '\\' || !(len = add_escape(&json->text, rest)))) {
            json->offset += (size_t)(rest.data - spelling.data);
            return pc_json_fail(json, PC_ERR_MALFORMED, "a string has %s",
                                *rest.data == '\\' ? "an escape that JSON does not know"
                                                   : "a control character that is not escaped");
        }
        rest = pc_bytes_slice(rest, len, rest.len);
    }
    *text = pc_buffer_bytes(&json->text);
    return pc_json_allocated(json, !json->text.failure);
}

bool pc_json_string(pc_json *json, const char *what, pc_bytes *text) {
    pc_bytes spelling = pc_bytes_of("\"\"");
    return pc_json_spelling(json, what, &spelling) && pc_json_decode(json, spelling, text);
}

bool pc_json_intern(pc_json *json, const char *what, pc_strings *strings, uint32_t *id) {
    pc_bytes text;
    uint32_t found = pc_json_string(json, what, &text) ? pc_strings_intern(strings, text) : PC_NONE;
    if (found != PC_NONE)
        *id = found;
    return pc_json_allocated(json, found != PC_NONE);
}

/* Numbers */

static bool pass_one_of(const uint8_t **at, const uint8_t *end, uint8_t either, uint8_t other) {
    bool found = *at < end && (**at == either || **at == other);
    *at += found;
    return found;
}

static bool pass_digits(const uint8_t **at, const uint8_t *end) {
    const uint8_t *start = *at;
    while (*at < end && pc_is_digit(**at))
        ++*at;
    return *at > start;
}

static bool pass_number(const uint8_t **at, const uint8_t *end) {
    pass_one_of(at, end, '-', '-');
    if (!pass_one_of(at, end, '0', '0') && !pass_digits(at, end))
        return false;
    if (pass_one_of(at, end, '.', '.') && !pass_digits(at, end))
        return false;
    if (!pass_one_of(at, end, 'e', 'E'))
        return true;
    pass_one_of(at, end, '+', '-');
    return pass_digits(at, end);
}

bool pc_json_number(pc_json *json, const char *what, pc_bytes *spelling) {
    if (pc_json_peek(json) == PC_JSON_END)
        return fail_cut(json);
    pc_stream *in = json->in;
    pc_stream_fill(in, NUMBER_MAX + 1);
    const uint8_t *end = in->at;
    bool is_number = pass_number(&end, in->end);
    *spelling = (pc_bytes){in->at, (size_t)(end - in->at)};
    if (spelling->len > NUMBER_MAX)
        return pc_json_fail(json, PC_ERR_LIMIT, "a number has too many digits");
    if (end == in->end || *end == 0) { /* more digits may have been lost */
        in->at = end;
        return fail_expecting(json, "a number", what);
    }
    if (!is_number)
        return fail_expecting(json, "a finite number", what);
    in->at = end;
    return true;
}

bool pc_json_scaled(pc_json *json, const char *what, int64_t scale, pc_value *value) {
    pc_bytes spelling;
    return pc_json_number(json, what, &spelling) &&
           (pc_value_parse(spelling, scale, value) ||
            pc_json_fail(json, PC_ERR_LIMIT, "%s is too large", what));
}

bool pc_json_integer(pc_json *json, const char *what, int64_t *integer) {
    pc_bytes spelling;
    if (!pc_json_number(json, what, &spelling))
        return false;
    size_t len = 0;
    for (*integer = 0; len < PC_MIN(spelling.len, 18) && pc_is_digit(spelling.data[len]); len++)
        *integer = *integer * 10 + (spelling.data[len] - '0');
    if (len == spelling.len)
        return true;
    pc_value value = 0; /* a sign, or a form such as 3.0 */
    bool ok = pc_value_parse(spelling, PC_ONE, &value);
    *integer = (int64_t)(value / PC_ONE);
    return (ok && (pc_value)*integer * PC_ONE == value) ||
           pc_json_fail(json, PC_ERR_MALFORMED, "%s is not a 64-bit integer", what);
}

/* Any value */

bool pc_json_take_null(pc_json *json) {
    return take_word(json, "null");
}

/* Passes a plain value, or enters one that has members. */
static bool begin_skipping(pc_json *json) {
    pc_bytes ignored;
    int next = pc_json_peek(json);
    if (next == '{' || next == '[')
        return (next == '{' ? pc_json_enter_object(json, NULL) : pc_json_enter_array(json, NULL)) &&
               pc_json_allocated(json, PC_PUSH(json->skipping, next == '{'));
    if (next == '"')
        return pc_json_string(json, NULL, &ignored);
    if (next == '-' || pc_is_digit(next))
        return pc_json_number(json, NULL, &ignored);
    return take_word(json, "null") || take_word(json, "true") || take_word(json, "false") ||
           fail_expecting(json, "a JSON value", NULL);
}

/* Moves to the next member of the innermost level that has one left. */
static bool continue_skipping(pc_json *json) {
    for (pc_bytes key; json->skipping.len && !json->failed; json->skipping.len--)
        if (json->skipping.items[json->skipping.len - 1] ? pc_json_next_key(json, &key)
                                                         : pc_json_next_item(json))
            return true;
    return false;
}

bool pc_json_skip(pc_json *json) {
    while (begin_skipping(json) && continue_skipping(json))
        ;
    return !json->failed;
}
