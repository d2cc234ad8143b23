#include "mpi/library.h"

#include <mpi.h>

const bool pc_mpi_is_built_in = true;

void pc_mpi_library_name(pc_buffer *out) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int len = 0;
    MPI_Get_library_version(version, &len);
    for (const char *c = version; *c && *c != ',' && *c != '\n'; c++)
        pc_buffer_add_byte(out, *c == '\t' ? ' ' : (uint8_t)*c);
}

pc_mpi_world pc_mpi_library_start(void) {
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    /* No call's result is checked, and since MPI-4 a launcher may choose another handler. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    pc_mpi_world world = {.allows_threads = provided >= MPI_THREAD_FUNNELED};
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    return world;
}

void pc_mpi_library_finish(void) {
    MPI_Finalize();
}

void pc_mpi_library_abort(void) {
    MPI_Abort(MPI_COMM_WORLD, 1);
}
