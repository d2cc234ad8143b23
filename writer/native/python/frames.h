/* Reads a thread's Python frames. It takes no lock, the GIL included, and cannot fault. */
#pragma once

#include "writer/native/python/interpreter.h"

#include <pthread.h>

enum { PC_PYTHON_DEPTH = 256, PC_PYTHON_BATCH = 64 };

typedef struct {
    uint32_t function; /* see functions.h */
    uint32_t line;     /* that is running; or 0 */
    /* Since 3.12, an address in the native frame that runs it. Before, that frame's number among
     * those that run bytecode, from 0 at the innermost. */
    uintptr_t anchor;

    uintptr_t code;
    int64_t instruction; /* an address; before 3.11, an index */
    int32_t copy;        /* which copy of the bytecode it runs */
    uint32_t code_index; /* among the distinct code objects of its batch */
} pc_python_frame;

typedef struct {
    uint32_t len;
    bool is_cut;                             /* it is deeper */
    pc_python_frame frames[PC_PYTHON_DEPTH]; /* from the inside out */

    /* Room for naming a batch of frames. */
    struct iovec ranges[2 * PC_PYTHON_BATCH];
    uint8_t codes[PC_PYTHON_BATCH * PC_PYTHON_CODE_SIZE];
    uint64_t texts[PC_PYTHON_BATCH][4]; /* the lengths and hashes of each name and file */
    uint8_t name[512], file[4096];
} pc_python_stack;

/* False if the frames were being changed, and make no sense. Safe in a signal handler. */
bool pc_python_stack_read(pc_python_stack *stack, const pc_python *python, pc_memory *memory,
                          pthread_t thread);
/* A number that tells the calling thread's Python stack from others, in nanoseconds for each frame.
 * 0 in a process without Python. Not for a signal handler. */
uint64_t pc_python_stack_hash(void);
/* Once, on the main thread. */
void pc_python_stack_prepare(void);
