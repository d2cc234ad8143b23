#include "base/env/file_lock.h"

#include "base/clock.h"
#include "base/env/owner_link.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STALE_LOCKS_MAX = 10000, PAUSE_MIN_US = 2000, PAUSE_MAX_US = 200000 };

/* The flock */

static pc_flock_kind flocks_of_mount(const struct mntent *mount) {
    static const char *const disks[] = {"ext2", "ext3", "ext4",  "xfs",    "btrfs",
                                        "zfs",  "f2fs", "tmpfs", "overlay"};
    const char *type = mount->mnt_type;
    for (size_t i = 0; i < PC_COUNT(disks); i++)
        if (strcmp(type, disks[i]) == 0)
            return PC_FLOCK_DISK;
    if (strcmp(type, "ceph") == 0 || (strcmp(type, "lustre") == 0 && hasmntopt(mount, "flock")))
        return PC_FLOCK_CLUSTER;
    if (strncmp(type, "nfs", 3) == 0 && hasmntopt(mount, "local_lock=none"))
        return PC_FLOCK_NFS;
    return PC_FLOCK_NONE;
}

static pc_flock_kind flocks_at(const char *path) {
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return PC_FLOCK_NONE;
    char line[2 * PATH_MAX];
    struct mntent mount;
    size_t longest = 0;
    pc_flock_kind kind = PC_FLOCK_NONE;
    while (getmntent_r(table, &mount, line, sizeof line)) {
        size_t len = strcmp(mount.mnt_dir, "/") == 0 ? 0 : strlen(mount.mnt_dir);
        if (len < longest || strncmp(path, mount.mnt_dir, len) != 0 || path[len] != '/')
            continue;
        longest = len;
        kind = flocks_of_mount(&mount);
    }
    endmntent(table);
    return kind;
}

/* Some file systems grant every flock, so a second one must be refused. */
static pc_flock_kind kind_of_held_flock(const pc_lock *lock) {
    int second = open(lock->path.text, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (second < 0)
        return PC_FLOCK_NONE;
    bool excludes = flock(second, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(second);
    return excludes ? flocks_at(lock->path.text) : PC_FLOCK_NONE;
}

static bool is_unsupported(int cause) {
    return cause == ENOSYS || cause == EOPNOTSUPP || cause == ENOLCK || cause == EINVAL ||
           cause == EPERM ||
           cause == 524; /* the kernel's own ENOTSUPP, which NFS and Cray's DVS leak */
}

typedef enum { FLOCK_HELD, FLOCK_REFUSED, FLOCK_AGAIN, FLOCK_FAILED } flock_state;

/* The last holder removed the file, so the flock counts only if the name still has it. */
static flock_state await_flock(const pc_lock *lock) {
    struct stat locked;
    struct stat named;
    if (flock(lock->fd, LOCK_EX) != 0) {
        if (is_unsupported(errno))
            return FLOCK_REFUSED;
        return errno == EINTR ? FLOCK_AGAIN : FLOCK_FAILED;
    }
    if (fstat(lock->fd, &locked) != 0 || stat(lock->path.text, &named) != 0)
        return errno == ENOENT ? FLOCK_AGAIN : FLOCK_FAILED;
    return locked.st_ino == named.st_ino ? FLOCK_HELD : FLOCK_AGAIN;
}

/* Leaves `lock->fd` open, unless it fails with errno set. */
static flock_state open_and_flock(pc_lock *lock) {
    for (int stale = 0;;) {
        lock->fd = open(lock->path.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (lock->fd < 0)
            return FLOCK_FAILED;
        flock_state state = await_flock(lock);
        if (state == FLOCK_HELD || state == FLOCK_REFUSED)
            return state;
        int cause = errno;
        close(lock->fd);
        errno = cause;
        /* NFS calls a removed file stale, but so it does all files of a lost mount. */
        if (state == FLOCK_FAILED && (cause != ESTALE || ++stale == STALE_LOCKS_MAX))
            return FLOCK_FAILED;
    }
}

/* The heartbeat */

static void *touch_every_second(void *opaque) {
    pc_lock *lock = opaque;
    for (;;) {
        struct timespec next;
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec++;
        if (sem_timedwait(&lock->stop, &next) == 0)
            return NULL;
        utimensat(AT_FDCWD, lock->link.text, NULL, AT_SYMLINK_NOFOLLOW);
    }
}

/* Without the thread the lock is as safe, but other hosts give up waiting for it. */
static void start_heartbeat(pc_lock *lock) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sem_init(&lock->stop, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    lock->has_heartbeat = pthread_create(&lock->heartbeat, NULL, touch_every_second, lock) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The last sign of life from the link's owner. */
typedef struct {
    struct timespec touched;
    double seen; /* on pc_clock_now */
} heartbeat;

/* Age decides only when to stop waiting. A link that looks old is still watched for a few beats,
 * since clocks differ. */
static bool has_gone_silent(const pc_lock *lock, heartbeat *last) {
    enum { OLD_SECONDS = 60, PATIENCE_SECONDS = 20, PATIENCE_IF_OLD_SECONDS = 5 };
    struct stat link;
    if (lstat(lock->link.text, &link) == 0 && (link.st_mtim.tv_sec != last->touched.tv_sec ||
                                               link.st_mtim.tv_nsec != last->touched.tv_nsec))
        *last = (heartbeat){link.st_mtim, pc_clock_now()};
    bool is_old = pc_clock_wall() - (double)last->touched.tv_sec > OLD_SECONDS;
    return pc_clock_now() - last->seen > (is_old ? PATIENCE_IF_OLD_SECONDS : PATIENCE_SECONDS);
}

/* Both */

static pc_link_state try_lock(pc_lock *lock, pc_owner *owner) {
    flock_state flocked = open_and_flock(lock);
    if (flocked == FLOCK_FAILED)
        return PC_LINK_FAILED;
    pc_flock_kind kind = flocked == FLOCK_HELD ? kind_of_held_flock(lock) : PC_FLOCK_NONE;
    pc_link_state state = pc_owner_link_take(lock->link.text, kind, owner);
    int cause = errno;
    if (state == PC_LINK_FAILED && flocked == FLOCK_HELD && is_unsupported(cause)) {
        *lock->link.text = 0; /* a file system without links, such as FAT or SMB */
        return PC_LINK_TAKEN;
    }
    if (state == PC_LINK_TAKEN && kind != PC_FLOCK_DISK)
        start_heartbeat(lock);
    if (state != PC_LINK_TAKEN)
        close(lock->fd);
    errno = cause;
    return state;
}

static bool refuse(const pc_lock *lock, const char *path, const pc_owner *owner, pc_error *err) {
    if (!owner->pid)
        return pc_fail(err, PC_ERR_IO,
                       "%s: cannot lock: %s names no owner; if no merge is running, remove it",
                       pc_path_base(path), lock->link.text);
    return pc_fail(err, PC_ERR_IO,
                   "%s: locked by process %ld on %s, which shows no sign of life. Run this command "
                   "there or, if that process has ended, remove %s",
                   pc_path_base(path), owner->pid, owner->host, lock->link.text);
}

bool pc_lock_take(pc_lock *lock, const char *path, pc_error *err) {
    if (!pc_path_hidden_beside(path, "lock", &lock->path, err) ||
        !pc_path_hidden_beside(path, "owner", &lock->link, err))
        return false;
    heartbeat last = {.seen = pc_clock_now()};
    for (useconds_t pause = PAUSE_MIN_US;; pause = PC_MIN(2 * pause, PAUSE_MAX_US)) {
        pc_owner owner;
        pc_link_state state = try_lock(lock, &owner);
        lock->held = state == PC_LINK_TAKEN;
        if (lock->held)
            return true;
        if (state == PC_LINK_FAILED)
            return pc_fail_errno(err, "%s: cannot lock", path);
        if (state == PC_LINK_BUSY)
            last.seen = pc_clock_now();
        else if (has_gone_silent(lock, &last))
            return refuse(lock, path, &owner, err);
        usleep(pause);
    }
}

void pc_lock_release(pc_lock *lock) {
    if (!lock->held)
        return;
    if (lock->has_heartbeat) {
        sem_post(&lock->stop);
        pthread_join(lock->heartbeat, NULL);
    }
    if (*lock->link.text) /* first, or the flock's next holder would take us for dead */
        unlink(lock->link.text);
    unlink(lock->path.text);
    close(lock->fd);
    lock->held = lock->has_heartbeat = false;
}
