/* Ends the process if a call that cannot be given a deadline takes too long. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* A zeroed watchdog is off. It must not be moved while on. */
typedef struct {
    bool is_running, is_cancelled;
    double deadline;
    char message[256];
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} pc_watchdog;

/* Unless stopped within `seconds`, logs the message as an error and exits with status 1. Does
 * nothing if `seconds` is 0. */
PC_PRINTF(3) void pc_watchdog_start(pc_watchdog *watchdog, double seconds, const char *format, ...);
void pc_watchdog_stop(pc_watchdog *watchdog);
