#include "base/env/owner_link.h"

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/env/boot_id.h"
#include "base/env/process.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* "PID:START:SPACE:FLOCK:NONCE:HOST", in hexadecimal but for the first. */
typedef struct {
    char text[PC_HOST_NAME_SIZE + 96];
} link_text;

static pc_owner describe_self(pc_flock_kind flock) {
    pc_owner self = {.pid = getpid(), .flock = flock};
    self.start_ticks = pc_process_find(self.pid).start_ticks;
    struct stat space;
    if (pc_boot_id() && stat("/proc/self/ns/pid", &space) == 0)
        self.pid_space = pc_boot_id() ^ space.st_ino;
    pc_host_name(self.host);
    return self;
}

/* The nonce tells the links of one process apart. */
static link_text format_owner(const pc_owner *owner) {
    link_text link;
    snprintf(link.text, sizeof link.text, "%ld:%" PRIx64 ":%" PRIx64 ":%d:%" PRIx32 ":%s",
             owner->pid, owner->start_ticks, owner->pid_space, (int)owner->flock,
             (uint32_t)pc_nanoseconds(CLOCK_MONOTONIC), owner->host);
    return link;
}

static pc_owner parse_owner(const char *text) {
    uint64_t fields[5];
    for (size_t i = 0; i < PC_COUNT(fields); i++) {
        char *end;
        fields[i] = strtoull(text, &end, i ? 16 : 10);
        if (*end != ':' || !fields[0] || fields[0] > INT32_MAX)
            return (pc_owner){0};
        text = end + 1;
    }
    pc_owner owner = {(long)fields[0], fields[1], fields[2], (pc_flock_kind)fields[3]};
    snprintf(owner.host, sizeof owner.host, "%.*s", PC_HOST_NAME_SIZE - 1, text);
    return owner;
}

/* A file that is no link has the empty text. */
static bool read_link(const char *path, link_text *link) {
    *link = (link_text){0};
    return readlink(path, link->text, sizeof link->text - 1) >= 0 || errno == EINVAL;
}

typedef enum { RUNS, IS_DEAD, IS_UNKNOWN } owner_state;

static owner_state look_up_process(const pc_owner *owner) {
    if (kill((pid_t)owner->pid, 0) != 0 && errno == ESRCH)
        return IS_DEAD;
    pc_process process = pc_process_find(owner->pid);
    if (!process.start_ticks || !owner->start_ticks)
        return IS_UNKNOWN;
    return process.is_running && process.start_ticks == owner->start_ticks ? RUNS : IS_DEAD;
}

/* An owner removes its link before it releases its flock. So if we hold the same flock while the
 * link is there, the owner is dead. */
static bool holds_same_flock(const pc_owner *owner, const pc_owner *self) {
    return self->flock != PC_FLOCK_NONE && self->flock == owner->flock;
}

static owner_state find_owner_state(const pc_owner *owner, const pc_owner *self) {
    bool shares_pid_namespace = owner->pid_space && owner->pid_space == self->pid_space;
    owner_state found = shares_pid_namespace ? look_up_process(owner) : IS_UNKNOWN;
    if (found == RUNS)
        return RUNS;
    if (holds_same_flock(owner, self))
        return IS_DEAD;
    /* Machines that were cloned while they ran have one boot id. */
    return strcmp(owner->host, self->host) == 0 ? found : IS_UNKNOWN;
}

static pc_link_state take(const char *path, const pc_owner *self, pc_owner *owner);

static bool remove_if_same(const char *path, const link_text *dead) {
    link_text now;
    if (!read_link(path, &now))
        return errno == ENOENT;
    return strcmp(now.text, dead->text) != 0 || unlink(path) == 0 || errno == ENOENT;
}

/* Of two processes that find the same dead owner, the slower must not remove the faster's link. So
 * they take turns, by a second link. PC_LINK_TAKEN means that it is gone. */
// NOLINTNEXTLINE(misc-no-recursion): one level for each process that was killed right here
static pc_link_state remove_dead(const char *path, const link_text *dead, const pc_owner *self,
                                 pc_owner *owner) {
    pc_path turn;
    if (snprintf(turn.text, sizeof turn.text, "%s~", path) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return PC_LINK_FAILED;
    }
    pc_link_state state = take(turn.text, self, owner);
    if (state != PC_LINK_TAKEN)
        return state;
    int cause = remove_if_same(path, dead) ? 0 : errno;
    unlink(turn.text);
    errno = cause;
    return cause ? PC_LINK_FAILED : PC_LINK_TAKEN;
}

// NOLINTNEXTLINE(misc-no-recursion): see remove_dead
static pc_link_state take(const char *path, const pc_owner *self, pc_owner *owner) {
    link_text own = format_owner(self);
    for (int attempt = 0; attempt < 2; attempt++) {
        link_text found;
        if (symlink(own.text, path) == 0)
            return PC_LINK_TAKEN;
        if (errno != EEXIST)
            return PC_LINK_FAILED;
        if (!read_link(path, &found)) /* NFS calls a removed file stale, as it does a lost mount */
            return errno == ENOENT   ? PC_LINK_BUSY
                   : errno == ESTALE ? PC_LINK_DOUBTFUL
                                     : PC_LINK_FAILED;
        if (strcmp(found.text, own.text) == 0) /* NFS has sent the request twice */
            return PC_LINK_TAKEN;
        *owner = parse_owner(found.text);
        owner_state known = find_owner_state(owner, self);
        if (known != IS_DEAD)
            return known == RUNS ? PC_LINK_BUSY : PC_LINK_DOUBTFUL;
        if (holds_same_flock(owner, self)) {
            /* A link that cannot be removed still keeps other hosts out, so the lock is ours. */
            if (!remove_if_same(path, &found))
                return PC_LINK_TAKEN;
            continue;
        }
        pc_link_state removal = remove_dead(path, &found, self, owner);
        if (removal != PC_LINK_TAKEN)
            return removal;
    }
    return PC_LINK_BUSY;
}

pc_link_state pc_owner_link_take(const char *path, pc_flock_kind flock, pc_owner *owner) {
    pc_owner self = describe_self(flock);
    *owner = (pc_owner){0};
    return take(path, &self, owner);
}
