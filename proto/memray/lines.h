/* Reads CPython's line tables as memray does. */
#pragma once

#include "base/bytes.h"

/* The line of an instruction, or 0 if there is none. `python` is a sys.hexversion. */
int64_t pc_python_line(uint32_t python, pc_bytes table, int64_t first_line, int64_t offset);
