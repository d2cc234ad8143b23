/* Starts and ends MPI, around the traps that launchers set. */
#pragma once

#include "mpi/topology.h"

typedef struct {
    pc_topology topology; /* first, for pc_mpi_session_exit */
    bool uses_mpi;
    bool speaks; /* whether this process is the one to print a failure to start */
} pc_mpi_session;

typedef enum {
    PC_MPI_NEVER,     /* each process works alone */
    PC_MPI_REQUIRED,  /* it is a failure if the launcher's processes cannot reach each other */
    PC_MPI_PREFERRED, /* the first then works alone, and only the others fail */
} pc_mpi_use;

/* Joins the launcher's other processes, if there are any. `timeout` is in seconds: 0 for none,
 * negative for the default. End the session even if this fails. */
bool pc_mpi_session_begin(pc_mpi_session *session, pc_mpi_use use, double timeout, pc_error *err);
void pc_mpi_session_end(pc_mpi_session *session);
/* Ends the session that `topology` is part of, and then this process without waiting for its other
 * threads, which an exit handler may do. */
_Noreturn void pc_mpi_session_exit(pc_topology *topology, int status);
/* Ends every process with status 1. For when some cannot be reached. */
_Noreturn void pc_mpi_session_abort(const pc_topology *topology);
/* The same, after logging `err`. */
_Noreturn void pc_mpi_session_fail(const pc_topology *topology, const pc_error *err);
