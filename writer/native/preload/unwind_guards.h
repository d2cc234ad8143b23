/* Detects where the unwind tables are wrong, so that a walk that went on could kill the program.
 * All but the first are safe in a signal handler. */
#pragma once

#include "writer/native/preload/stack_frame.h"

#include <stdbool.h>
#include <unwind.h>

void pc_unwind_guards_prepare(void);
/* Of the eight bytes there. */
bool pc_is_readable(const void *address);
/* Whether the function overwrites its own return address before it jumps to a `catch`. */
bool pc_is_thrower(uintptr_t function);
/* Whether the instruction before `address` is known to call `function`. */
bool pc_follows_call(uintptr_t address, uintptr_t function);
/* Assembly may borrow the frame pointer without a word in its table, and the unwinder would then
 * read the caller's frame from any address. */
bool pc_has_lost_frame_pointer(struct _Unwind_Context *context, const uint8_t *table,
                               const pc_stack_frame *frame);
