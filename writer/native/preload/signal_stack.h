/* Gives each sampled thread an alternate stack for signals, so that a sample takes nothing from the
 * stack that it interrupts, which may be a coroutine's tiny one.
 *
 * A thread has only one alternate stack. If the program sets its own, the kernel delivers samples
 * there, and they move to ours at once. sigaltstack shows only what the program has set. */
#pragma once

#include <stdbool.h>

/* Both are for the calling thread. The first is false if memory ran out. */
bool pc_signal_stack_create(void);
void pc_signal_stack_destroy(void);

/* From a handler that blocks all signals: calls `work` on our stack. */
void pc_signal_stack_call(void (*work)(void));
