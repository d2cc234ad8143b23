/* Lets a day pass in as many steps as its argument says, by moving the writer's clock. Each step
 * makes MPI calls by 256 paths, starts a thread and dumps. It then prints the hour, the resident
 * bytes and the dump's size. Link it with -rdynamic, and run it with --every 0. */
#include "burn.h"

#include <mpi.h>
#include <profconcat.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long skipped_seconds;
static volatile int depth;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC)
        time->tv_sec += skipped_seconds;
    return result;
}

static void descend(int levels, unsigned path);

KEPT static void left(int levels, unsigned path) { // NOLINT(misc-no-recursion)
    descend(levels, path);
    depth += 1;
}

KEPT static void right(int levels, unsigned path) { // NOLINT(misc-no-recursion)
    descend(levels, path);
    depth -= 1;
}

static void descend(int levels, unsigned path) { // NOLINT(misc-no-recursion)
    if (levels == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    else
        (path & 1 ? left : right)(levels - 1, path >> 1);
}

static void *call_by_all_paths(void *unused) {
    for (unsigned path = 0; path < 256; path++)
        descend(8, path);
    return unused;
}

static long resident_bytes(void) {
    char text[128];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(text, sizeof text, file));
    fclose(file);
    return strtol(strchr(text, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    long steps = strtol(argv[1], NULL, 10);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0});
    for (long step = 1; step <= steps; step++) {
        pthread_t thread;
        struct stat dump;
        call_by_all_paths(NULL);
        CHECK(pthread_create(&thread, NULL, call_by_all_paths, NULL) == 0);
        pthread_join(thread, NULL);
        skipped_seconds = step * 86400 / steps;
        CHECK(profconcat_dump() == 0 && stat("prof.0", &dump) == 0);
        printf("%f %ld %ld\n", 24.0 * (double)step / (double)steps, resident_bytes(),
               (long)dump.st_size);
    }
    MPI_Finalize();
    return 0;
}
