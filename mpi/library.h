/* The calls that start and end the MPI library, which a build may lack. */
#pragma once

#include "base/buffer.h"

/* If false, there is only ever one process, and only pc_mpi_library_name may be called. */
extern const bool pc_mpi_is_built_in;

typedef struct {
    int rank, size;
    bool allows_threads; /* beside the one that calls MPI */
} pc_mpi_world;

/* Adds the library's name and version. It need not have been started. */
void pc_mpi_library_name(pc_buffer *out);
/* From here on, an error in MPI ends every process. */
pc_mpi_world pc_mpi_library_start(void);
void pc_mpi_library_finish(void);
/* Ends every process with status 1. */
void pc_mpi_library_abort(void);
