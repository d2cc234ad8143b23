/* A library for Python that works in one region on the calling thread, and in another on a thread
 * that Python knows nothing of. */
#include <profconcat.h>
#include <pthread.h>
#include <time.h>

void work_on_two_threads(void);

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void *work(void *region) {
    PROFCONCAT_REGION(region);
    double end = cpu_seconds() + 0.3;
    while (cpu_seconds() < end)
        continue;
    return NULL;
}

void work_on_two_threads(void) {
    static char calling[] = "calling";
    static char helping[] = "helping";
    pthread_t thread;
    work(calling);
    if (pthread_create(&thread, NULL, work, helping) == 0)
        pthread_join(thread, NULL);
}
