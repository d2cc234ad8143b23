#include "report/source/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 32 << 20 };

bool pc_parse_source_folder(const char *value, void *field, pc_error *err) {
    pc_source_rules *rules = field;
    struct stat status;
    if (stat(value, &status) != 0)
        return pc_fail_errno(err, "%s", value);
    if (!S_ISDIR(status.st_mode))
        return pc_fail(err, PC_ERR_USAGE, "%s is not a folder", value);
    if (rules->len == PC_SOURCE_FOLDERS_MAX)
        return pc_fail(err, PC_ERR_USAGE, "at most %d folders", PC_SOURCE_FOLDERS_MAX);
    rules->folders[rules->len++] = value;
    return true;
}

/* What follows `folder` in `path`, from its slash on; NULL if the path is elsewhere. */
static const char *part_beneath(const char *path, const char *folder) {
    size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, len) == 0 && path[len] == '/' ? path + len : NULL;
}

/* Hidden files and folders are where keys and tokens are kept. */
static bool is_allowed(const pc_source_rules *rules, const char *real_path) {
    for (size_t i = 0; !rules->reads_anywhere && i < rules->len; i++) {
        pc_path folder;
        const char *rest =
            realpath(rules->folders[i], folder.text) ? part_beneath(real_path, folder.text) : NULL;
        if (rest && !strstr(rest, "/."))
            return true;
    }
    return rules->reads_anywhere;
}

/* `handle` only points at a file. The kernel says where that really is, and it is then opened
 * through the handle, so no link can be swapped between the check and the reading. */
static void read_through(pc_source_file *file, const pc_source_rules *rules, int handle) {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    struct stat status;
    ssize_t len = readlink(link, file->path.text, sizeof file->path.text - 1);
    if (len <= 0 || fstat(handle, &status) != 0)
        return;
    file->path.text[len] = 0;
    /* The kernel's files have no size, and some never end. */
    if (!S_ISREG(status.st_mode) || !status.st_size || status.st_size > LARGEST_FILE ||
        !is_allowed(rules, file->path.text))
        return;
    file->text.len = 0;
    file->modified = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec * 1e-9;
    file->is_found = pc_file_read(link, &file->text, &(pc_error){0}) && file->text.len &&
                     !memchr(file->text.data, 0, file->text.len);
}

/* These say whether the file has been found. */

static bool try_path(pc_source_file *file, const pc_source_rules *rules, const char *folder,
                     const char *rest) {
    pc_path path;
    if ((size_t)snprintf(path.text, sizeof path.text, "%s%s", folder, rest) >= sizeof path.text)
        return false;
    int handle = open(path.text, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return false;
    read_through(file, rules, handle);
    close(handle);
    return file->is_found;
}

/* A path that lies in one of the folders, and then ever shorter ends of it in each of them. A file
 * of an installed Python package keeps the package's name, or torch/utils.py would be the user's
 * utils.py. */
static bool try_folders(pc_source_file *file, const pc_source_rules *rules, const char *path) {
    for (size_t i = 0; i < rules->len; i++) {
        pc_path folder;
        if (realpath(rules->folders[i], folder.text) && part_beneath(path, folder.text) &&
            try_path(file, rules, "", path))
            return true;
    }
    const char *packages = strstr(path, "-packages/");
    const char *shortest = packages ? strchr(packages, '/') : strrchr(path, '/');
    for (const char *end = path; end && *end && end <= shortest; end = strchr(end + 1, '/'))
        for (size_t i = 0; i < rules->len; i++)
            if (try_path(file, rules, rules->folders[i], end))
                return true;
    return false;
}

/* Spells `name` with a slash before each part, and without "." and "..", so that appended to a
 * folder it stays there. */
static void normalize(pc_bytes name, pc_path *path) {
    size_t len = 0;
    while (name.len) {
        pc_bytes part = pc_bytes_split(&name, '/');
        if (pc_bytes_is(part, "..")) {
            const char *slash = memrchr(path->text, '/', len);
            len = slash ? (size_t)(slash - path->text) : 0;
        } else if (part.len && !pc_bytes_is(part, ".")) {
            path->text[len++] = '/';
            memcpy(path->text + len, part.data, part.len);
            len += part.len;
        }
    }
    path->text[len] = 0;
}

static void find(pc_source_file *file, const pc_source_rules *rules) {
    const char *name = pc_buffer_text(&file->name);
    pc_path path = {0};
    if (!*name || strlen(name) != file->name.len || file->name.len + 2 > sizeof path.text)
        return;
    normalize(pc_bytes_of(name), &path);
    /* A relative name means nothing certain here, so the user's folders come before it. */
    if (rules->reads_anywhere && *name == '/' && try_path(file, rules, "", name))
        return;
    if (!try_folders(file, rules, path.text) && rules->reads_anywhere && *name != '/')
        try_path(file, rules, "", name);
}

static bool split_lines(pc_source_file *file) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    pc_bytes rest = pc_buffer_bytes(&file->text);
    if (pc_bytes_starts(rest, byte_order_mark))
        rest = pc_bytes_slice(rest, strlen(byte_order_mark), rest.len);
    while (rest.len) {
        pc_bytes line = pc_bytes_split(&rest, '\n');
        line.len -= pc_bytes_ends(line, "\r");
        if (!PC_PUSH(file->lines, line))
            return false;
    }
    return true;
}

bool pc_source_file_load(pc_source_file *file, const pc_source_rules *rules, pc_bytes name,
                         pc_error *err) {
    if (pc_bytes_equal(pc_buffer_bytes(&file->name), name))
        return true;
    file->is_found = false;
    file->name.len = file->lines.len = 0;
    pc_buffer_add_bytes(&file->name, name);
    find(file, rules);
    if (file->name.failure || file->text.failure == ENOMEM)
        return pc_fail_nomem(err);
    return !file->is_found || split_lines(file) || pc_fail_nomem(err);
}

void pc_source_file_free(pc_source_file *file) {
    pc_buffer_free(&file->name);
    pc_buffer_free(&file->text);
    free(file->lines.items);
}
