/* Keeps the sampler's signal and the dump on fatal signals in place, whatever the program does to
 * its handlers and masks. The program sees, and gets, the handlers that it set. */
#pragma once

#include <signal.h>

/* Not SIGPROF, which is left to the program. Runtimes take real-time signals from both ends. */
#define PC_SAMPLE_SIGNAL (SIGRTMIN + 19)

/* Installs the handler of PC_SAMPLE_SIGNAL. */
void pc_signals_claim(void (*handler)(int, siginfo_t *, void *));
/* For such a signal that no timer of ours sent. */
void pc_signals_pass_on(int signal, siginfo_t *info, void *context);
/* Lets the calling thread receive it. */
void pc_signals_unblock(void);
