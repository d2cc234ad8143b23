#include "writer/common/ticker.h"

#include "base/clock.h"
#include "base/hash_index.h"
#include "writer/common/intervals.h"
#include "writer/common/threads.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { INTERVAL = PC_INTERVALS_SHORTEST, LATENESS_IGNORED = INTERVAL / 10 };

static pthread_mutex_t ticking = PTHREAD_MUTEX_INITIALIZER;
static pc_tick_handler *handler;
static atomic_bool wants_tick_inside;
static int64_t last_tick;
static _Atomic pid_t ticking_thread;
static _Atomic uintptr_t
    generation; /* a thread ends once this is no longer the one it began with */

int64_t pc_ticker_time_of(int64_t monotonic) {
    static _Atomic int64_t offset;
    int64_t unset = 0;
    if (!offset)
        atomic_compare_exchange_strong(
            &offset, &unset, pc_nanoseconds(CLOCK_REALTIME) - pc_nanoseconds(CLOCK_MONOTONIC));
    return monotonic + offset;
}

int64_t pc_ticker_now(void) {
    return pc_ticker_time_of(pc_nanoseconds(CLOCK_MONOTONIC));
}

/* The tick inside an interval falls at a pseudo-random point, the same on every rank, so that it
 * cannot keep step with a periodic program. */
static int64_t next_instant(int64_t now) {
    int64_t start = now / INTERVAL * INTERVAL;
    int64_t between = start + INTERVAL / 4 + pc_hash_key(&start, sizeof start) % (INTERVAL / 2);
    return wants_tick_inside && now < between ? between : start + INTERVAL;
}

static void tick(int64_t instant) {
    pc_tick now = {.now = pc_ticker_now(), .from = last_tick};
    now.to = now.now - instant < LATENESS_IGNORED ? instant : now.now;
    now.to = PC_MAX(now.to, now.from + 1);
    now.ends_interval = now.to / INTERVAL != now.from / INTERVAL;
    last_tick = now.to;
    if (handler)
        wants_tick_inside = handler(&now);
}

/* Before Linux 5.9 this fails, and the thread shares the program's. */
static void take_own_descriptors(void) {
    enum { CLOSE_RANGE = 436, UNSHARE = 2 }; /* the same on all processors; old headers lack them */
    if (syscall(CLOSE_RANGE, 0U, ~0U, UNSHARE) == 0)
        pc_thread_files_keep_open();
}

static void *keep_ticking(void *own_generation) {
    ticking_thread = pc_thread_id();
    take_own_descriptors();
    while (generation == (uintptr_t)own_generation) {
        int64_t instant = next_instant(pc_ticker_now());
        int64_t monotonic = instant - pc_ticker_time_of(0);
        struct timespec until = {monotonic / 1000000000, monotonic % 1000000000};
        if (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) != 0)
            continue;
        pthread_mutex_lock(&ticking);
        if (generation == (uintptr_t)own_generation)
            tick(instant);
        pthread_mutex_unlock(&ticking);
    }
    pc_threads_count_ticker(false);
    return NULL;
}

bool pc_ticker_start(pc_tick_handler *on_tick, pc_error *err) {
    static pid_t process;
    if (process && process != getpid()) /* the fork may have come during a tick */
        ticking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    process = getpid();
    pthread_mutex_lock(&ticking);
    void *own_generation = (void *)++generation; // NOLINT(performance-no-int-to-ptr)
    handler = on_tick;
    wants_tick_inside = true;
    last_tick = pc_ticker_now();
    pthread_mutex_unlock(&ticking);
    pthread_t thread;
    if (!pc_thread_start(&thread, keep_ticking, own_generation, err))
        return false;
    pc_threads_count_ticker(true);
    pthread_detach(thread);
    return true;
}

void pc_ticker_stop(void) {
    generation++;
}

void pc_ticker_lock(void) {
    pthread_mutex_lock(&ticking);
}

void pc_ticker_lock_and_tick(void) {
    pc_ticker_lock();
    tick(pc_ticker_now());
}

void pc_ticker_unlock(void) {
    pthread_mutex_unlock(&ticking);
}

int64_t pc_ticker_cpu(void) {
    int64_t cpu;
    return ticking_thread && pc_thread_cpu(ticking_thread, &cpu) ? cpu : 0;
}
