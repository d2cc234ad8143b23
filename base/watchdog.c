#include "base/watchdog.h"

#include "base/clock.h"
#include "base/fatal_exit.h"
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static void *watch(void *opaque) {
    pc_watchdog *watchdog = opaque;
    pthread_mutex_lock(&watchdog->mutex);
    while (!watchdog->is_cancelled) {
        if (!pc_clock_wait(&watchdog->changed, &watchdog->mutex, watchdog->deadline) &&
            !watchdog->is_cancelled) {
            pc_log_error("%s", watchdog->message);
            pc_fatal_exit_prepare();
            _exit(1);
        }
    }
    pthread_mutex_unlock(&watchdog->mutex);
    return NULL;
}

void pc_watchdog_start(pc_watchdog *watchdog, double seconds, const char *format, ...) {
    *watchdog = (pc_watchdog){.deadline = pc_clock_now() + seconds,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    va_list args;
    va_start(args, format);
    vsnprintf(watchdog->message, sizeof watchdog->message, format, args);
    va_end(args);
    watchdog->is_running =
        seconds > 0 && pthread_create(&watchdog->thread, NULL, watch, watchdog) == 0;
}

void pc_watchdog_stop(pc_watchdog *watchdog) {
    if (!watchdog->is_running)
        return;
    pthread_mutex_lock(&watchdog->mutex);
    watchdog->is_cancelled = true;
    pthread_cond_signal(&watchdog->changed);
    pthread_mutex_unlock(&watchdog->mutex);
    pthread_join(watchdog->thread, NULL);
    watchdog->is_running = false;
}
