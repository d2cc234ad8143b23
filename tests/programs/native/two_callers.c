/* Two callers reach one MPI call at the same depth of the stack, in C and by Fortran's binding. */
#include <mpi.h>

enum { CALLS = 100 };

void mpi_barrier_(const MPI_Fint *comm, MPI_Fint *status);

static volatile int returns; /* keeps each call from becoming a jump */

__attribute__((noinline)) static void exchange(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    returns++;
}

__attribute__((noinline)) static void first(void) {
    exchange();
    returns += 1;
}

__attribute__((noinline)) static void second(void) {
    exchange();
    returns += 2;
}

__attribute__((noinline)) static void in_fortran(void) {
    MPI_Fint comm = MPI_Comm_c2f(MPI_COMM_WORLD);
    MPI_Fint status;
    mpi_barrier_(&comm, &status);
    returns += status;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int i = 0; i < CALLS; i++) {
        first();
        second();
        in_fortran();
    }
    return MPI_Finalize();
}
