#include "writer/common/stopwatch.h"

#include <math.h>

enum {
    REACH = 1 << 21,
    LONGEST_READING = 1 << 10, /* in ticks; one that took longer was interrupted */
};
static const double pace_tolerance = 1e-3;

int64_t pc_stopwatch_set(pc_stopwatch *watch) {
    uint64_t before = pc_stopwatch_ticks();
    int64_t now = pc_stopwatch_exact();
    uint64_t since = before - watch->ticks;
    if (since < REACH || pc_stopwatch_ticks() - before > LONGEST_READING)
        return now;
    double pace = fmin(ldexp((double)(now - watch->time), 32) / (double)since, 0x1p40);
    watch->reach = fabs(pace - (double)watch->pace) < pace * pace_tolerance ? REACH : 0;
    watch->pace = (uint64_t)pace;
    watch->ticks = before;
    watch->time = now;
    return now;
}
