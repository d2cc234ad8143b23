/* The workloads of tests/bench/bench_sampler.py. Takes a scenario's name. */
#include "burn.h"

#include <mpi.h>
#include <profconcat.h>

static volatile unsigned long result;

/* Each step waits for the last, so that the time is steady. The bits of `path` choose the calls. */
KEPT static void descend(int levels, unsigned path) { // NOLINT(misc-no-recursion)
    if (levels == 0) {
        unsigned long state = result;
        for (int i = 0; i < 100000; i++)
            state = state * 6364136223846793005U + 1;
        result = state;
    } else if (path & 1) {
        descend(levels - 1, path >> 1);
        result += 1;
    } else {
        descend(levels - 1, path >> 1);
        result *= 3;
    }
}

/* A fixed amount of work beneath 25 frames, which differ from one sample to the next: the sampler
 * can reuse nothing of its last walk. */
static void deep(void) {
    for (unsigned turn = 0; turn < 30000; turn++)
        descend(25, turn % 256);
}

static void nothing(void) {
}

/* Prints the nanoseconds that the statement takes in the best of some rounds. */
#define MEASURE(statement)                                                                         \
    do {                                                                                           \
        enum { ROUNDS = 40, CALLS = 50000 };                                                       \
        double least = 1e9;                                                                        \
        for (int round = 0; round < ROUNDS; round++) {                                             \
            double start = cpu_seconds();                                                          \
            for (int call = 0; call < CALLS; call++) {                                             \
                statement;                                                                         \
            }                                                                                      \
            double each = (cpu_seconds() - start) * 1e9 / CALLS;                                   \
            least = each < least ? each : least;                                                   \
        }                                                                                          \
        printf("%f\n", least);                                                                     \
    } while (0)

static void regions(void) {
    MEASURE(PROFCONCAT_REGION("assemble_matrix"));
    MEASURE(profconcat_count("flops", 2));
    MEASURE(seconds_on(CLOCK_MONOTONIC); seconds_on(CLOCK_MONOTONIC));
}

static void calls(void) {
    double number = 1;
    MPI_Init(NULL, NULL);
    MEASURE(MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD));
    MEASURE(PMPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD));
    MPI_Finalize();
}

int main(int argc, char **argv) {
    static const scenario all[] = {
        SCENARIO(deep), SCENARIO(nothing), SCENARIO(regions), SCENARIO(calls), {0}};
    CHECK(argc > 1);
    scenario_named(all, argv[1])->run();
    return 0;
}
