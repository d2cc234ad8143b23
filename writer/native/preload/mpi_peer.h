/* Notes whom an MPI call waits for, as a rank of MPI_COMM_WORLD, and with which tag. */
#pragma once

#include "writer/native/counters.h"
#include "writer/native/preload/mpi_payload.h"

/* Before the call. Sets the thread's `peer` and `tag`, each to -1 if it is a wildcard or unknown.
 */
void pc_mpi_peer_note(pc_thread_counters *thread, pc_envelope envelope, const pc_word *words,
                      pc_language language);
/* Before a communicator is freed, since the next may get its handle. */
void pc_mpi_peer_forget_communicators(void);
