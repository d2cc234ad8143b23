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

static void start_waiting(pc_work_queue *queue) {
    for (; queue->first && queue->active < queue->width; queue->active++) {
        pc_work *work = queue->first;
        queue->first = work->next;
        work->request.data = work;
        uv_queue_work(queue->loop, &work->request, run, finish); /* fails only without `run` */
    }
}

static void finish(uv_work_t *request, int status) {
    (void)status;
    pc_work *work = request->data;
    work->queue->active--;
    start_waiting(work->queue);
    work->done(work);
}

void pc_work_queue_submit(pc_work_queue *queue, pc_work *work) {
    work->queue = queue;
    work->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = work;
    queue->last = work;
    start_waiting(queue);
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
