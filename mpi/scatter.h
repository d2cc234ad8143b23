/* Sends each of a process's children its own message, as one level of the way down the tree. */
#pragma once

#include "mpi/topology.h"

typedef void pc_child_packer(const void *state, const pc_child *child, pc_buffer *out);

/* Sends each child what `pack` makes for it. Those that miss the deadline are noted as silent and
 * are children no longer. If memory runs out, nothing is sent. */
bool pc_topology_scatter(pc_topology *topology, pc_child_packer *pack, const void *state,
                         double deadline, pc_error *err);
