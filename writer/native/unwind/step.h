/* Goes from a frame to its caller by the unwind tables. Safe in a signal handler. */
#pragma once

#include "writer/native/unwind/code_facts.h"

typedef struct {
    pc_registers registers;
    pc_code_facts code;
    bool is_interrupted; /* the program counter is no return address */
    uintptr_t slot;      /* where the program counter was saved; or 0 */
} pc_unwind_frame;

typedef enum {
    PC_STEP_DONE,
    PC_STEP_OUTERMOST,   /* there is no caller */
    PC_STEP_NULL_RETURN, /* some runtimes mark the outermost frame so, but it may be any zero */
    PC_STEP_STUCK,       /* a table or a register is missing */
    PC_STEP_WRONG,       /* the table leads to something that is no caller */
} pc_step;

/* Sets up the innermost frame, whose registers are filled. */
void pc_unwind_begin(pc_memory *memory, pc_unwind_frame *frame, bool is_interrupted);
/* These change the frame only with PC_STEP_DONE. */
pc_step pc_unwind_step(pc_memory *memory, pc_unwind_frame *frame);
/* Takes `cfa` for the frame's address, whatever its registers say. */
pc_step pc_unwind_step_from(pc_memory *memory, pc_unwind_frame *frame, uintptr_t cfa);
/* Moves to the caller that has these registers, if the address follows a call. */
pc_step pc_unwind_return(pc_memory *memory, pc_unwind_frame *frame, const pc_registers *caller,
                         uintptr_t address, uintptr_t slot);
