/* An MPI job with one planted problem, for the tests of the verdict: planted PROBLEM. It counts its
 * work in CPU time, so the answer is the same on any machine. tests/programs/planted.py is its
 * twin.
 */
#include <mpi.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

int omp_get_thread_num(void); /* the linter has no omp.h */

enum { ROUNDS = 24, TURN = 6, LIGHT_MS = 12, HEAVY_MS = 70 };

static const char *problem;
static volatile unsigned long state;

static bool has(const char *name) {
    return strcmp(problem, name) == 0;
}

static long used_microseconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

__attribute__((noinline)) static void relax(long milliseconds) {
    long until = used_microseconds() + 1000 * milliseconds;
    unsigned long mixed = 1;
    while (used_microseconds() < until)
        for (int i = 0; i < 100000; i++)
            mixed = mixed * 6364136223846793005UL + (mixed >> 33);
    state = mixed;
}

__attribute__((noinline)) static void fetch_tile(void) {
    poll(NULL, 0, HEAVY_MS);
    state++;
}

/* All ranks but the last share the first core that is allowed, and the last has the second. */
static void bind_badly(bool is_last) {
    cpu_set_t allowed;
    cpu_set_t chosen;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&chosen);
    for (int core = 0, seen = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed) && seen++ == is_last)
            CPU_SET(core, &chosen);
    sched_setaffinity(0, sizeof chosen, &chosen);
}

static bool is_heavy(int round, int rank, int size) {
    return (has("work") && rank == 1) || (has("moving") && round / TURN % size == rank) ||
           (has("phase") && rank == 1 && round / TURN == 2);
}

int main(int argc, char **argv) {
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    problem = argv[1];
    if (has("starved"))
        bind_badly(rank == size - 1);
    for (int round = 0; round < ROUNDS; round++) {
        if (has("threads")) {
#pragma omp parallel num_threads(3)
            relax(omp_get_thread_num() == 1 ? 2 * LIGHT_MS : 2);
        } else {
            relax(is_heavy(round, rank, size) ? HEAVY_MS : LIGHT_MS);
        }
        if (has("phase") || has("starved") || has("balanced"))
            relax(2 * LIGHT_MS);
        if (has("blocked") && rank == 1)
            fetch_tile();
        MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
