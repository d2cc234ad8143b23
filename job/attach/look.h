/* Looks at all threads of a process, and tells from two looks which of them have moved. */
#pragma once

#include "job/attach/unwind.h"

enum { PC_WATCHED_BYTES = 2048 };

typedef struct {
    long id;
    bool is_blocked, is_stopped;
    uint64_t switches, sleeps, sp;
    int64_t cpu;            /* nanoseconds, or -1 */
    pc_named_frames frames; /* the outermost first; an MPI call is the last */
    int64_t since;          /* Unix nanoseconds */

    /* A thread spins inside MPI, so only its callers' state shows whether it has left the call. */
    bool is_in_mpi;
    pc_activation caller;
    uint64_t callers_hash; /* of their part of the stack */
    size_t watched_len;    /* the innermost of those bytes, which are read again and again */
    uint64_t watched_hash;
    bool has_left;
} pc_seen_thread;

typedef struct {
    long pid;
    int64_t time;                      /* Unix nanoseconds */
    PC_VECTOR(pc_seen_thread) threads; /* none if the process has ended */
    pc_arena texts;
} pc_look;

/* Free the look even if this fails. */
bool pc_look_take(pc_look *look, long pid, pc_error *err);
void pc_look_free(pc_look *look);

/* Between the looks: notes the threads that have left their MPI call. It stops none. */
void pc_look_watch(pc_look *look);
/* Dates back the threads of `second` that have not moved since `first`, and counts those that
 * have slept nearly all the time as blocked. */
void pc_look_compare(pc_look *second, const pc_look *first);

/* If the process is Python's, puts Python frames in the place of the interpreter's. After a failure
 * other than for memory, the look is as it was. */
bool pc_look_add_python(pc_look *look, pc_error *err);
