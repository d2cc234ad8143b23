/* The names that cProfile gives to functions written in C. */
#pragma once

#include "base/buffer.h"

typedef struct {
    bool is_builtin;
    pc_bytes owner; /* a class or module; may be empty */
    pc_bytes name;
} pc_builtin;

/* Splits "<method 'acquire' of '_thread.lock' objects>" or "<built-in method time.sleep>". Any
 * other text is all name. */
pc_builtin pc_builtin_parse(pc_bytes text);
/* Writes it as Python spells it: "_thread.lock.acquire". */
void pc_builtin_spell(pc_buffer *out, pc_bytes text);
