/* Work of a known CPU time, and the choice of a scenario by name. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEPT __attribute__((noinline))
#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(99)))

static inline double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double cpu_seconds(void) {
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

/* A macro, so that the time is the caller's own. */
#define BURN(seconds)                                                                              \
    for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;)                             \
        for (volatile int spin = 0; spin < 200000; spin = spin + 1)

typedef struct {
    const char *name;
    void (*run)(void);
} scenario;

#define SCENARIO(name)                                                                             \
    { #name, name }

/* The list ends in zeros. */
static inline const scenario *scenario_named(const scenario *list, const char *name) {
    while (list->name && strcmp(list->name, name) != 0)
        list++;
    CHECK(list->name);
    return list;
}
