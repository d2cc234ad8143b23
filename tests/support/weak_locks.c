/* A preloaded library that makes a process see Lustre's locks from some host. Every flock fails
 * with the errno FLOCK_ERRNO; with 0 it succeeds, as another host's does under localflock. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

int flock(int fd, int operation) {
    (void)fd;
    (void)operation;
    const char *cause = getenv("FLOCK_ERRNO");
    errno = cause ? (int)strtol(cause, NULL, 10) : ENOSYS;
    return errno ? -1 : 0;
}

int gethostname(char *name, size_t size) {
    const char *host = getenv("FLOCK_HOST");
    snprintf(name, size, "%s", host ? host : "localhost");
    return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
