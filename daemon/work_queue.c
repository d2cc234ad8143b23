#include "daemon/work_queue.h"

#include <stdlib.h>

/* libuv reads this at the first work, starts all threads then, and aborts if it cannot. */
void pc_work_size_pool(void) {
    setenv("UV_THREADPOOL_SIZE", "8", 1);
}

static void run(uv_work_t *request) {
    pc_work *work = request->data;
    work->run(work);
}

static void finish(uv_work_t *request, int status);

static void start_waiting(pc_work_queue *lane) {
    for (; lane->first && lane->active < lane->width; lane->active++) {
        pc_work *work = lane->first;
        lane->first = work->next;
        work->request.data = work;
        uv_queue_work(lane->loop, &work->request, run, finish); /* fails only without `run` */
    }
}

static void finish(uv_work_t *request, int status) {
    (void)status;
    pc_work *work = request->data;
    work->lane->active--;
    start_waiting(work->lane);
    work->done(work);
}

void pc_work_queue_submit(pc_work_queue *lane, pc_work *work) {
    work->lane = lane;
    work->next = NULL;
    *(lane->first ? &lane->last->next : &lane->first) = work;
    lane->last = work;
    start_waiting(lane);
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void pc_loop_finish(uv_loop_t *loop) {
    uv_walk(loop, close_handle, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}
