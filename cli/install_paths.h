/* The files that belong to the command, which it finds from wherever it has been moved. */
#pragma once

#include "base/atomic_file.h"

/* Looks beside the running program, as in a build directory, and then where they are installed. */
bool pc_part_find(const char *name, pc_path *path, pc_error *err);
