/* Runs work on libuv's thread pool. Each kind of work has a queue with its own share of the
 * threads, so that many requests of one kind never hold up another. */
#pragma once

#include <stdbool.h>
#include <uv.h>

typedef struct pc_work_queue pc_work_queue;

/* It stands first in the structure of whoever submits it. */
typedef struct pc_work {
    void (*run)(struct pc_work *work);  /* on another thread */
    void (*done)(struct pc_work *work); /* on the loop; it may free or submit the work */

    /* The rest is private. */
    uv_work_t request;
    pc_work_queue *queue;
    struct pc_work *next;
} pc_work;

/* A queue starts as {loop, width}, and runs at most `width` works at a time. */
struct pc_work_queue {
    uv_loop_t *loop;
    unsigned width, active;
    pc_work *first, *last;
};

enum { PC_WIDE_QUEUE = 3 };

/* Makes libuv's pool large enough for two wide queues and two narrow ones. Call it before MPI. */
void pc_work_size_pool(void);
void pc_work_queue_submit(pc_work_queue *queue, pc_work *work);
/* Closes every handle of the loop, waits for that, and frees the loop. */
void pc_loop_finish(uv_loop_t *loop);

static inline uint64_t pc_milliseconds(double seconds) {
    return seconds > 1e-3 ? (uint64_t)(seconds * 1e3) : 1;
}
