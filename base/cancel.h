/* Lets a thread's long work be cancelled. Whoever starts the work sets a check for the thread, and
 * long loops ask it now and then. Once a check has failed, it must keep failing. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Returns false, with the reason in `err`, if the work must end. It should be cheap. */
typedef bool pc_cancel_check(void *context, pc_error *err);

/* Holds for this thread until it is called again. A NULL `check` means none. */
void pc_cancel_set_check(pc_cancel_check *check, void *context);
bool pc_cancel_is_possible(void);
/* Asks this thread's check, if it has one. */
bool pc_may_continue(pc_error *err);
/* The same for a loop that has no error to fill, and fails as if memory had run out: whoever set
 * the check knows better. It asks at step 0 and then rarely, so that a step may be short. */
static inline bool pc_is_cancelled(size_t step) {
    return step % 1024 == 0 && !pc_may_continue(&(pc_error){0});
}
