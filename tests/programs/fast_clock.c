/* Preloaded, it makes the monotonic clock run so fast that a day passes in under nine seconds. */
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPEED = 10000, SECOND = 1000000000 };

static int64_t start;

static int64_t from_timespec(const struct timespec *time) {
    return (int64_t)time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec to_timespec(int64_t time) {
    return (struct timespec){time / SECOND, time % SECOND};
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time) {
    int failure = (int)syscall(SYS_clock_gettime, clock, time);
    if (failure || clock != CLOCK_MONOTONIC)
        return failure;
    start = start ? start : from_timespec(time);
    *time = to_timespec(start + (from_timespec(time) - start) * SPEED);
    return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_nanosleep(clockid_t clock, int flags, const struct timespec *until,
                    struct timespec *left) {
    struct timespec real = *until;
    if (clock == CLOCK_MONOTONIC && flags & TIMER_ABSTIME)
        real = to_timespec(start + (from_timespec(until) - start) / SPEED);
    return syscall(SYS_clock_nanosleep, clock, flags, &real, left) != 0;
}
