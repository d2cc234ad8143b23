/* Walks the calling thread's stack by the unwind tables, so it needs no frame pointers. */
#pragma once

#include "writer/native/cct.h"
#include "writer/native/preload/stack_frame.h"

enum { PC_STACK_DEPTH = 256 };

/* One thread's. Zero `len` before the first walk; later walks reuse what has not changed. */
typedef struct {
    uint32_t len;
    const char *cut;                       /* a label for the outer frames, if they are missing */
    pc_stack_frame frames[PC_STACK_DEPTH]; /* from the outside in */
    pc_stack_frame fresh[PC_STACK_DEPTH];  /* from the inside out, during a walk */
} pc_stack;

/* Once, before the first signal. */
void pc_stack_prepare(void);

/* These two are safe in a signal handler, unless that interrupted a walk. */

/* With `is_in_handler`, it starts at the code that was interrupted. */
void pc_stack_walk(pc_stack *stack, bool is_in_handler);
/* The node of the stack beneath `parent`, or of as much as fits. Our own frames are left out. */
uint32_t pc_stack_node(pc_stack *stack, uint32_t parent);
