/* Follows a walk of the native stack, and finds the place of each Python frame in it. Safe in a
 * signal handler. */
#pragma once

#include "writer/native/python/frames.h"
#include "writer/native/unwind/step.h"

typedef struct {
    const pc_python *python; /* or NULL */
    uintptr_t innermost;     /* the stack pointer in the interpreter's innermost frame; or 0 */
    uint32_t evaluations;
    uintptr_t bottoms[PC_PYTHON_DEPTH]; /* the same in each frame that runs bytecode */
    pc_python_stack stack;
} pc_python_walk;

void pc_python_walk_begin(pc_python_walk *walk, const pc_python *python);
/* Takes the next native frame outwards. Says whether it is the interpreter's own. */
bool pc_python_walk_note(pc_python_walk *walk, const pc_unwind_frame *frame);
/* Fills `stack`, and makes each anchor an address. Where the interpreter ran without frames, or
 * they made no sense, it has one frame that says so. */
void pc_python_walk_end(pc_python_walk *walk, pc_memory *memory, pthread_t thread,
                        bool has_all_frames);
