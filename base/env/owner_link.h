/* A symbolic link that names the process which made it. Making one is exclusive among hosts even
 * where locks are refused or hold only on one host, and it works on a full disk. */
#pragma once

#include "base/env/launcher.h"

#include <stdint.h>

/* The processes that a flock excludes. Flocks of different kinds may miss each other: an NFS
 * client's does not conflict with one that is taken on the server's own disk. */
typedef enum {
    PC_FLOCK_NONE, /* there is none, or it may not reach other hosts */
    PC_FLOCK_DISK,
    PC_FLOCK_NFS,
    PC_FLOCK_CLUSTER, /* Lustre or Ceph */
} pc_flock_kind;

typedef struct {
    long pid;             /* 0 if the link cannot be understood */
    uint64_t start_ticks; /* of the process; 0 if unknown */
    uint64_t pid_space;   /* stands for the boot and the namespace of `pid`; 0 if unknown */
    pc_flock_kind flock;  /* which it holds for as long as the link */
    char host[PC_HOST_NAME_SIZE];
} pc_owner;

typedef enum {
    PC_LINK_TAKEN,    /* unlink it to let go */
    PC_LINK_BUSY,     /* its owner runs, or it has just changed hands */
    PC_LINK_DOUBTFUL, /* nothing here tells whether its owner runs */
    PC_LINK_FAILED,   /* errno says why */
} pc_link_state;

/* Makes the link at `path` without waiting. It replaces a link only if the owner is provably dead,
 * and otherwise fills in `owner`. `flock` is the one that the caller holds. */
pc_link_state pc_owner_link_take(const char *path, pc_flock_kind flock, pc_owner *owner);
