#include "daemon/live/file_poller.h"

#include "base/clock.h"
#include "base/log.h"
#include "job/input/side_file.h"
#include "job/io_error.h"

#include <fcntl.h>
#include <unistd.h>

/* A network file system may show a file's new size before its content. */
enum { TRIES = 3 };

void pc_file_poller_free(pc_file_poller *poller) {
    pc_strings_free(&poller->paths);
    free(poller->files.items);
    free(poller->gone.items);
    free(poller->changed.items);
    *poller = (pc_file_poller){0};
}

/* A group keeps its number from plan to plan, so that only new files cost anything. */
static uint32_t number_group(pc_file_poller *poller, pc_input_file *sources, size_t count,
                             const pc_ids *was_in, bool *is_taken) {
    uint32_t group = PC_NONE;
    for (size_t i = 0; i < count; i++) {
        uint32_t id = sources[i].index =
            pc_strings_intern(&poller->paths, pc_bytes_of(sources[i].real));
        if (id == PC_NONE || !PC_EXTEND(poller->files, (size_t)id + 1))
            return PC_NONE;
        if (id < was_in->len && was_in->items[id] < group && !is_taken[was_in->items[id]])
            group = was_in->items[id];
    }
    if (group == PC_NONE)
        group = poller->groups++;
    is_taken[group] = true;
    for (size_t i = 0; i < count; i++) {
        pc_watched_file *file = &poller->files.items[sources[i].index];
        file->group = group;
        file->is_settled &= file->has_origin_file == sources[i].has_origin_file;
        file->has_origin_file = sources[i].has_origin_file;
        file->process = sources[i].owner ? sources[i].process : 0;
    }
    return group;
}

bool pc_file_poller_assign(pc_file_poller *poller, pc_partial_sums *sums, pc_input_files sources,
                           pc_error *err) {
    pc_ids was_in = {0};
    bool *is_taken = PC_NEW_ARRAY(bool, poller->groups + sources.len);
    bool ok = (is_taken && PC_EXTEND(was_in, poller->files.len)) || pc_fail_nomem(err);
    for (size_t id = 0; ok && id < was_in.len; id++) {
        was_in.items[id] = poller->files.items[id].group;
        poller->files.items[id].group = PC_NONE;
    }
    for (size_t first = 0, end = 0; ok && first < sources.len; first = end) {
        end = pc_input_files_group_end(&sources, first);
        uint32_t group =
            number_group(poller, sources.items + first, end - first, &was_in, is_taken);
        ok = group == PC_NONE
                 ? pc_fail_nomem(err)
                 : pc_partial_sums_set_group(sums, group, sources.items + first, end - first, err);
    }
    for (uint32_t group = 0; ok && group < poller->groups; group++)
        ok = is_taken[group] || pc_partial_sums_set_group(sums, group, NULL, 0, err);
    free(is_taken);
    free(was_in.items);
    return ok;
}

static bool read_file(pc_partial_sums *sums, const char *path, const struct stat *status,
                      pc_cached_dump *reading, pc_error *cause) {
    if (!S_ISREG(status->st_mode))
        return pc_fail(cause, PC_ERR_UNSUPPORTED, "not a regular file");
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return pc_fail_to_read(cause, "cannot open");
    pc_stream in;
    bool ok =
        pc_stream_open(&in, fd, cause) && pc_partial_sums_read(sums, &in, NULL, reading, cause);
    pc_stream_close(&in);
    close(fd);
    return ok;
}

/* NFS answers stat from a cache for up to a minute, but asks the server at each open. */
static void revalidate(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0)
        close(fd);
}

/* An inode's number is used again at once, so only with this does it tell one file from another. */
static uint64_t birth_of(const char *path, uint64_t inode) {
    struct statx status;
    if (statx(AT_FDCWD, path, 0, STATX_BTIME | STATX_INO, &status) != 0 ||
        !(status.stx_mask & STATX_BTIME) || status.stx_ino != inode)
        return 0;
    return (uint64_t)status.stx_btime.tv_sec * 1000000000U + status.stx_btime.tv_nsec;
}

static int64_t written_at(const struct stat *status) {
    enum { NANOSECONDS = 1000000000 };
    int64_t seconds = PC_MIN(PC_MAX(status->st_mtim.tv_sec, 0), PC_LATEST_TIME / NANOSECONDS);
    return seconds * NANOSECONDS + status->st_mtim.tv_nsec;
}

static bool refresh(pc_file_poller *poller, pc_partial_sums *sums, uint32_t id, pc_error *err) {
    pc_watched_file *file = &poller->files.items[id];
    const char *path = (const char *)poller->paths.items[id].data;
    struct stat status;
    if (file->group == PC_NONE)
        return true;
    if (stat(path, &status) != 0)
        return pc_partial_sums_file_state(sums, id) == PC_CACHED_ABSENT ||
               PC_PUSH(poller->gone, id) || pc_fail_nomem(err);
    pc_file_id file_id = pc_file_id_of(&status);
    if (memcmp(&file_id, &file->file_id, sizeof file_id) != 0) {
        if (!PC_PUSH(poller->changed, id))
            return pc_fail_nomem(err);
        *file = (pc_watched_file){file_id, .process = file->process, .group = file->group,
                                  .has_origin_file = file->has_origin_file,
                                  .was_named = file->was_named};
        file->born = birth_of(path, file_id.inode);
    }
    if (file->is_settled && file->touched.tv_sec == status.st_ctim.tv_sec &&
        file->touched.tv_nsec == status.st_ctim.tv_nsec)
        return true;
    file->touched = status.st_ctim;
    bool may_change_unseen = pc_clock_is_fresh(status.st_mtim) || pc_clock_is_fresh(status.st_ctim);
    pc_cached_dump reading = {0};
    pc_error cause;
    if (!read_file(sums, path, &status, &reading, &cause) ||
        (file->has_origin_file &&
         !pc_side_file_read_origin(path, &reading.origin, &(pc_error){0}, &cause))) {
        pc_cached_dump_free(&reading);
        if (cause.code == PC_ERR_NOMEM || cause.code == PC_ERR_USAGE) /* not the file's fault */
            return pc_fail(err, cause.code, "%s: %s", path, cause.text);
        reading = (pc_cached_dump){PC_CACHED_FAILED, cause.code};
    }
    file->is_unplanned = file->process && reading.state != PC_CACHED_FAILED &&
                         pc_origin_process(&reading.origin).id != file->process;
    if (file->is_unplanned) {
        file->is_settled = false;
        pc_cached_dump_free(&reading);
        return true;
    }
    pc_cached_dump_state had = pc_partial_sums_file_state(sums, id);
    bool is_worse = reading.state < had;
    bool is_flawed = is_worse || reading.state == PC_CACHED_FAILED;
    bool gives_up = is_flawed && ++file->tries >= TRIES;
    if (gives_up && !file->was_named)
        pc_log_warning("%s: %s: %s", path,
                       is_worse ? "its last good version still counts" : "left out", cause.text);
    file->is_flawed = is_flawed;
    file->was_named = is_flawed && (file->was_named || gives_up);
    /* A failure to read may pass with no change to the file. */
    file->is_settled = !may_change_unseen && (!is_flawed || (gives_up && cause.code != PC_ERR_IO));
    if (!is_worse)
        return pc_partial_sums_rewrite_file(sums, id, &reading, written_at(&status), err);
    pc_cached_dump_free(&reading);
    return true;
}

static bool was_renamed(const pc_file_poller *poller, uint32_t id) {
    const pc_watched_file *gone = &poller->files.items[id];
    for (size_t i = 0; i < poller->changed.len; i++) {
        const pc_watched_file *file = &poller->files.items[poller->changed.items[i]];
        if (memcmp(&gone->file_id, &file->file_id, sizeof file->file_id) == 0 ||
            (gone->born && gone->born == file->born && gone->file_id.inode == file->file_id.inode))
            return true;
    }
    return false;
}

bool pc_file_poller_scan(pc_file_poller *poller, pc_partial_sums *sums, bool is_thorough,
                         pc_error *err) {
    bool ok = true;
    poller->gone.len = poller->changed.len = 0;
    for (uint32_t id = 0; id < poller->files.len; id++) {
        if (is_thorough && poller->files.items[id].file_id.modified)
            revalidate((const char *)poller->paths.items[id].data);
        ok &= refresh(poller, sums, id, err);
    }
    for (size_t i = 0; i < poller->gone.len; i++) {
        uint32_t id = poller->gone.items[i];
        if (pc_partial_sums_file_state(sums, id) != PC_CACHED_FAILED && !was_renamed(poller, id))
            continue;
        pc_watched_file *file = &poller->files.items[id];
        *file = (pc_watched_file){.process = file->process,
                                  .group = file->group,
                                  .has_origin_file = file->has_origin_file};
        ok &= pc_partial_sums_rewrite_file(sums, id, &(pc_cached_dump){0}, 0, err);
    }
    return ok;
}

bool pc_file_poller_has_rewrites(const pc_file_poller *poller, const pc_partial_sums *sums) {
    for (uint32_t id = 0; sums && id < poller->files.len; id++)
        if (poller->files.items[id].group != PC_NONE && pc_partial_sums_has_rewrites(sums, id))
            return true;
    return false;
}

void pc_file_poller_find_flaws(const pc_file_poller *poller, pc_poll_errors *errors) {
    errors->flawed_files = errors->unplanned_files = 0;
    for (size_t id = 0; id < poller->files.len; id++) {
        const pc_watched_file *file = &poller->files.items[id];
        errors->unplanned_files += file->is_unplanned && file->group != PC_NONE;
        if (file->is_flawed && file->group != PC_NONE && !errors->flawed_files++)
            pc_error_set(&errors->example, PC_ERR_IO, "%s",
                         (const char *)poller->paths.items[id].data);
    }
}
