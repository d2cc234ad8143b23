/* An MPI job in which rank 1 goes wrong as its argument says. Each rank makes the file ready.RANK,
 * with its process id, just before that. The file "go" lets a job that still runs end. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile long turns;

__attribute__((noinline)) static void receive(void) {
    int value;
    MPI_Recv(&value, 1, MPI_INT, 0, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    turns++;
}

__attribute__((noinline)) static void lock_twice(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex); /* the second */
    turns++;
}

__attribute__((noinline)) static void spin(void) {
    do {
        for (int i = 0; i < 10000000; i++)
            turns++;
    } while (access("go", F_OK) != 0);
}

__attribute__((noinline)) static int agree(int vote) {
    MPI_Allreduce(MPI_IN_PLACE, &vote, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return vote;
}

static void announce(int rank) {
    char name[32];
    snprintf(name, sizeof name, "ready.%d", rank);
    FILE *file = fopen(name, "w");
    fprintf(file, "%d\n", (int)getpid());
    fclose(file);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    agree(0);
    announce(rank);
    for (long step = 1; strcmp(argv[1], "progress") == 0;)
        if (agree(step++ % 1024 == 0 && access("go", F_OK) == 0))
            break;
    const char *fault = rank == 1 ? argv[1] : "";
    if (strcmp(fault, "receive") == 0)
        receive();
    if (strcmp(fault, "mutex") == 0)
        lock_twice();
    if (strcmp(fault, "loop") == 0 || strcmp(fault, "stop") == 0)
        spin();
    if (strcmp(fault, "skip") != 0)
        agree(0);
    MPI_Finalize();
    return 0;
}
