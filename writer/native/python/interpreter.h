/* Finds the CPython interpreter that the process has loaded, and where its structures keep what a
 * stack is made of. No header of Python's is used, so that one build serves every version. Safe in
 * a signal handler. */
#pragma once

#include "writer/native/unwind/memory.h"

enum { PC_PYTHON_OLDEST = 9, PC_PYTHON_NEWEST = 15 };
/* The fields that are read lie within so many bytes of their structure's start. */
enum { PC_PYTHON_FRAME_SIZE = 112, PC_PYTHON_CODE_SIZE = 256 };

/* Offsets in bytes. */
typedef struct {
    uint32_t runtime_interpreters, interpreter_next, interpreter_threads;
    uint32_t thread_next, thread_id;
    uint32_t thread_frame; /* in 3.11 and 3.12 it leads to a C frame, which has `cframe_frame` */
    uint32_t cframe_frame;
    uint32_t frame_previous, frame_code, frame_instruction;
    uint32_t frame_owner; /* in 3.11, `is_entry` */
    uint32_t code_file, code_name, code_first_line, code_lines, code_instructions;
    uint32_t frame_copy, code_copies; /* without a GIL, each thread has a copy of the bytecode */
    uint32_t object_type, bytes_size, bytes_data;
    uint32_t text_length, text_state, text_ascii_data, text_other_data;
    uint32_t text_kind_shift; /* in bits, within the state */
} pc_python_layout;

typedef struct {
    int minor; /* of the version */
    pc_python_layout at;
    uintptr_t runtime, code_type;
    uintptr_t evaluate; /* the function that runs bytecode */
    /* The interpreter's own code. Empty if it is linked into another program. */
    uintptr_t start, end;
    /* The calling thread's state, or NULL. Neither is safe in a signal handler. */
    void *(*thread_state)(void);
    int (*is_initialized)(void);
} pc_python;

/* NULL if there is none, or none of a known version. */
const pc_python *pc_python_find(pc_memory *memory);
/* The last one found, without looking again. `is_stale` says that it may have been unloaded. */
const pc_python *pc_python_last_found(bool *is_stale);
