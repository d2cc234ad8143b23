#include "job/input/response_file.h"

#include "base/atomic_file.h"
#include "base/env/path_pattern.h"
#include "proto/io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { LIST_MIB_MAX = 256 };

static bool is_missing(const char *path) {
    return access(path, F_OK) != 0 && pc_path_is_to_blame(errno);
}

static pc_bytes trim(pc_bytes line) {
    while (line.len && strchr(" \t\r", line.data[0]))
        line = pc_bytes_slice(line, 1, line.len);
    while (line.len && strchr(" \t\r", line.data[line.len - 1]))
        line.len--;
    /* Spreadsheets and Windows' "copy as path" add quotes. */
    if (line.len >= 2 && line.data[0] == '"' && line.data[line.len - 1] == '"')
        line = pc_bytes_slice(line, 1, line.len - 1);
    return line;
}

static bool add_line(pc_bytes line, pc_texts *expanded, pc_arena *arena) {
    pc_bytes trimmed = trim(line);
    if (!trimmed.len || trimmed.data[0] == '#')
        return true;
    const char *input = pc_arena_copy(arena, line);
    /* A name may really end in a space; only if no such file exists is the space an accident. */
    if (input && trimmed.len != line.len && is_missing(input))
        input = pc_arena_copy(arena, trimmed);
    return input && PC_PUSH(*expanded, input);
}

static bool add_lines(pc_bytes text, pc_texts *expanded, pc_arena *arena) {
    uint8_t separator = pc_bytes_find(text, "\r") && !pc_bytes_find(text, "\n") ? '\r' : '\n';
    while (text.len)
        if (!add_line(pc_bytes_split(&text, separator), expanded, arena))
            return false;
    return true;
}

static const char *escaped(pc_bytes name, pc_arena *arena) {
    pc_buffer text = {0};
    for (size_t at = 0; at < name.len; at++) {
        if (pc_pattern_is_special((char)name.data[at]))
            pc_buffer_add_byte(&text, '\\');
        pc_buffer_add_byte(&text, name.data[at]);
    }
    const char *copy = text.failure ? NULL : pc_arena_copy(arena, pc_buffer_bytes(&text));
    pc_buffer_free(&text);
    return copy;
}

/* What `find -print0` wrote is a file's exact name, never a comment or a pattern. Only where no
 * such file exists can a line break mean that lines were added to the list. */
static bool add_name(pc_bytes name, pc_texts *expanded, pc_arena *arena) {
    const char *input = pc_arena_copy(arena, name);
    if (input && strchr(input, '\n') && is_missing(input))
        return add_lines(name, expanded, arena);
    if (input && strchr(input, '%') && !is_missing(input))
        input = escaped(name, arena);
    return input && PC_PUSH(*expanded, input);
}

static bool has_empty_name(pc_bytes text) {
    return text.len && (!text.data[0] || memmem(text.data, text.len, "\0", 2));
}

bool pc_response_file_parse(pc_bytes text, pc_texts *expanded, pc_arena *arena, pc_error *err) {
    if (pc_bytes_starts(text, "\xFF\xFE") || pc_bytes_starts(text, "\xFE\xFF"))
        return pc_fail(err, PC_ERR_MALFORMED, "the list is UTF-16; save it as UTF-8");
    if (pc_bytes_starts(text, "\xEF\xBB\xBF"))
        text = pc_bytes_slice(text, 3, text.len);
    if (has_empty_name(text))
        return pc_fail(err, PC_ERR_MALFORMED, "not a list of inputs, one a line");
    if (!text.len || !memchr(text.data, 0, text.len))
        return add_lines(text, expanded, arena) || pc_fail_nomem(err);
    while (text.len)
        if (!add_name(pc_bytes_split(&text, 0), expanded, arena))
            return pc_fail_nomem(err);
    return true;
}

static bool load(pc_stream *in, int fd, pc_error *err) {
    if (!pc_stream_open(in, fd, err))
        return false;
    /* The start of binary data is enough to refuse it. */
    if (!has_empty_name(pc_stream_window(in)) && !pc_stream_load(in, (size_t)LIST_MIB_MAX << 20))
        return pc_fail(err, PC_ERR_LIMIT, "a list of inputs may have at most %d MiB", LIST_MIB_MAX);
    if (in->failure.code)
        *err = in->failure;
    return !in->failure.code;
}

static bool add_list(const char *path, pc_texts *expanded, pc_arena *arena, pc_error *err) {
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pc_fail_errno(err, "%s", path);
    pc_stream in;
    bool ok =
        load(&in, fd, err) && pc_response_file_parse(pc_stream_window(&in), expanded, arena, err);
    pc_stream_close(&in);
    close(fd);
    return ok || pc_fail_in(err, "%s", path);
}

bool pc_response_files_expand(const pc_texts *inputs, pc_texts *expanded, pc_arena *arena,
                              pc_error *err) {
    for (size_t i = 0; i < inputs->len; i++) {
        const char *input = inputs->items[i];
        bool is_list = input[0] == '@' && input[1];
        if (is_list && !add_list(input + 1, expanded, arena, err))
            return false;
        if (!is_list && !PC_PUSH(*expanded, input))
            return pc_fail_nomem(err);
    }
    return true;
}
