#include "merge/transform/process_names.h"

#include <ctype.h>

/* In a pattern, '#' is a decimal number, '%' a hexadecimal one, and '*' any text up to the last
 * place where the next character occurs, or else up to the end. '{' and '}' enclose the part to
 * drop. '!' is a decimal number of three digits or more: smaller ones number a program's own
 * workers, which are the same in every process. */
static const char *const id_patterns[] = {
    "tid{:!}",         "pid{:!}",           "thread{ (!)}",    "thread{ (0x%)}",
    "thread{ (#)}: *", "thread{ (0x%)}: *", "process{ #}:\"*", /* py-spy */
    "Thread{ 0x%}",                   /* py-spy's dumps, and faulthandler */
    "[tid{=#}]",       "[*{ tid=#}]", /* async-profiler */
    "*{-!/!}",         "*{-?/!}",           "[perf{-#}.map]*", /* perf */
};

static size_t count_digits(pc_bytes text, size_t at, bool is_hex) {
    size_t end = at;
    while (end < text.len && (is_hex ? isxdigit(text.data[end]) : pc_is_digit(text.data[end])))
        end++;
    return end - at;
}

static size_t skip_any(pc_bytes name, size_t at, const char *next) {
    next += *next == '{';
    const uint8_t *last = *next ? memrchr(name.data + at, *next, name.len - at) : NULL;
    return last ? (size_t)(last - name.data) : name.len;
}

/* Whether all of `name` matches. If so, `drop` has the start and the end of the part to drop. */
static bool matches(pc_bytes name, const char *pattern, size_t drop[2]) {
    size_t at = 0;
    for (; *pattern; pattern++) {
        if (*pattern == '{' || *pattern == '}') {
            drop[*pattern == '}'] = at;
        } else if (*pattern == '*') {
            at = skip_any(name, at, pattern + 1);
        } else if (*pattern == '#' || *pattern == '%' || *pattern == '!') {
            size_t digits = count_digits(name, at, *pattern == '%');
            if (digits < (*pattern == '!' ? 3U : 1U))
                return false;
            at += digits;
        } else if (at == name.len || name.data[at++] != (uint8_t)*pattern) {
            return false;
        }
    }
    return at == name.len;
}

static bool has_digit(pc_bytes name) {
    for (size_t at = 0; at < name.len; at++)
        if (pc_is_digit(name.data[at]))
            return true;
    return false;
}

/* An address can only go if a word comes before it. Without its own, "<unknown at 0x7f12>" would be
 * every function that has no symbol. */
static size_t first_address_place(pc_bytes name) {
    size_t at = 0;
    while (at < name.len && !isalpha(name.data[at]) && name.data[at] < 0x80)
        at++;
    pc_bytes rest = pc_bytes_slice(name, at, name.len);
    bool is_nameless = pc_bytes_starts(rest, "unknown ") || pc_bytes_starts(rest, "unknown_at_") ||
                       pc_bytes_starts(rest, "unknown>") || pc_bytes_starts(rest, "unknown]") ||
                       pc_bytes_starts(rest, "unknown@");
    return is_nameless ? name.len : at + 1;
}

/* Whether `before` ends in the name of a class that the JVM made: "Main$$Lambda$7". */
static bool ends_in_hidden_class(pc_bytes before) {
    while (before.len &&
           (before.data[before.len - 1] == '$' || isupper(before.data[before.len - 1]) ||
            pc_is_digit(before.data[before.len - 1])))
        before.len--;
    return pc_bytes_ends(before, "Lambda") || pc_bytes_ends(before, "LambdaForm");
}

/* The length of the address that starts at `at`, with the mark that leads to it; or 0. */
static size_t address_length(pc_bytes name, size_t at) {
    enum { SHORT_DIGITS = 4, HASH_DIGITS = 6, WIDE_DIGITS = 9 };
    pc_bytes before = pc_bytes_slice(name, 0, at);
    pc_bytes rest = pc_bytes_slice(name, at, name.len);
    bool has_word = pc_bytes_starts(rest, " at 0x") || pc_bytes_starts(rest, "_at_0x");
    size_t mark = has_word ? strlen(" at ") : 1;
    bool is_hex = pc_bytes_starts(pc_bytes_slice(rest, mark, rest.len), "0x");
    size_t start = is_hex ? mark + strlen("0x") : mark;
    size_t end = start + count_digits(rest, start, is_hex);
    if (end == start)
        return 0;
    if (has_word) /* read_at_0x10 names an offset */
        return rest.data[0] == ' ' || end - start >= SHORT_DIGITS ? end : 0;
    if (strchr("/.+", rest.data[0]) && ends_in_hidden_class(before)) {
        /* Java's flight recorder gives an address and then a hash. */
        size_t hash =
            end < rest.len && rest.data[end] == '.' ? count_digits(rest, end + 1, false) : 0;
        end += hash >= HASH_DIGITS ? hash + 1 : 0;
        return is_hex || end - start >= HASH_DIGITS ? end : 0;
    }
    /* No offset in a file needs more than 32 bits. */
    while (start < end && rest.data[start] == '0')
        start++;
    return is_hex && strchr("/@:", rest.data[0]) && end - start >= WIDE_DIGITS ? end : 0;
}

static void add_without_addresses(pc_buffer *out, pc_bytes name) {
    size_t copied = 0;
    for (size_t at = first_address_place(name); at < name.len; at++) {
        bool may_lead = at >= copied && name.data[at] && strchr(" _/.+@:", name.data[at]);
        size_t length = may_lead ? address_length(name, at) : 0;
        if (length) {
            pc_buffer_add_bytes(out, pc_bytes_slice(name, copied, at));
            copied = at + length;
        }
    }
    pc_buffer_add_bytes(out, pc_bytes_slice(name, copied, name.len));
}

void pc_add_name_without_ids(pc_buffer *out, pc_bytes name) {
    if (!has_digit(name)) {
        pc_buffer_add_bytes(out, name);
        return;
    }
    size_t drop[2] = {0};
    for (size_t i = 0; i < sizeof id_patterns / sizeof *id_patterns; i++) {
        if (matches(name, id_patterns[i], drop) && drop[0]) {
            pc_buffer_add(out, name.data, drop[0]);
            pc_buffer_add_bytes(out, pc_bytes_slice(name, drop[1], name.len));
            return;
        }
    }
    if (pc_bytes_find(name, "0x") || pc_bytes_find(name, "Lambda"))
        add_without_addresses(out, name);
    else
        pc_buffer_add_bytes(out, name);
}

bool pc_name_is_only_id(pc_bytes name) {
    size_t unused[2];
    return matches(name, "tid:#", unused) || matches(name, "pid:#", unused);
}

size_t pc_process_label_length(pc_bytes text) {
    size_t label[2] = {0};
    if (matches(text, "{process #:\"}*", label) || matches(text, "{process:\"}*", label))
        return label[1];
    return 0;
}
