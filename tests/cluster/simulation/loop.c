/* Stands in for libuv, whose threads and sleeps SimGrid cannot schedule. Timers run on the
 * simulated clock, and work takes no time. */
#include "base/vector.h"
#include "daemon/work_queue.h"
#include "tests/cluster/simulation/meters.h"

#include <math.h>
#include <simgrid/actor.h>
#include <simgrid/engine.h>
#include <xbt/asserts.h>

typedef struct {
    uv_timer_t *handle;
    uv_timer_cb callback;
    double due, repeat;
} timer;

typedef struct {
    PC_VECTOR(timer) timers;
    pc_work *work;
    bool is_stopped;
} loop_state;

int uv_loop_init(uv_loop_t *loop) {
    loop->data = calloc(1, sizeof(loop_state));
    return loop->data ? 0 : UV_ENOMEM;
}

void pc_loop_finish(uv_loop_t *loop) {
    loop_state *state = loop->data;
    free(state->timers.items);
    free(state);
}

void uv_update_time(uv_loop_t *loop) {
    (void)loop;
}

int uv_signal_init(uv_loop_t *loop, uv_signal_t *handle) {
    handle->loop = loop;
    return 0;
}

int uv_signal_start(uv_signal_t *handle, uv_signal_cb signal_cb, int signum) {
    (void)handle, (void)signal_cb, (void)signum;
    return 0;
}

int uv_timer_init(uv_loop_t *loop, uv_timer_t *handle) {
    loop_state *state = loop->data;
    handle->loop = loop;
    xbt_assert(PC_PUSH(state->timers, (timer){handle, .due = INFINITY}));
    return 0;
}

int uv_timer_start(uv_timer_t *handle, uv_timer_cb cb, uint64_t timeout, uint64_t repeat) {
    loop_state *state = handle->loop->data;
    for (timer *t = state->timers.items; t < state->timers.items + state->timers.len; t++)
        if (t->handle == handle)
            *t = (timer){handle, cb, simgrid_get_clock() + (double)timeout / 1e3,
                         (double)repeat / 1e3};
    return 0;
}

void pc_work_queue_submit(pc_work_queue *queue, pc_work *work) {
    loop_state *state = queue->loop->data;
    xbt_assert(!state->work);
    state->work = work;
}

void uv_stop(uv_loop_t *loop) {
    loop_state *state = loop->data;
    state->is_stopped = true;
}

static void run_next_timer(loop_state *state) {
    timer *next = state->timers.items;
    for (timer *t = next; t < state->timers.items + state->timers.len; t++)
        if (t->due < next->due)
            next = t;
    if (next->due > simgrid_get_clock())
        sg_actor_sleep_for(next->due - simgrid_get_clock());
    next->due = next->repeat ? simgrid_get_clock() + next->repeat : INFINITY;
    next->callback(next->handle);
}

int uv_run(uv_loop_t *loop, uv_run_mode mode) {
    (void)mode;
    loop_state *state = loop->data;
    for (state->is_stopped = false; !state->is_stopped;) {
        pc_work *work = state->work;
        state->work = NULL;
        if (!work) {
            run_next_timer(state);
            continue;
        }
        go_to_own_host();
        work->run(work);
        work->done(work);
    }
    return 0;
}
