/* Asks py-spy for the Python frames of a process's threads, without stopping any of them. */
#pragma once

#include "job/attach/unwind.h"

typedef struct {
    int64_t id;             /* the system's, or 0 if this Python does not record it */
    uint64_t handle;        /* its pthread_t */
    pc_named_frames frames; /* the innermost first */
} pc_python_thread;

typedef PC_VECTOR(pc_python_thread) pc_python_threads;

/* Fills the empty `threads`. The error says why there are no Python frames. */
bool pc_py_spy_dump(long pid, pc_python_threads *threads, pc_arena *arena, pc_error *err);
void pc_python_threads_free(pc_python_threads *threads);
