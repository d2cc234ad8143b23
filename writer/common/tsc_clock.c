#include "writer/common/tsc_clock.h"

#include <math.h>

enum {
    REACH = 1 << 21,
    LONGEST_READING = 1 << 10, /* in ticks; one that took longer was interrupted */
};
static const double pace_tolerance = 1e-3;

int64_t pc_tsc_clock_set(pc_tsc_clock *watch) {
    uint64_t before = pc_tsc_clock_ticks();
    int64_t now = pc_tsc_clock_exact();
    uint64_t since = before - watch->ticks;
    if (since < REACH || pc_tsc_clock_ticks() - before > LONGEST_READING)
        return now;
    double pace = fmin(ldexp((double)(now - watch->time), 32) / (double)since, 0x1p40);
    watch->reach = fabs(pace - (double)watch->pace) < pace * pace_tolerance ? REACH : 0;
    watch->pace = (uint64_t)pace;
    watch->ticks = before;
    watch->time = now;
    return now;
}
