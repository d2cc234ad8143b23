/* An exclusive lock on a path, among all hosts that see it. The link .NAME.owner is what excludes.
 * A flock on .NAME.lock, where the file system has them, spares the polling and proves a death. */
#pragma once

#include "base/atomic_file.h"

#include <pthread.h>
#include <semaphore.h>

/* It must not be moved while held. */
typedef struct {
    bool held;
    int fd;
    pc_path path, link;
    bool has_heartbeat;
    pthread_t heartbeat; /* touches the link, so that other hosts know to go on waiting */
    sem_t stop;          /* ends the heartbeat */
} pc_lock;

/* Waits for the lock. Fails, naming the link, if its owner may be dead and cannot be proved so.
 * `path` is resolved. */
bool pc_lock_take(pc_lock *lock, const char *path, pc_error *err);
/* Does nothing to a zeroed or released lock. */
void pc_lock_release(pc_lock *lock);
