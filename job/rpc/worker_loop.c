#include "job/rpc/worker_loop.h"

#include "base/watchdog.h"
#include "job/attach/attach.h"
#include "job/input/discover.h"
#include "job/input/remote_probe.h"
#include "job/input/shared_dirs.h"
#include "job/output/remove_inputs.h"
#include "job/output/split_by_rank.h"
#include "job/read/parallel_read.h"
#include "job/rpc/collective.h"

/* One wait for a request and the step after it each get a timeout, and the tree some slack. */
static const double root_allowance = 5;

static pc_rpc_handler *const handlers[PC_RPC_KINDS] = {
    [PC_RPC_SHARED_DIRS] = pc_shared_dirs_follow, [PC_RPC_DISCOVER] = pc_discover_follow,
    [PC_RPC_PROBE] = pc_remote_probe_follow,      [PC_RPC_WRITE_RANKS] = pc_split_by_rank_follow,
    [PC_RPC_REMOVE] = pc_remove_inputs_follow,    [PC_RPC_ATTACH] = pc_attach_follow,
};

void pc_worker_loop(pc_topology *topology, pc_rpc_handler *watch) {
    pc_buffer message = {0};
    pc_profile profile = {0}; /* what was last read, for as long as its blocks may be fetched */
    pc_remote_blocks remote;
    pc_remote_blocks_init(&remote, topology, &profile);
    /* Rank 0 names any other that stays silent; one of its children does so for it. */
    double time_limit =
        topology->position == 1 && topology->timeout ? 2 * topology->timeout + root_allowance : 0;
    for (pc_rpc_kind kind = PC_RPC_KINDS; kind != PC_RPC_END;) {
        pc_watchdog watchdog;
        pc_watchdog_start(&watchdog, time_limit, "timed out after %g s: MPI rank 0 stayed silent",
                          topology->timeout);
        pc_unpacker in;
        kind = pc_collective_await(topology, &message, &in);
        if (kind != PC_RPC_FETCH)
            pc_profile_free(&profile);
        if (kind == PC_RPC_READ)
            pc_parallel_read_follow(&remote, &in);
        else if (kind == PC_RPC_FETCH)
            pc_fetch_blocks_follow(&remote, &in);
        else if (handlers[kind])
            handlers[kind](topology, &in);
        pc_watchdog_stop(&watchdog);
        if (kind == PC_RPC_WATCH) /* it has no time limit */
            watch(topology, &in);
    }
    pc_buffer_free(&message);
    pc_stop_workers(topology);
}
