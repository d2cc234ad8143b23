/* Keeps the names of Python functions, whose code objects may be gone by the time of a dump. It
 * takes no lock and allocates nothing, so a signal handler may add to it. */
#pragma once

#include "base/bytes.h"

typedef struct {
    pc_bytes name, file; /* UTF-8 */
    int first_line;
} pc_python_function;

enum { PC_PYTHON_FUNCTION_BITS = 20 };

/* Its id, which has at most so many bits. When there is no more room, that of a label. */
uint32_t pc_python_function_id(pc_python_function function);
/* The texts last for ever. */
pc_python_function pc_python_function_of(uint32_t id);
