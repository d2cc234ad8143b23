#include "base/fatal_exit.h"

#include "base/clock.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static void (*_Atomic cleanup)(void);

void pc_fatal_exit_set_cleanup(void (*function)(void)) {
    cleanup = function;
}

/* MPICH's launcher exits when it hears of an abort, and drops what it has yet to forward. */
static void await_log_reader(void) {
    static const double longest_wait = 3;
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
        return;
    double deadline = pc_clock_now() + longest_wait;
    int unread = 0;
    while (ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread && pc_clock_now() < deadline)
        pc_clock_sleep(0.002);
}

void pc_fatal_exit_prepare(void) {
    void (*function)(void) = cleanup;
    if (function)
        function();
    await_log_reader();
}
