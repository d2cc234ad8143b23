/* Keeps the writer's threads and writes out of the way of the program's signals. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <signal.h>

/* Starts a thread that no signal is ever delivered to. */
bool pc_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, pc_error *err);
/* Waits for its end until `deadline` (of pc_clock_now), and otherwise lets it go. */
void pc_thread_join(pthread_t thread, double deadline);

/* Whether the thread that called the first has ended, as by pthread_exit in main, and the process
 * has only `count` threads left, apart from a ticker's. */
void pc_thread_watch_own_end(void);
bool pc_threads_are_last(long count);
/* For ticker.c, when its thread has started and when that ends. */
void pc_threads_count_ticker(bool is_running);

typedef struct {
    sigset_t mask, pending;
} pc_signal_pause;

/* Blocks all signals on the calling thread. */
pc_signal_pause pc_signals_pause(void);
/* Undoes that, and drops a SIGPIPE or SIGXFSZ that a failed write has raised meanwhile. */
void pc_signals_resume(const pc_signal_pause *pause);
