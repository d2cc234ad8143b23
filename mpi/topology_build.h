/* Forms a topology. The processes tell rank 0 where they are, up a flat topology's tree; it groups
 * them into nodes, and each learns its position from its new parent.
 *
 * MPI's collective calls would give every process a table of all others, and would wait for an
 * absent one without naming it. */
#pragma once

#include "mpi/topology.h"

/* Processes are on one machine if the first two are equal, and form a node if all three are. */
typedef struct {
    const char *host;
    uint64_t kernel; /* tells apart machines of one name */
    uint64_t view;   /* of the files: the working directory and the mounts */
} pc_node_id;

/* All processes of MPI_COMM_WORLD call this. If it fails, the caller reports that and aborts the
 * job. `timeout` is in seconds, or 0. */
bool pc_topology_form(pc_topology *topology, int rank, int size, const pc_node_id *own,
                      double timeout, pc_error *err);
