#include "job/input/response_file.h"

#include "base/atomic_file.h"

#include <errno.h>
#include <unistd.h>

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
    if (input && trimmed.len != line.len && access(input, F_OK) != 0 && pc_path_is_to_blame(errno))
        input = pc_arena_copy(arena, trimmed);
    return input && PC_PUSH(*expanded, input);
}

static bool add_lines(const char *path, pc_bytes text, pc_texts *expanded, pc_arena *arena,
                      pc_error *err) {
    if (pc_bytes_starts(text, "\xFF\xFE") || pc_bytes_starts(text, "\xFE\xFF"))
        return pc_fail(err, PC_ERR_MALFORMED, "%s: the list is UTF-16; save it as UTF-8", path);
    if (pc_bytes_starts(text, "\xEF\xBB\xBF"))
        text = pc_bytes_slice(text, 3, text.len);
    uint8_t separator = pc_bytes_find(text, "\r") && !pc_bytes_find(text, "\n") ? '\r' : '\n';
    if (text.len && text.data[text.len - 1] == 0) /* from find -print0 */
        separator = 0;
    else if (memchr(text.data, 0, text.len))
        return pc_fail(err, PC_ERR_MALFORMED, "%s: not a list of inputs, one a line", path);
    while (text.len)
        if (!add_line(pc_bytes_split(&text, separator), expanded, arena))
            return pc_fail_nomem(err);
    return true;
}

bool pc_response_files_expand(const pc_texts *inputs, pc_texts *expanded, pc_arena *arena,
                              pc_error *err) {
    pc_buffer text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < inputs->len; i++) {
        const char *input = inputs->items[i];
        text.len = 0;
        if (input[0] != '@' || !input[1])
            ok = PC_PUSH(*expanded, input) || pc_fail_nomem(err);
        else
            ok = pc_file_read(input + 1, &text, err) &&
                 add_lines(input + 1, pc_buffer_bytes(&text), expanded, arena, err);
    }
    pc_buffer_free(&text);
    return ok;
}
