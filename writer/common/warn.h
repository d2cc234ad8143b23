/* Prints a writer's warnings, each of them once. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

/* Prints a line on standard error unless `*has_warned`, which it sets. Takes no lock of stdio's. */
PC_PRINTF(2) void pc_warn_once(atomic_bool *has_warned, const char *format, ...);
/* Prints none from now on, for a process whose output must stay as it is. */
void pc_warn_silence(void);
