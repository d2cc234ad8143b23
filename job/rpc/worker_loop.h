/* Carries out rank 0's requests on every other process. */
#pragma once

#include "job/rpc/collective.h"

typedef void pc_rpc_handler(pc_topology *topology, pc_unpacker *request);

/* Carries out requests until rank 0 calls pc_stop_workers. `watch` takes PC_RPC_WATCH. */
void pc_worker_loop(pc_topology *topology, pc_rpc_handler *watch);
