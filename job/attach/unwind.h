/* Turns a thread's state into named frames, through libdw.c. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "job/attach/thread_state.h"

typedef struct pc_unwinder pc_unwinder;

enum { PC_FRAME_REGISTERS = 32 };

/* One call that has not returned. */
typedef struct {
    uint64_t pc;    /* within the instruction that runs or calls */
    uint64_t sp;    /* about where its part of the stack begins */
    uint32_t known; /* a bit for each preserved register whose value is known */
    uint64_t registers[PC_FRAME_REGISTERS];
} pc_activation;

typedef PC_VECTOR(pc_activation) pc_activations;

/* Its texts belong to an arena. Without debugging information, `file` is the object file. */
typedef struct {
    const char *file, *name;
    int64_t line;
    const char *object;
    size_t activation; /* its index */
} pc_named_frame;

typedef PC_VECTOR(pc_named_frame) pc_named_frames;

/* Once, before the others. Fails if this build or this node lacks libdw. */
bool pc_unwinder_prepare(pc_error *err);
/* `process` outlives it. NULL if the process has ended, or memory ran out. */
pc_unwinder *pc_unwinder_create(const pc_target_process *process);
void pc_unwinder_destroy(pc_unwinder *unwinder);

/* Replaces `calls`, the innermost first, and `frames`, the outermost first and with the functions
 * that were inlined. False if memory ran out. */
bool pc_unwinder_walk(pc_unwinder *unwinder, const pc_thread_state *state, pc_activations *calls,
                      pc_named_frames *frames, pc_arena *arena);
