#include "merge/transform/command_line.h"

/* Profilers join the words with spaces, so only a quoted word can be known to hold one. */
static pc_bytes take_word(pc_bytes *rest) {
    size_t start = 0;
    while (start < rest->len && rest->data[start] <= ' ')
        start++;
    size_t end = start;
    if (start < rest->len && (rest->data[start] == '"' || rest->data[start] == '\'')) {
        const uint8_t *quote =
            memchr(rest->data + start + 1, rest->data[start], rest->len - start - 1);
        end = quote ? (size_t)(quote - rest->data) : start;
    }
    while (end < rest->len && rest->data[end] > ' ')
        end++;
    pc_bytes word = pc_bytes_slice(*rest, start, end);
    *rest = pc_bytes_slice(*rest, end, rest->len);
    return word;
}

static bool is_among(pc_bytes word, const char *words) {
    for (pc_bytes rest = pc_bytes_of(words); rest.len;)
        if (pc_bytes_equal(pc_bytes_split(&rest, ' '), word))
            return true;
    return false;
}

/* An interpreter or a profiler, whose command line goes on with the real program's. */
static bool is_runner(pc_bytes word) {
    if (pc_bytes_ends(word, "/__main__.py"))
        word.len -= strlen("/__main__.py");
    const uint8_t *slash = word.len ? memrchr(word.data, '/', word.len) : NULL;
    if (slash)
        word = pc_bytes_slice(word, (size_t)(slash + 1 - word.data), word.len);
    while (word.len && strchr("0123456789.", word.data[word.len - 1]))
        word.len--;
    return is_among(word, "python pypy memray pyinstrument vmprof");
}

pc_bytes pc_command_program(pc_bytes command) {
    pc_bytes program = take_word(&command);
    bool follows_option = false;
    while (command.len && is_runner(program)) {
        pc_bytes word = take_word(&command);
        if (pc_bytes_starts(word, "-m") && word.len > 2) {
            program = pc_bytes_slice(word, 2, word.len);
        } else if (pc_bytes_is(word, "-m") || pc_bytes_is(word, "run")) {
            follows_option = false;
        } else if (is_among(word, "-o --output -W -X")) {
            take_word(&command);
            follows_option = false;
        } else if (pc_bytes_starts(word, "-")) {
            if (word.len == 1 || (word.data[1] != '-' && memchr(word.data, 'c', word.len)))
                break; /* the program is on standard input, or is the code that follows */
            follows_option = true;
        } else if (word.len && (!follows_option || pc_bytes_ends(word, ".py"))) {
            program = word;
        } else {
            break; /* it may be the value of that option */
        }
    }
    return program;
}

bool pc_is_command_line(pc_bytes description) {
    pc_bytes first = take_word(&description);
    if (is_runner(first) || pc_bytes_find(first, "/") || pc_bytes_find(first, ".") ||
        pc_bytes_starts(first, "-"))
        return true;
    while (description.len) {
        pc_bytes word = take_word(&description);
        if ((word.len > 1 && word.data[0] == '-') || pc_bytes_find(word, "="))
            return true;
    }
    return false;
}
