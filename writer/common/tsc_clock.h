/* The monotonic clock, in nanoseconds. Reading it is most of what timing a call costs. */
#pragma once

#include "base/clock.h"

static inline int64_t pc_tsc_clock_exact(void) {
    return pc_nanoseconds(CLOCK_MONOTONIC);
}

/* The last exact reading, from which the processor's counter carries on for about a millisecond. So
 * a counter that jumps or changes its pace cannot put the time off by more than that. It starts
 * zeroed, and one thread reads it at a time. */
typedef struct {
    uint64_t ticks;
    int64_t time;
    uint64_t pace;  /* nanoseconds in 2^32 ticks */
    uint64_t reach; /* for how many ticks that holds; 0 while the pace is in doubt */
    int64_t latest; /* the last time given */
} pc_tsc_clock;

/* 0 where there is no counter that is faster than the clock. */
static inline uint64_t pc_tsc_clock_ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Reads the clock, and moves the mark if that is due. */
int64_t pc_tsc_clock_set(pc_tsc_clock *watch);

/* Within some tens of nanoseconds of the exact time, and never going back. */
static inline int64_t pc_tsc_clock_read(pc_tsc_clock *watch) {
    uint64_t since = pc_tsc_clock_ticks() - watch->ticks;
    int64_t now = since < watch->reach ? watch->time + (int64_t)(since * watch->pace >> 32)
                                       : pc_tsc_clock_set(watch);
    return watch->latest = now > watch->latest ? now : watch->latest;
}
