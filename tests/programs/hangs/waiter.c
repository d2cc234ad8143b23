/* One thread waits in epoll_wait, one keeps entering it, and the main one computes until the file
 * "go" is there. It fails if a wait is interrupted. With an argument it may not be traced. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile long turns;

static void *wait_for(void *milliseconds) {
    int queue = epoll_create1(0);
    struct epoll_event event;
    while (epoll_wait(queue, &event, 1, *(int *)milliseconds) == 0)
        for (int i = 0; i < 20000; i++)
            turns++;
    perror("epoll_wait");
    exit(1);
}

int main(int argc, char **argv) {
    (void)argv;
    static int timeouts[] = {-1, 1};
    prctl(PR_SET_DUMPABLE, argc == 1);
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, wait_for, &timeouts[i]);
    fclose(fopen("ready", "w"));
    while (access("go", F_OK) != 0)
        for (int i = 0; i < 1000000; i++)
            turns++;
    return 0;
}
