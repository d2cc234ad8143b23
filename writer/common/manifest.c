#include "writer/common/manifest.h"

#include "base/atomic_file.h"
#include "base/env/launcher.h"
#include "base/env/path_pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

char *pc_manifest_path(void) {
    const char *job = pc_scheduler_job();
    const char *root = pc_setting("PROFCONCAT_MANIFESTS");
    char *path;
    bool is_wanted = !root || strcmp(root, "none") != 0;
    return is_wanted && job && !strchr(job, '/') &&
                   asprintf(&path, "%s/profconcat-%u/%s", root ? root : "/var/tmp",
                            (unsigned)getuid(), job) >= 0
               ? path
               : NULL;
}

/* Anyone can make a name in /var/tmp, and the epilogue removes what the list names. */
static int open_own_folder(const char *path, pc_error *err) {
    bool exists = mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
    int fd = exists ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        pc_error_set_errno(err, "%s", path);
    else if (status.st_uid != getuid() || status.st_mode & (S_IRWXG | S_IRWXO))
        pc_error_set(err, PC_ERR_IO, "%s must be your own, with mode 0700", path);
    else
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

/* A merge takes a line for the file of that name, unless it has a %d. */
static void add_line(pc_buffer *line, const char *dump) {
    bool needs_escapes = pc_pattern_has_rank(pc_bytes_of(dump));
    for (const char *c = dump; *c; c++) {
        if (needs_escapes && pc_pattern_is_special(*c))
            pc_buffer_add_byte(line, '\\');
        pc_buffer_add_byte(line, (uint8_t)*c);
    }
    pc_buffer_add_byte(line, '\n');
}

bool pc_manifest_add(const char *manifest, const char *dump, pc_error *err) {
    if (strchr(dump, '\n'))
        return pc_fail(err, PC_ERR_USAGE, "its name has a line break");
    pc_path parent;
    pc_path_parent(manifest, &parent);
    int folder = open_own_folder(parent.text, err);
    if (folder < 0)
        return false;
    pc_buffer line = {0};
    add_line(&line, dump);
    int fd = openat(folder, pc_path_base(manifest),
                    O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    /* In one write, so that the lines of ranks do not mix. */
    bool ok = (fd >= 0 && !line.failure && write(fd, line.data, line.len) == (ssize_t)line.len) ||
              pc_fail_errno(err, "%s", manifest);
    if (fd >= 0)
        close(fd);
    close(folder);
    pc_buffer_free(&line);
    return ok;
}
