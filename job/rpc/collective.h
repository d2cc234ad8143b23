/* Runs one step of a merge on all processes. Rank 0 sends a request down the topology's tree, every
 * process does its share, and the results are reduced on the way back. Only rank 0 knows what comes
 * next, so it can stop at any error; the others wait for requests in pc_worker_loop. */
#pragma once

#include "job/read/progress.h"
#include "mpi/reduce.h"
#include "mpi/scatter.h"

typedef enum {
    PC_RPC_END,
    PC_RPC_SHARED_DIRS,
    PC_RPC_DISCOVER,
    PC_RPC_PROBE,
    PC_RPC_READ,
    PC_RPC_FETCH,
    PC_RPC_WRITE_RANKS,
    PC_RPC_REMOVE,
    PC_RPC_WATCH,
    PC_RPC_ATTACH,
    PC_RPC_KINDS
} pc_rpc_kind;

typedef struct {
    pc_rpc_kind kind;
    void *state;
    /* Packs what the processes of one subtree need to know. */
    pc_child_packer *pack_request;
    /* This process's share, or NULL. It may run on another thread, and calls no MPI. */
    bool (*work)(void *state, pc_error *err);
    void (*pack_result)(const void *state, pc_buffer *out);
    bool (*absorb_result)(void *state, pc_unpacker *in, pc_error *err);
    pc_progress *progress; /* or NULL */
    /* For a result that travels in parts, as in pc_reducible; or NULL. */
    bool (*pack_part)(void *state, pc_buffer *out, bool *is_last, pc_error *err);
    bool (*absorb_part)(void *state, pc_unpacker *in, bool is_last, pc_error *err);
} pc_collective;

/* Rank 0 starts the step with this. If a process misses the deadline it ends the whole job. */
bool pc_collective_run(pc_topology *topology, const pc_collective *step, pc_error *err);
/* The others take part with this, once they have unpacked `request` into the step's state. */
void pc_collective_follow(pc_topology *topology, const pc_collective *step,
                          const pc_unpacker *request);

/* Waits for the parent's next request, and leaves `in` after its kind. */
pc_rpc_kind pc_collective_await(pc_topology *topology, pc_buffer *message, pc_unpacker *in);
/* Sends the children the request to leave pc_worker_loop, which they pass on. */
void pc_stop_workers(pc_topology *topology);
