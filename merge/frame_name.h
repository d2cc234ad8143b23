/* Interprets a frame's names: cProfile's names for C functions, the module that a frame belongs
 * to, and whether it matches a regular expression. */
#pragma once

#include "base/buffer.h"
#include "base/regex.h"
#include "merge/dictionary.h"

typedef struct {
    bool is_builtin;
    pc_bytes owner; /* a class or module; may be empty */
    pc_bytes name;
} pc_builtin;

/* Splits "<method 'acquire' of '_thread.lock' objects>" or "<built-in method time.sleep>", or
 * PyTorch's "<built-in method acquire of _thread.lock object>". Any other text is all name. */
pc_builtin pc_builtin_parse(pc_bytes text);
/* Writes it as Python spells it: "_thread.lock.acquire". */
void pc_builtin_spell(pc_buffer *out, pc_bytes text);

/* The frame's package, library or source file, such as "numpy", "solver.py" or "libmpi.so.40".
 * Empty if its names do not tell. Borrowed. */
pc_bytes pc_frame_module(const pc_dictionary *dictionary, uint32_t frame);

/* Searches the frame's name, as recorded and as reports spell it, and its file. Failures stick to
 * `regex` and `scratch`. */
bool pc_frame_matches(pc_regex *regex, const pc_dictionary *dictionary, uint32_t frame,
                      pc_buffer *scratch);
