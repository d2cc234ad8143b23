/* Reads the monotonic clock quickly, in nanoseconds. That is most of what timing a call costs. */
#pragma once

#include "base/clock.h"

static inline int64_t pc_tsc_clock_exact(void) {
    return pc_nanoseconds(CLOCK_MONOTONIC);
}

/* The last exact reading, from which the processor's counter carries on for about a millisecond. So
 * a counter that jumps or changes its rate cannot put the time off by more than that. It starts
 * zeroed, and one thread reads it at a time. */
typedef struct {
    uint64_t ticks;
    int64_t time;
    uint64_t rate;        /* nanoseconds in 2^32 ticks */
    uint64_t valid_ticks; /* for how many ticks that holds; 0 while the rate is in doubt */
    int64_t latest;       /* the last time given */
} pc_tsc_clock;

/* 0 where there is no counter that is faster than the clock. */
static inline uint64_t pc_tsc_clock_ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Reads the clock, and calibrates the counter if that is due. */
int64_t pc_tsc_clock_set(pc_tsc_clock *clock);

/* Within some tens of nanoseconds of the exact time, and never going back. */
static inline int64_t pc_tsc_clock_read(pc_tsc_clock *clock) {
    uint64_t since = pc_tsc_clock_ticks() - clock->ticks;
    int64_t now = since < clock->valid_ticks ? clock->time + (int64_t)(since * clock->rate >> 32)
                                             : pc_tsc_clock_set(clock);
    return clock->latest = now > clock->latest ? now : clock->latest;
}
