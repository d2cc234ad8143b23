/* Copies the registers and the stack of another process's thread, and lets it run on.
 *
 * A blocked thread is never stopped, since its system call could then fail with EINTR. The kernel
 * tells its stack and instruction pointers. A running thread is stopped for the time of the copy,
 * with no signal, so the kernel resumes it even if this process is killed. */
#pragma once

#include "base/buffer.h"

enum { PC_REGISTERS = 66 }; /* as DWARF numbers them */

/* A process that is being looked at. */
typedef struct {
    long pid;
    int memory; /* a descriptor */
    pc_buffer maps;
} pc_target_process;

typedef struct {
    long id;
    bool is_gone; /* or could not be caught; nothing else is then set */
    bool is_blocked, is_stopped;
    uint64_t switches; /* how often it has left a core */
    uint64_t sleeps;   /* how many of those times it went to sleep */
    int64_t cpu;       /* the nanoseconds for which it has run, or -1 */
    uint64_t pc, sp;
    bool has_registers; /* beside those two */
    uint64_t registers[PC_REGISTERS];
    uint64_t stack_start; /* the address of the copy */
    pc_buffer stack;
} pc_thread_state;

/* `process->memory` is -1 if the process has ended. If it may not be traced, the error names the
 * remedy. Close it even if this fails. */
bool pc_target_process_open(pc_target_process *process, long pid, pc_error *err);
void pc_target_process_close(pc_target_process *process);

/* Replaces `state`, which is zeroed at first, and whose `stack` the caller frees. */
bool pc_thread_state_take(pc_thread_state *state, const pc_target_process *process, long thread,
                          pc_error *err);
