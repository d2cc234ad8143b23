/* Describes one frame that a walk of the stack has found. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t address;  /* inside the instruction that runs, or that made the call */
    uintptr_t function; /* where its function starts; `address` if that is unknown */
    uintptr_t bottom;   /* the stack pointer in this frame */
    uintptr_t slot;     /* where the address that returns to it is saved; or 0 */
    bool is_guessed;    /* it, or a frame that it called, was found by searching the stack */
} pc_stack_frame;
