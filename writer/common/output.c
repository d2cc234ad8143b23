#include "writer/common/output.h"

#include "base/env/path_pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GZIP_HEADER_SIZE = 10, GZIP_FLAGS_AT = 3, GZIP_HAS_COMMENT = 0x10 };

bool pc_dump_absolute(const char *path, pc_path *absolute, pc_error *err) {
    pc_path here = {0};
    if (*path != '/' && !getcwd(here.text, sizeof here.text))
        return pc_fail_errno(err, "%s: the working directory", path);
    const char *slash = *path == '/' || strcmp(here.text, "/") == 0 ? "" : "/";
    errno = ENAMETOOLONG;
    return snprintf(absolute->text, PATH_MAX, "%s%s%s", here.text, slash, path) < PATH_MAX ||
           pc_fail_errno(err, "%s", path);
}

bool pc_dump_fill(const char *pattern, const pc_origin *origin, pc_buffer *name, pc_error *err) {
    const char *job = pc_scheduler_job() ? pc_scheduler_job() : origin->job;
    return pc_pattern_fill_for(pattern, origin->rank, *job ? job : "job", name, err);
}

bool pc_dump_name(const char *pattern, const pc_origin *origin, pc_path *path, pc_error *err) {
    const char *base = pc_path_base(pattern);
    bool is_directory = strcmp(base, ".") == 0 || strcmp(base, "..") == 0;
    pc_buffer name = {0};
    bool ok = pc_dump_fill(pattern, origin, &name, err);
    pc_buffer_add_text(&name, is_directory ? "/prof" : *base ? "" : "prof");
    if (!pc_pattern_has_rank(pc_bytes_of(pattern)))
        pc_buffer_printf(&name, ".%u", (unsigned)origin->rank);
    ok = ok && pc_buffer_finish(&name, err) && pc_dump_absolute(pc_buffer_text(&name), path, err);
    pc_buffer_free(&name);
    return ok;
}

bool pc_dump_make_directory(const char *path, pc_error *err) {
    pc_path parent;
    pc_path_parent(path, &parent);
    if (access(parent.text, W_OK) == 0) /* one call for each rank, where there are thousands */
        return true;
    for (char *end = parent.text; *end;) {
        end = strchrnul(end + 1, '/');
        char kept = *end;
        *end = 0;
        if (access(parent.text, F_OK) != 0 && mkdir(parent.text, 0777) != 0 && errno != EEXIST)
            return pc_fail_errno(err, "cannot make the directory %s", parent.text);
        *end = kept;
    }
    /* Told now, since many programs have closed stderr by the time of their last dump. */
    return access(parent.text, W_OK) == 0 || pc_fail_errno(err, "%s", parent.text);
}

static bool add_gzip_comment(pc_buffer *content, const char *line, pc_error *err) {
    if (content->len < GZIP_HEADER_SIZE || memcmp(content->data, "\x1F\x8B\x08\x00", 4) != 0)
        return pc_fail(err, PC_ERR_MALFORMED, "the dump has no plain gzip header");
    size_t size = strlen(line) + 1;
    if (!pc_buffer_room(content, size))
        return pc_fail_nomem(err);
    uint8_t *comment = content->data + GZIP_HEADER_SIZE;
    memmove(comment + size, comment, content->len - GZIP_HEADER_SIZE);
    memcpy(comment, line, size);
    content->data[GZIP_FLAGS_AT] = GZIP_HAS_COMMENT;
    content->len += size;
    return true;
}

bool pc_dump_add_origin(pc_buffer *content, pc_origin_place place, const pc_origin *origin,
                        pc_buffer *line, pc_error *err) {
    pc_origin_format(origin, line);
    const char *text = pc_buffer_text(line);
    if (!pc_buffer_finish(line, err))
        return false;
    if (place == PC_ORIGIN_IN_TRAILER)
        pc_buffer_printf(content, "\n%s\n", text);
    return pc_buffer_finish(content, err) &&
           (place != PC_ORIGIN_IN_GZIP || add_gzip_comment(content, text, err));
}

/* The first or the last bytes of a regular file; none if there is no such file. */
static pc_bytes read_end(const char *path, bool is_tail, uint8_t room[PC_ORIGIN_LINE_MAX]) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return (pc_bytes){room, 0};
    struct stat status;
    ssize_t len = 0;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        len = pread(fd, room, PC_ORIGIN_LINE_MAX,
                    is_tail ? PC_MAX(status.st_size - PC_ORIGIN_LINE_MAX, 0) : 0);
    close(fd);
    return (pc_bytes){room, len > 0 ? (size_t)len : 0};
}

static bool parse(pc_bytes line, pc_origin *origin) {
    return pc_origin_parse(origin, line, &(pc_error){0}) && origin->is_known;
}

bool pc_dump_read_origin(const char *path, pc_origin *origin) {
    uint8_t room[PC_ORIGIN_LINE_MAX];
    pc_bytes tail = read_end(path, true, room);
    if (!tail.len)
        return false;
    const uint8_t *line = memrchr(room, '\n', tail.len - 1);
    if (line && parse(pc_bytes_slice(tail, (size_t)(line + 1 - room), tail.len), origin))
        return true;
    pc_bytes head = read_end(path, false, room);
    if (head.len > GZIP_HEADER_SIZE && pc_bytes_starts(head, "\x1F\x8B\x08\x10")) {
        pc_bytes comment = pc_bytes_slice(head, GZIP_HEADER_SIZE, head.len);
        return parse(pc_bytes_split(&comment, 0), origin);
    }
    pc_path beside;
    return pc_path_hidden_beside(path, PC_ORIGIN_SUFFIX, &beside, &(pc_error){0}) &&
           parse(read_end(beside.text, false, room), origin);
}

static bool write_aside(pc_new_file *file, const char *path, pc_bytes content, const char *end,
                        pc_error *err) {
    if (pc_file_is_stream(path)) /* a pipe would block for ever */
        return pc_fail(err, PC_ERR_IO, "%s: not a regular file", path);
    if (!pc_new_file_open(file, path, false, err))
        return false;
    pc_buffer_add_bytes(&file->out, content);
    pc_buffer_add_text(&file->out, end);
    return pc_new_file_close(file, err);
}

static bool store_origin(const char *dump, const char *line, pc_error *err) {
    pc_path path;
    if (!pc_path_hidden_beside(dump, PC_ORIGIN_SUFFIX, &path, err))
        return false;
    pc_new_file file = {.fd = -1};
    bool ok = write_aside(&file, path.text, pc_bytes_of(line), "\n", err) &&
              pc_new_file_publish(&file, err);
    pc_new_file_discard(&file);
    return ok;
}

bool pc_dump_store(const char *path, pc_bytes content, const char *line_beside, pc_live_lock *lock,
                   pc_error *err) {
    pc_new_file dump = {.fd = -1};
    bool ok = write_aside(&dump, path, content, "", err);
    /* The origin goes first, so that whoever sees a dump change finds its origin there. */
    if (ok && line_beside)
        ok = store_origin(path, line_beside, err);
    if (ok) {
        pc_live_lock next = pc_live_lock_take(dump.temporary.text);
        ok = pc_new_file_publish(&dump, err);
        pc_live_lock_release(ok ? lock : &next);
        if (ok)
            *lock = next;
    }
    pc_new_file_discard(&dump);
    return ok;
}
