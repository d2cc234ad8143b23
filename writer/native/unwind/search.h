/* Finds a frame's caller where the tables cannot: in assembly that has no table or a wrong one, in
 * generated code, and in a blocked thread, whose frame pointer is not known. Safe in a signal
 * handler. */
#pragma once

#include "writer/native/unwind/step.h"

/* Moves the frame to its caller. False if none is found. `budget` is how many more words of the
 * stack may be tried. */
bool pc_unwind_search(pc_memory *memory, pc_unwind_frame *frame, size_t *budget);
