/* Lets a thread's long work be cancelled. Whoever starts the work sets a check for the thread, and
 * loops whose length is not bounded by the size of the data ask it now and then. */
#pragma once

#include "base/error.h"

/* Returns false, with the reason in `err`, if the work must end. It should be cheap. */
typedef bool pc_cancel_check(void *context, pc_error *err);

/* Holds for this thread until it is called again. A NULL `check` means none. */
void pc_cancel_set_check(pc_cancel_check *check, void *context);
bool pc_cancel_is_possible(void);
/* Asks this thread's check, if it has one. */
bool pc_may_continue(pc_error *err);
