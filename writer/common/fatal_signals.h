/* Has a dump written when a signal is about to end the process, which then dies of that signal.
 *
 * This covers the signals that end a process by default, except those of a crash. Our handler takes
 * the place of the default action, and sigaction and signal go on showing SIG_DFL. Of the program's
 * own handlers, only that of SIGTERM waits for a dump, because SIGKILL usually follows. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Starts catching. `dump` runs in the handler and may take `timeout` seconds. It may be NULL. */
void pc_fatal_signals_catch(void (*dump)(double timeout));
/* For a dump that can be made only while the program runs on. `defer` runs in the handler. If it
 * returns true, so does the handler, and another thread must call pc_fatal_signals_die. */
void pc_fatal_signals_defer(bool (*defer)(int number));

/* The rest is safe in a signal handler. */

/* Takes the signal's default action, after a dump. */
void pc_fatal_signals_default_action(int number);
/* Takes the signal's default action at once. */
void pc_fatal_signals_die(int number);
/* Waits while a signal is ending the process, so that an exit or an exec does not overtake it. */
void pc_fatal_signals_yield(void);

/* A preloaded library, which defines sigaction and signal itself, passes the C library's sigaction
 * to the first of these before the catching starts, and the program's calls to the other two.
 * Otherwise the catching diverts those calls by itself. */
void pc_fatal_signals_set_next(__typeof__(sigaction) *next);
int pc_fatal_signals_sigaction(int number, const struct sigaction *action, struct sigaction *old);
sighandler_t pc_fatal_signals_signal(__typeof__(signal) *next, int number, sighandler_t handler);
