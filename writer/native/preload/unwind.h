/* Walks a thread's stack by the unwind tables, so it needs no frame pointers. It takes no lock and
 * cannot fault, so all of it is safe in a signal handler, but it may change errno. */
#pragma once

#include "writer/native/cct.h"
#include "writer/native/preload/stack_frame.h"
#include "writer/native/python/walk.h"

#include <pthread.h>

enum { PC_STACK_DEPTH = 256 };

/* For one walk at a time. */
typedef struct {
    pc_address_range own; /* see pc_stack_of_this_thread; only pc_stack_walk needs it */
    uint32_t len;
    const char *cut;                       /* a label for the outer frames, if they are missing */
    pc_stack_frame frames[PC_STACK_DEPTH]; /* from the inside out, without Python's interpreter */
    uintptr_t top;                         /* the stack pointer in the last frame that was walked */
    pc_python_walk python;

    /* Room for the walk, since the thread's own stack may be small. */
    ucontext_t context;
    pc_unwind_frame current;
    pc_memory memory;
} pc_stack;

/* Once, before the first signal. */
void pc_stack_prepare(void);

/* Where the calling thread's stack lies; empty if that is not known. Not for a signal handler. */
pc_address_range pc_stack_of_this_thread(void);

/* Walks the calling thread. `context` is a signal handler's third argument, or NULL to start at the
 * caller. */
void pc_stack_walk(pc_stack *stack, const void *context);
/* Walks another thread, which is blocked. If it wakes meanwhile, the stack may be wrong. */
void pc_stack_walk_blocked(pc_stack *stack, pthread_t thread, uintptr_t sp, uintptr_t pc);
/* The node of the stack beneath `parent`, or of as much as fits. Our own frames are left out, and
 * Python's are put in. */
uint32_t pc_stack_node(pc_stack *stack, uint32_t parent);
