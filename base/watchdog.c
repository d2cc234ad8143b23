#include "base/watchdog.h"

#include "base/clock.h"
#include "base/fatal_exit.h"
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static void *watch(void *opaque) {
    pc_watchdog *dog = opaque;
    pthread_mutex_lock(&dog->mutex);
    while (!dog->called_off) {
        if (!pc_clock_wait(&dog->changed, &dog->mutex, dog->deadline) && !dog->called_off) {
            pc_log_error("%s", dog->message);
            pc_fatal_exit_prepare();
            _exit(1);
        }
    }
    pthread_mutex_unlock(&dog->mutex);
    return NULL;
}

void pc_watchdog_start(pc_watchdog *dog, double seconds, const char *format, ...) {
    *dog = (pc_watchdog){.deadline = pc_clock_now() + seconds,
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};
    va_list args;
    va_start(args, format);
    vsnprintf(dog->message, sizeof dog->message, format, args);
    va_end(args);
    dog->on = seconds > 0 && pthread_create(&dog->thread, NULL, watch, dog) == 0;
}

void pc_watchdog_stop(pc_watchdog *dog) {
    if (!dog->on)
        return;
    pthread_mutex_lock(&dog->mutex);
    dog->called_off = true;
    pthread_cond_signal(&dog->changed);
    pthread_mutex_unlock(&dog->mutex);
    pthread_join(dog->thread, NULL);
    dog->on = false;
}
