/* Reduces a value pairwise up a topology's tree. An error travels like any other value, so that
 * only the root reports it and nobody hangs. */
#pragma once

#include "mpi/topology.h"
#include "proto/io/msgpack.h"

/* A value that can be packed, and that can take in a packed one. Order must not matter. */
typedef struct {
    void *value;
    void (*pack)(const void *value, pc_buffer *out);
    bool (*absorb)(void *value, pc_unpacker *in, pc_error *err);
    /* For a value that is too large for one message, or NULL. The first part follows what `pack`
     * adds, and each later one has a message of its own. One child's parts come before any other's.
     */
    bool (*pack_part)(void *value, pc_buffer *out, bool *is_last, pc_error *err);
    bool (*absorb_part)(void *value, pc_unpacker *in, bool is_last, pc_error *err);
} pc_reducible;

/* All processes call this. Each absorbs its children's values as they arrive, then sends the result
 * to its parent. `err` comes in as this process's own outcome, PC_OK or a failure, and goes out as
 * that of its subtree. */
bool pc_topology_reduce(pc_topology *topology, const pc_reducible *what, double deadline,
                        pc_error *err);
