#include "job/input/side_file.h"

#include "base/intern.h"
#include "job/io_error.h"

#include <inttypes.h>
#include <stdio.h>

enum { HASH_FIELD_SIZE = 32 };

/* A file that is not there or not readable has no content. */
static bool read_if_present(const char *path, pc_buffer *content, pc_error *err) {
    return pc_file_is_stream(path) || pc_file_read(path, content, err) ||
           (err->code != PC_ERR_NOMEM && pc_path_is_to_blame(errno));
}

static bool name_hash(const char *path, char field[HASH_FIELD_SIZE], pc_error *err) {
    uint64_t hash;
    if (!pc_file_hash(path, &hash, err))
        return false;
    snprintf(field, HASH_FIELD_SIZE, " hash=%016" PRIx64, hash);
    return true;
}

bool pc_side_file_read(const char *path, pc_buffer *line, pc_error *err) {
    pc_path side;
    if (!pc_path_hidden_beside(path, PC_ORIGIN_SUFFIX, &side, err))
        return true;
    pc_buffer content = {0};
    char hash[HASH_FIELD_SIZE] = "";
    bool ok = read_if_present(side.text, &content, err);
    pc_bytes rest = pc_buffer_bytes(&content);
    if (ok && pc_bytes_find(rest, " hash="))
        ok = name_hash(path, hash, err);
    while (ok && rest.len && !line->len) {
        pc_bytes next = pc_bytes_split(&rest, '\n');
        if (pc_bytes_find(next, hash))
            pc_buffer_add_bytes(line, next);
    }
    pc_buffer_free(&content);
    return ok && pc_buffer_finish(line, err);
}

bool pc_side_file_read_origin(const char *path, pc_origin *origin, pc_error *remark,
                              pc_error *err) {
    pc_buffer line = {0};
    bool ok = pc_side_file_read(path, &line, err);
    if (ok && line.len && !pc_origin_parse(origin, pc_buffer_bytes(&line), remark))
        pc_error_add_context(remark, ".%s." PC_ORIGIN_SUFFIX, pc_path_base(path));
    pc_buffer_free(&line);
    return ok;
}

static bool save(const char *path, pc_bytes content, bool durable, pc_error *err) {
    pc_new_file file;
    bool ok = pc_new_file_open(&file, path, durable, err);
    if (ok)
        pc_buffer_add_bytes(&file.out, content);
    ok = ok && pc_new_file_close(&file, err) && pc_new_file_publish(&file, err);
    pc_new_file_discard(&file);
    return ok;
}

void pc_side_file_copy(const char *from, const char *to) {
    pc_path side;
    pc_buffer content = {0};
    pc_error ignored;
    if (pc_path_hidden_beside(from, PC_ORIGIN_SUFFIX, &side, &ignored) &&
        pc_file_read(side.text, &content, &ignored) &&
        pc_path_hidden_beside(to, PC_ORIGIN_SUFFIX, &side, &ignored))
        save(side.text, pc_buffer_bytes(&content), false, &ignored);
    pc_buffer_free(&content);
}

bool pc_side_file_write(const pc_new_file *output, pc_bytes marker, pc_error *err) {
    pc_path side;
    char hash[HASH_FIELD_SIZE];
    if (!pc_path_hidden_beside(output->target.text, PC_ORIGIN_SUFFIX, &side, err) ||
        !name_hash(output->temporary.text, hash, err))
        return false;
    pc_buffer old = {0};
    pc_buffer content = {0};
    bool ok = pc_side_file_read(output->target.text, &old, err);
    pc_buffer_printf(&content, "#%.*s%s\n", PC_BYTES_ARGS(marker), hash);
    pc_bytes before = pc_buffer_bytes(&old);
    if (pc_bytes_find(before, " hash=") && !pc_bytes_find(before, hash))
        pc_buffer_printf(&content, "%.*s\n", PC_BYTES_ARGS(before));
    ok = ok && pc_buffer_finish(&content, err) &&
         save(side.text, pc_buffer_bytes(&content), output->durable, err);
    pc_buffer_free(&old);
    pc_buffer_free(&content);
    return ok;
}
