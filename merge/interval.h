/* Divides time into intervals that are the same on every rank.
 *
 * Interval i of a level covers [i, i + 1) times that level's width, in Unix nanoseconds. Each level
 * is twice as wide as the one before, so going up a level only adds neighbours. */
#pragma once

#include <stdint.h>

enum {
    PC_INTERVAL_LEVEL_TENTH = 8, /* 0.1 s */
    PC_INTERVAL_LEVEL_MAX = 40,
    PC_INTERVALS_MAX = 256, /* of one rank */
};

/* In the year 2116. Later times count as this one, which keeps the arithmetic in range. */
#define PC_LATEST_TIME ((int64_t)1 << 62)
/* In place of an interval's number: no time in particular. */
#define PC_WHOLE_RUN INT64_MIN

static inline int64_t pc_interval_width(unsigned level) {
    return (int64_t)390625 << level;
}

/* `time` is not negative. */
static inline int64_t pc_interval_at(int64_t time, unsigned level) {
    return time / pc_interval_width(level);
}

/* The intervals in which a rank has values. A zeroed one has none. */
typedef struct {
    int64_t first;
    uint32_t count, level;
} pc_time_axis;
