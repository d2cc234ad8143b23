/* Copies a tracer's call paths, and where each thread is, for a dump. Needs no GIL. */
#pragma once

#include "writer/python/trace/threads.h"

typedef struct {
    pc_function_key function; /* NULL for the root and the threads */
    uint32_t parent;
    uint32_t thread; /* the node of its thread */
    int64_t calls;
    pc_times times;
    int64_t untimed; /* of its time, what the intervals lack; it counts as running */
    bool is_dropped; /* its times have gone to its caller */
} pc_copied_path;

typedef struct {
    pc_function_key function;
    int line; /* that it is running, or 0 */
} pc_running_frame;

typedef struct {
    uint32_t root;
    pid_t id; /* 0 for the sum of threads that have ended */
    char name[PC_PATHS_NAME_SIZE];
    bool is_blocked;
    int64_t since; /* Unix nanoseconds */
    pc_mpi_message message;
    size_t first_frame, frame_count; /* outermost first */
} pc_copied_thread;

/* A zeroed one is empty. */
typedef struct {
    int64_t taken_at; /* Unix nanoseconds */
    bool has_dropped;
    PC_VECTOR(pc_copied_path) paths;
    PC_VECTOR(pc_copied_thread) threads;
    PC_VECTOR(pc_running_frame) frames;
    pc_intervals intervals;
} pc_path_snapshot;

/* Replaces what the snapshot has, within pc_snapshot_lock_read. `now` is of the monotonic clock.
 * False if memory ran out. */
bool pc_path_snapshot_take(pc_path_snapshot *snapshot, const pc_tracer *tracer, int64_t now,
                           bool with_stacks);
/* Readies it for a dump: completes the intervals, which end at `last_tick`, and drops the tiny
 * paths of a large tree. It needs no lock. False if memory ran out. */
bool pc_path_snapshot_finish(pc_path_snapshot *snapshot, int64_t last_tick);
