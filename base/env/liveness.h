/* Tells whether the process that wrote a dump still runs. A writer holds a lock on its current
 * dump, which other hosts of a shared file system see. On its own host, the process table serves
 * where locks are refused. */
#pragma once

#include "base/env/origin.h"

/* True only on evidence: a killed job's dumps must not pass for those of a running one. `path` is
 * the dump that has this origin. */
bool pc_writer_is_running(const char *path, const pc_origin *origin);

/* A lock that takes no file descriptor. Forks do not inherit it, and it ends at an exec. */
typedef struct {
    void *mapping; /* NULL if nothing is held */
} pc_live_lock;

/* Holds nothing if the file system refuses. */
pc_live_lock pc_live_lock_take(const char *path);
/* Takes the lock `key` of this host. False only if another holds it. */
bool pc_live_lock_try(uint64_t key, pc_live_lock *lock);
/* Only for the process that took it. */
void pc_live_lock_release(pc_live_lock *lock);

/* What a child adds to its process id if an earlier child of its rank had the same. */
enum { PC_PID_REUSE_STEP = 10000000 };
