/* Keeps the threads that have the GIL apart from one that takes a snapshot without it.
 *
 * The layout (what is allocated where) changes seldom, and has a mutex, whose holder blocks all
 * signals. The counts change at every call, and have a spin lock, which costs half as much. Who
 * takes both takes the layout first. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_flag pc_counts_lock;

void pc_lock_layout(void);
void pc_unlock_layout(void);
void pc_await_counts(void);
/* Gives up after a few milliseconds, since the holder may be standing still in a signal handler. */
bool pc_try_counts(void);

static inline void pc_lock_counts(void) {
    if (atomic_flag_test_and_set_explicit(&pc_counts_lock, memory_order_acquire))
        pc_await_counts();
}

static inline void pc_unlock_counts(void) {
    atomic_flag_clear_explicit(&pc_counts_lock, memory_order_release);
}

/* Calls `read_totals` while nothing changes, and gives its result. With `is_urgent`, the holder of
 * the counts may be standing still in a signal handler; they are then read as they are, at worst
 * one call off. */
bool pc_snapshot_lock_read(bool is_urgent, bool (*read_totals)(void *context), void *context);

/* From now on a fork waits for the layout, so that the child finds it whole and both locks free. */
void pc_snapshot_lock_across_forks(void);
