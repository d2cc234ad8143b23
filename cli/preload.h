/* Has the loader put a library into another program. */
#pragma once

#include "base/error.h"

/* Sets up the environment so that every program started from now on loads `library`. */
bool pc_preload(const char *library, pc_error *err);
/* Why the loader will not do so for `program`, which is looked up in PATH; NULL if it will. */
const char *pc_preload_obstacle(const char *program);
