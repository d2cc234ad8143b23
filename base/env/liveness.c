#include "base/env/liveness.h"

#include "base/env/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef F_OFD_SETLK /* glibc 2.17 */
#define F_OFD_SETLK 37
#endif

/* A byte that no dump has, since some file systems keep readers out of what is locked. */
static struct flock far_byte(short type) {
    return (struct flock){.l_type = type, .l_start = (off_t)1 << 62, .l_len = 1};
}

/* The lock belongs to the open file, which the mapping keeps open. False if another holds it. */
static bool hold(const char *path, int mode, struct flock range, pc_live_lock *lock) {
    lock->mapping = NULL;
    int fd = open(path, mode | O_CLOEXEC);
    if (fd < 0)
        return true;
    bool is_locked = fcntl(fd, F_OFD_SETLK, &range) == 0;
    bool is_free = is_locked || errno != EAGAIN;
    void *mapping = is_locked ? mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (mapping != MAP_FAILED) {
        madvise(mapping, 1, MADV_DONTFORK);
        lock->mapping = mapping;
    }
    close(fd);
    return is_free;
}

pc_live_lock pc_live_lock_take(const char *path) {
    pc_live_lock lock;
    hold(path, O_RDONLY, far_byte(F_RDLCK), &lock);
    return lock;
}

/* Every host has /dev/zero, so these locks need no file that someone would have to remove. */
bool pc_live_lock_try(uint64_t key, pc_live_lock *lock) {
    struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)(key >> 2), .l_len = 1};
    return hold("/dev/zero", O_RDWR, range, lock);
}

void pc_live_lock_release(pc_live_lock *lock) {
    if (lock->mapping)
        munmap(lock->mapping, 1);
    lock->mapping = NULL;
}

/* A writer lets go of a dump once the next is in its place, so a file that was replaced under our
 * eyes is tried again. */
static bool is_locked(const char *path) {
    enum { TRIES = 8 };
    for (int i = 0; i < TRIES; i++) {
        int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
            return false;
        struct flock range = far_byte(F_WRLCK);
        struct stat opened;
        struct stat named;
        bool is_held = fcntl(fd, F_GETLK, &range) == 0 && range.l_type == F_RDLCK;
        bool is_replaced = !is_held && stat(path, &named) == 0 &&
                           (fstat(fd, &opened) != 0 || opened.st_ino != named.st_ino);
        close(fd);
        if (!is_replaced)
            return is_held;
    }
    return true;
}

/* A container may have the host's name and process ids of its own, which are then others' here. */
static bool has_other_owner(const char *path, long pid) {
    static const char key[] = "\nUid:";
    struct stat file;
    pc_buffer text = {0};
    const char *user =
        pc_process_read(pid, "status", &text) ? strstr(pc_buffer_text(&text), key) : NULL;
    bool has =
        user && stat(path, &file) == 0 && strtoul(user + strlen(key), NULL, 10) != file.st_uid;
    pc_buffer_free(&text);
    return has;
}

/* A process that got the id later began after the dump's snapshot. */
static bool is_in_process_table(const char *path, const pc_origin *origin) {
    enum { ROUNDING_MS = 2 };
    char host[PC_HOST_NAME_SIZE];
    if (strcmp(origin->host, pc_host_name(host)) != 0)
        return false;
    long pid = origin->pid % PC_PID_REUSE_STEP;
    pc_process process = pc_process_find(pid);
    return process.is_running &&
           pc_process_start_ms(&process) <= origin->start_ms + origin->elapsed_ms + ROUNDING_MS &&
           !has_other_owner(path, pid);
}

bool pc_writer_is_running(const char *path, const pc_origin *origin) {
    return !origin->is_final && (is_locked(path) || is_in_process_table(path, origin));
}
