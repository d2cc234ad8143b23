/* Describes one frame that a walk of the stack has found. */
#pragma once

#include <stdint.h>

typedef struct {
    uintptr_t address;       /* inside the instruction that runs, or that made the call */
    uintptr_t function;      /* where its function starts; `address` if that is unknown */
    const uintptr_t *bottom; /* the stack pointer in this frame */
    const uintptr_t *slot;   /* where the address that returns to it is saved; or NULL */
    uint32_t node;           /* as last found; a guess that saves a look-up */
} pc_stack_frame;
