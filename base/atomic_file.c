#include "base/atomic_file.h"

#include "base/intern.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { READ_SIZE = 64 * 1024, HIDDEN_NAME_MAX = 200, LINKS_MAX = 40 };

const char *pc_path_base(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void pc_path_parent(const char *path, pc_path *parent) {
    int len = (int)(pc_path_base(path) - path);
    snprintf(parent->text, sizeof parent->text, "%.*s", len > 1 ? len - 1 : 1, len ? path : ".");
}

static bool join(pc_path *joined, const char *directory, const char *name) {
    const char *slash = strcmp(directory, "/") == 0 ? "" : "/";
    if (snprintf(joined->text, sizeof joined->text, "%s%s%s", directory, slash, name) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

bool pc_path_is_to_blame(int cause) {
    return cause == ENOENT || cause == ENOTDIR || cause == EACCES || cause == EPERM ||
           cause == ELOOP || cause == ENAMETOOLONG || cause == EISDIR || cause == ENXIO;
}

bool pc_path_exists(const char *path, bool *exists, pc_error *err) {
    *exists = access(path, F_OK) == 0;
    return *exists || pc_path_is_to_blame(errno) || pc_fail_errno(err, "%s", path);
}

bool pc_path_resolve(const char *path, pc_path *resolved, pc_error *err) {
    pc_path next;
    const char *current = path;
    for (int links = 0; links < LINKS_MAX; links++) {
        pc_path parent;
        pc_path directory;
        pc_path_parent(current, &parent);
        if (!realpath(parent.text, directory.text))
            return pc_fail_errno(err, "%s: directory %s", path, parent.text);
        if (!join(resolved, directory.text, pc_path_base(current)))
            return pc_fail_errno(err, "%s", path);
        pc_path link = {0};
        if (readlink(resolved->text, link.text, sizeof link.text - 1) < 0)
            return errno == EINVAL || pc_path_is_to_blame(errno) || pc_fail_errno(err, "%s", path);
        if (!join(&next, link.text[0] == '/' ? "/" : directory.text, link.text))
            return pc_fail_errno(err, "%s", path);
        current = next.text;
    }
    errno = ELOOP;
    return pc_fail_errno(err, "%s", path);
}

bool pc_path_leads_to(const char *path, const pc_path *target, bool *does, pc_error *err) {
    pc_path resolved;
    bool is_resolved = pc_path_resolve(path, &resolved, err);
    *does = is_resolved && strcmp(resolved.text, target->text) == 0;
    return is_resolved || pc_path_is_to_blame(errno);
}

bool pc_path_hidden_beside(const char *path, const char *suffix, pc_path *hidden, pc_error *err) {
    const char *name = pc_path_base(path);
    char digest[20] = "";
    if (strlen(name) > HIDDEN_NAME_MAX) /* leave room for the suffix */
        snprintf(digest, sizeof digest, "%" PRIx64, pc_hash_bytes(pc_bytes_of(name), 0));
    if (snprintf(hidden->text, sizeof hidden->text, "%.*s.%.*s%s.%s", (int)(name - path), path,
                 HIDDEN_NAME_MAX, name, digest, suffix) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return pc_fail_errno(err, "%s", path);
}

bool pc_file_read(const char *path, pc_buffer *content, pc_error *err) {
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pc_fail_errno(err, "%s", path);
    bool ok = true;
    for (ssize_t got = 1; ok && got != 0;) {
        uint8_t *room = pc_buffer_room(content, READ_SIZE);
        got = room ? read(fd, room, READ_SIZE) : 0;
        if (got > 0)
            content->len += (size_t)got;
        else if (got < 0 && errno != EINTR)
            ok = pc_fail_errno(err, "%s", path);
    }
    close(fd);
    return ok && pc_buffer_finish(content, err);
}

bool pc_file_hash(const char *path, uint64_t *hash, pc_error *err) {
    pc_buffer content = {0};
    bool exists;
    bool ok = pc_path_exists(path, &exists, err) && (!exists || pc_file_read(path, &content, err));
    *hash = pc_hash_bytes(pc_buffer_bytes(&content), 0);
    pc_buffer_free(&content);
    return ok;
}

bool pc_file_move_aside(const char *path, const char *suffix, pc_path *aside, pc_error *err) {
    bool is_taken = true;
    for (unsigned copy = 1; is_taken; copy++) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "%s%.0u", suffix, copy > 1 ? copy : 0);
        if (!pc_path_hidden_beside(path, numbered, aside, err) ||
            !pc_path_exists(aside->text, &is_taken, err))
            return false;
    }
    return rename(path, aside->text) == 0 || pc_fail_errno(err, "cannot rename");
}

bool pc_file_is_stream(const char *path) {
    struct stat status;
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

bool pc_file_sync_parent(const char *path, pc_error *err) {
    pc_path parent;
    pc_path_parent(path, &parent);
    int fd = open(parent.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) /* a drop box can be written but not opened */
        return errno == EACCES || pc_fail_errno(err, "%s", parent.text);
    bool ok = fsync(fd) == 0 || errno == EINVAL || pc_fail_errno(err, "%s", parent.text);
    close(fd);
    return ok;
}

static int write_all(void *file, pc_bytes content) {
    while (content.len) {
        ssize_t written = write(((pc_new_file *)file)->fd, content.data, content.len);
        if (written >= 0)
            content = pc_bytes_slice(content, (size_t)written, content.len);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static bool open_temporary(pc_new_file *file, pc_error *err) {
    struct stat old;
    bool replaces = stat(file->target.text, &old) == 0;
    if (!replaces && !pc_path_is_to_blame(errno))
        return pc_fail_errno(err, "%s", file->name);
    if (replaces && !S_ISREG(old.st_mode))
        return pc_fail(err, PC_ERR_IO, "%s: is %s", file->name,
                       S_ISDIR(old.st_mode) ? "a directory" : "not a regular file");
    char suffix[48] = "tmp";
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (!file->durable) /* a pid alone repeats across nodes */
        snprintf(suffix, sizeof suffix, "%d.%ld.tmp", (int)getpid(), now.tv_nsec);
    pc_path temporary;
    if (!pc_path_hidden_beside(file->target.text, suffix, &temporary, err))
        return false;
    if (file->durable)
        unlink(temporary.text);
    file->fd = open(temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->fd < 0)
        return pc_fail_errno(err, "%s: cannot write", file->name);
    file->temporary = temporary;
    if (replaces)
        fchmod(file->fd, old.st_mode & 0777);
    return true;
}

bool pc_new_file_open(pc_new_file *file, const char *path, bool durable, pc_error *err) {
    *file = (pc_new_file){.out = {.drain = write_all, .drain_context = file},
                          .fd = -1,
                          .durable = durable,
                          .name = path};
    if (!pc_file_is_stream(path))
        return pc_path_resolve(path, &file->target, err) && open_temporary(file, err);
    bool is_stdout = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    if (is_stdout)
        file->name = "standard output";
    file->fd = is_stdout ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CLOEXEC);
    return file->fd >= 0 || pc_fail_errno(err, "%s: cannot write", file->name);
}

bool pc_new_file_close(pc_new_file *file, pc_error *err) {
    bool ok = pc_buffer_finish(&file->out, err) || pc_fail_in(err, "%s", file->name);
    if (ok && file->durable && fsync(file->fd) != 0)
        ok = pc_fail_errno(err, "%s: cannot write", file->name);
    if (close(file->fd) != 0 && ok) /* NFS reports a full disk only here */
        ok = pc_fail_errno(err, "%s: cannot write", file->name);
    file->fd = -1;
    return ok;
}

bool pc_new_file_publish(pc_new_file *file, pc_error *err) {
    if (!file->temporary.text[0])
        return true;
    if (rename(file->temporary.text, file->target.text) != 0)
        return pc_fail_errno(err, "%s: cannot put in place", file->name);
    file->temporary.text[0] = 0;
    return !file->durable || pc_file_sync_parent(file->target.text, err);
}

void pc_new_file_discard(pc_new_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    if (file->temporary.text[0])
        unlink(file->temporary.text);
    pc_buffer_free(&file->out);
    file->fd = -1;
    file->temporary.text[0] = 0;
}
