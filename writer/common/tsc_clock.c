#include "writer/common/tsc_clock.h"

#include <math.h>

enum {
    VALID_TICKS = 1 << 21,
    LONGEST_READING = 1 << 10, /* in ticks; one that took longer was interrupted */
};
static const double rate_tolerance = 1e-3;

int64_t pc_tsc_clock_set(pc_tsc_clock *clock) {
    uint64_t before = pc_tsc_clock_ticks();
    int64_t now = pc_tsc_clock_exact();
    uint64_t since = before - clock->ticks;
    if (since < VALID_TICKS || pc_tsc_clock_ticks() - before > LONGEST_READING)
        return now;
    double rate = fmin(ldexp((double)(now - clock->time), 32) / (double)since, 0x1p40);
    clock->valid_ticks = fabs(rate - (double)clock->rate) < rate * rate_tolerance ? VALID_TICKS : 0;
    clock->rate = (uint64_t)rate;
    clock->ticks = before;
    clock->time = now;
    return now;
}
