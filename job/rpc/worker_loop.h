/* The life of every process but rank 0. */
#pragma once

#include "mpi/topology.h"
#include "proto/io/msgpack.h"

typedef void pc_rpc_handler(pc_topology *topology, pc_unpacker *order);

/* Carries out orders until rank 0 calls pc_stop_workers. `watch` takes PC_RPC_WATCH. */
void pc_worker_loop(pc_topology *topology, pc_rpc_handler *watch);
void pc_stop_workers(pc_topology *topology);
