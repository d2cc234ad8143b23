#include "writer/python/trace/snapshot_lock.h"

#include "base/clock.h"

#include <math.h>
#include <signal.h>

enum { SPINS = 200 };
static const double pause_seconds = 20e-6;
static const double urgent_seconds = 0.005;

atomic_flag pc_counts_lock = ATOMIC_FLAG_INIT;
static pthread_mutex_t layout = PTHREAD_MUTEX_INITIALIZER;
static sigset_t holders_mask;

void pc_lock_layout(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_mutex_lock(&layout);
    holders_mask = before;
}

void pc_unlock_layout(void) {
    sigset_t before = holders_mask;
    pthread_mutex_unlock(&layout);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool try_counts(double seconds) {
    double deadline = pc_clock_now() + seconds;
    for (unsigned tries = 0;
         atomic_flag_test_and_set_explicit(&pc_counts_lock, memory_order_acquire); tries++) {
        if (pc_clock_now() > deadline)
            return false;
        if (tries > SPINS)
            pc_clock_sleep(pause_seconds);
    }
    return true;
}

void pc_await_counts(void) {
    try_counts(INFINITY);
}

bool pc_try_counts(void) {
    return try_counts(urgent_seconds);
}

bool pc_snapshot_lock_read(bool is_urgent, bool (*read_totals)(void *context), void *context) {
    pc_lock_layout();
    bool has_counts = try_counts(is_urgent ? urgent_seconds : INFINITY);
    bool ok = read_totals(context);
    if (has_counts)
        pc_unlock_counts();
    pc_unlock_layout();
    return ok;
}

static void unlock_in_child(void) {
    pc_unlock_counts();
    pc_unlock_layout();
}

void pc_snapshot_lock_across_forks(void) {
    static atomic_bool is_registered;
    if (!atomic_exchange(&is_registered, true))
        pthread_atfork(pc_lock_layout, pc_unlock_layout, unlock_in_child);
}
