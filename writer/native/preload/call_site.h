/* Finds an MPI call's place in the call tree in nanoseconds, where a walk takes microseconds. */
#pragma once

#include "writer/native/counters.h"

/* The counter of the call `name` from the present stack, or NULL if there is no room for one.
 * `frame` and `caller` are the wrapper's frame and return address. */
pc_counter *pc_call_site(pc_thread_counters *thread, const char *name, const uintptr_t *frame,
                         uintptr_t caller);
/* Whether the call, which is the last that was found, is still on the stack, with `frame` beneath
 * it. */
bool pc_call_site_encloses(const pc_counter *call, const uintptr_t *frame);
