/* Reads clocks and sleeps, for deadlines and durations. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static inline int64_t pc_nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Seconds since some fixed instant. */
static inline double pc_clock_now(void) {
    return (double)pc_nanoseconds(CLOCK_MONOTONIC) / 1e9;
}

/* Seconds since 1970. */
static inline double pc_clock_wall(void) {
    return (double)pc_nanoseconds(CLOCK_REALTIME) / 1e9;
}

static inline struct timespec pc_clock_timespec(double seconds) {
    time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

static inline void pc_clock_sleep(double seconds) {
    struct timespec pause = pc_clock_timespec(seconds);
    nanosleep(&pause, NULL);
}

/* `seconds` from now on the wall clock, which is the one that every C library can wait on. */
static inline struct timespec pc_clock_after(double seconds) {
    return pc_clock_timespec(pc_clock_wall() + seconds);
}

/* Waits on a condition variable. False once the finite `deadline` has passed. */
static inline bool pc_clock_wait(pthread_cond_t *changed, pthread_mutex_t *mutex, double deadline) {
    struct timespec until = pc_clock_after(deadline - pc_clock_now());
    pthread_cond_timedwait(changed, mutex, &until);
    return pc_clock_now() < deadline; /* the wall clock may have jumped */
}

/* Whether a write right now could leave this time of a file as it is. */
static inline bool pc_clock_is_fresh(struct timespec time) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = (double)(now.tv_sec - time.tv_sec) + (double)(now.tv_nsec - time.tv_nsec) * 1e-9;
    double tick = time.tv_nsec ? 0.02 : 1.02; /* Lustre keeps whole seconds */
    return age > -tick && age < tick;
}
