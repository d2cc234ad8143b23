/* MPI calls whose number and sizes are known. Takes a scenario's name, and runs on three ranks. */
#include "burn.h"

#include <dlfcn.h>
#include <mpi.h>
#include <setjmp.h>

static int rank, size;
static double numbers[1000], more[1000];

KEPT static void reduce(void) {
    CHECK(MPI_Allreduce(MPI_IN_PLACE, numbers, 10, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD) == 0);
}

/* These two reach the same call with the same stack pointer. */
static volatile int lefts, rights;

KEPT static void from_left(void) {
    reduce();
    lefts++;
}

KEPT static void from_right(void) {
    reduce();
    rights++;
}

static void paths(void) {
    for (int i = 0; i < 100; i++)
        (i % 4 ? from_left : from_right)();
}

static void sizes(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype none = MPI_DATATYPE_NULL;
    MPI_Datatype triple;
    MPI_Request request;
    const int counts[] = {1, 2, 3};
    const int own[] = {rank + 1, rank + 1, rank + 1};
    const int places[] = {0, 10, 20};
    int next = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    int last = rank ? rank - 1 : MPI_PROC_NULL;
    MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
    MPI_Type_commit(&triple);
    MPI_Isend(numbers, 5, triple, next, 0, world, &request);
    MPI_Recv(more, 100, triple, last, 0, world, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Sendrecv(numbers, 7, MPI_INT, next, 0, more, 7, MPI_INT, last, 0, world, MPI_STATUS_IGNORE);
    MPI_Bcast(numbers, 9, MPI_CHAR, 1, world);
    if (rank == 1) {
        MPI_Gather(MPI_IN_PLACE, -1, none, more, 2, MPI_INT, 1, world);
        MPI_Scatterv(numbers, counts, places, MPI_INT, MPI_IN_PLACE, -1, none, 1, world);
    } else {
        MPI_Gather(numbers, 2, MPI_INT, NULL, -1, none, 1, world);
        MPI_Scatterv(NULL, NULL, NULL, none, more, counts[rank], MPI_INT, 1, world);
    }
    MPI_Allgatherv(MPI_IN_PLACE, 0, none, more, counts, places, MPI_DOUBLE, world);
    MPI_Alltoall(numbers, 4, MPI_INT, more, 4, MPI_INT, world);
    MPI_Alltoallv(numbers, counts, places, MPI_INT, more, own, places, MPI_INT, world);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(numbers, 1, none, 0, 0, world) != MPI_SUCCESS);
}

/* As mpi4py does, it uses MPI 4's form wherever the symbol is found. */
static void large(void) {
    int (*broadcast)(void *, MPI_Count, MPI_Datatype, int, MPI_Comm) =
        dlsym(RTLD_DEFAULT, "MPI_Bcast_c");
    numbers[4] = rank + 5;
    CHECK(broadcast(numbers, 5, MPI_DOUBLE, 0, MPI_COMM_WORLD) == 0 && numbers[4] == 5);
    if (MPI_VERSION < 4)
        CHECK(broadcast(numbers, (1LL << 32) + 1, MPI_DOUBLE, 0, MPI_COMM_WORLD) != 0);
}

KEPT static void probe(void) {
    int is_there;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &is_there, MPI_STATUS_IGNORE);
}

/* Each leaf has a call path of its own, and all have one stack pointer. */
KEPT static void descend(int levels) { // NOLINT(misc-no-recursion)
    if (levels == 0) {
        probe();
    } else {
        descend(levels - 1);
        lefts++;
        descend(levels - 1);
    }
}

KEPT static void with_array(int length) {
    volatile char *array = alloca((size_t)length);
    array[0] = 1;
    probe();
    rights += array[0];
}

static void many_paths(void) {
    for (int i = 0; i < 40000; i++)
        with_array(16 * i + 1);
    descend(15);
    MPI_Barrier(MPI_COMM_WORLD);
}

static jmp_buf recovery;

static void recover(MPI_Comm *world, int *code, ...) {
    longjmp(recovery, world && code);
}

static void jumps(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(recover, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    if (!setjmp(recovery))
        MPI_Send(numbers, 1, MPI_INT, size, 0, MPI_COMM_WORLD);
    paths();
}

KEPT static void common_work(void) {
    BURN(0.01);
}

KEPT static void extra_work(void) {
    BURN(0.05);
}

static void step(void) {
    common_work();
    if (rank == 1)
        extra_work();
    reduce();
}

static void uneven(void) {
    for (int i = 0; i < 10; i++)
        step();
}

static void endless(void) {
    for (;;)
        step();
}

static void aborts(void) {
    step();
    if (rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 9);
    else
        reduce();
}

int main(int argc, char **argv) {
    static const scenario all[] = {SCENARIO(paths),  SCENARIO(large),      SCENARIO(sizes),
                                   SCENARIO(jumps),  SCENARIO(uneven),     SCENARIO(endless),
                                   SCENARIO(aborts), SCENARIO(many_paths), {0}};
    CHECK(argc > 1);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    scenario_named(all, argv[1])->run();
    MPI_Finalize();
    return 0;
}
