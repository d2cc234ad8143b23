/* Looks up what the loaded modules export, as dlsym would, but safely in a signal handler. */
#pragma once

#include "writer/native/unwind/memory.h"

/* The address of the first definition as of the last pc_modules_update, or 0. */
uintptr_t pc_export_find(pc_memory *memory, const char *name);
