/* Programs that sleep, wait for a core, grow and hang, at known places. Takes a scenario's name. */
#include "burn.h"

#include <mpi.h>
#include <poll.h>
#include <profconcat.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static int start_mpi(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    return rank;
}

static pthread_t start_thread(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

/* A signal would make each of these fail. */

KEPT static void nap(long milliseconds) {
    CHECK(nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL) == 0);
}

KEPT static void await_file(void) {
    CHECK(poll(NULL, 0, 400) == 0);
}

KEPT static void compute(double seconds) {
    BURN(seconds);
}

static void blocks(void) {
    if (start_mpi() == 1) {
        nap(600);
        compute(0.2);
        await_file();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}

static void *work_as(void *name) {
    pthread_setname_np(pthread_self(), name);
    compute(strcmp(name, "heavy") == 0 ? 0.3 : 0.15);
    return NULL;
}

static void share_a_core(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    pid_t child = fork();
    if (child == 0) {
        compute(0.2);
        return;
    }
    pthread_t heavy = start_thread(work_as, "heavy");
    pthread_t light = start_thread(work_as, "light");
    pthread_join(heavy, NULL);
    pthread_join(light, NULL);
    waitpid(child, NULL, 0);
}

static void *work_briefly(void *unused) {
    compute(0.001);
    return unused;
}

static void many_threads(void) {
    for (int i = 0; i < 200; i++)
        pthread_join(start_thread(work_briefly, NULL), NULL);
}

static void grows(void) {
    enum { SIZE = 64 << 20 };
    static char *volatile kept;
    compute(0.12); /* enough for a child to get a file */
    nap(400);
    kept = malloc(SIZE);
    CHECK(kept);
    memset(kept, 1, SIZE);
    nap(400);
}

static void with_regions(void) {
    profconcat_begin("load");
    nap(400);
    profconcat_end();
    profconcat_begin("solve");
    compute(0.3);
    profconcat_end();
}

KEPT static void lock_twice(void) {
    pthread_mutex_lock(&mutex);
    CHECK(pthread_mutex_lock(&mutex) != 0); /* line: lock */
}

KEPT static void spin(void) {
    for (volatile unsigned turn = 1; turn != 0;) /* line: spin */
        turn = turn + 2;                         /* line: spin */
}

static inline void receive(MPI_Comm communicator) {
    int number;
    MPI_Recv(&number, 1, MPI_INT, 0, 77, communicator, MPI_STATUS_IGNORE); /* line: receive */
}

/* The second communicator may get the handle of the first, and has the ranks in reverse. */
static void hangs(void) {
    int rank = start_mpi();
    MPI_Comm communicator;
    MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
    MPI_Iprobe(0, 77, communicator, &(int){0}, MPI_STATUS_IGNORE);
    MPI_Comm_free(&communicator);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &communicator);
    if (rank == 0)
        receive(communicator); /* line: hangs */
    else if (rank == 1)
        lock_twice();
    else
        spin();
    MPI_Finalize();
}

static void deadlocks(void) {
    compute(0.05);
    lock_twice();
}

int main(int argc, char **argv) {
    static const scenario all[] = {
        SCENARIO(blocks),       SCENARIO(share_a_core), SCENARIO(many_threads), SCENARIO(grows),
        SCENARIO(with_regions), SCENARIO(hangs),        SCENARIO(deadlocks),    {0}};
    CHECK(argc > 1);
    scenario_named(all, argv[1])->run();
    return 0;
}
