/* Calls a writer 10 or 20 times a second on a thread of its own, to look at the program's threads.
 *
 * One tick falls on the end of each interval of 0.1 s. If the writer wants it, another falls at a
 * varying point inside, so that it keeps in step with no loop of the program. All ranks tick at the
 * same instants.
 * Each copy of the writer has one ticker. */
#pragma once

#include "base/error.h"

/* Unix nanoseconds, which never jump: the monotonic clock, set to the wall clock at first use. */
int64_t pc_ticker_now(void);
/* The same for an earlier reading of the monotonic clock, such as pc_tsc_clock_read gives. */
int64_t pc_ticker_time_of(int64_t monotonic);

typedef struct {
    int64_t now;      /* for pc_thread_clock_advance */
    int64_t from, to; /* for pc_intervals_add: since the last tick, without this one's lateness */
    bool ends_interval;
} pc_tick;

/* Says whether it wants the tick inside the next interval. */
typedef bool pc_tick_handler(const pc_tick *tick);

/* `on_tick` runs with all signals blocked, and never twice at once. The ticker's thread has its own
 * descriptors, so that it never takes a number that the program expects: `on_tick` cannot warn.
 * Call this again in a forked child. If there is no thread, pc_ticker_lock_and_tick still ticks. */
bool pc_ticker_start(pc_tick_handler *on_tick, pc_error *err);
/* No tick of the thread's begins afterwards, and the thread ends soon. */
void pc_ticker_stop(void);

/* Ticks once on the calling thread, which has its signals blocked, and holds back further ticks
 * until the unlock. A snapshot reads what the ticks have gathered in between. */
void pc_ticker_lock_and_tick(void);
/* The same without the tick. */
void pc_ticker_lock(void);
void pc_ticker_unlock(void);

/* The CPU time that the ticker's thread has used. Safe in a signal handler. */
int64_t pc_ticker_cpu(void);
