#include "job/rpc/collective.h"

#include "base/clock.h"
#include "base/log.h"
#include "mpi/init.h"
#include "mpi/message.h"

#include <math.h>
#include <unistd.h>

static const double tick = 0.25;

/* For failures that leave some processes out of reach. */
static _Noreturn void abort_job(const pc_topology *topology, const pc_error *err) {
    pc_log_error("%s", err->text);
    pc_mpi_session_abort(topology);
}

static void pack_request(const void *state, const pc_child *child, pc_buffer *out) {
    const pc_collective *step = state;
    pc_pack_uint(out, step->kind);
    if (step->pack_request)
        step->pack_request(step->state, child, out);
}

typedef struct {
    const pc_collective *step;
    pc_error outcome;
    bool done;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} local_work;

static void *run_work(void *opaque) {
    local_work *own = opaque;
    if (own->step->work(own->step->state, &own->outcome))
        own->outcome.code = PC_OK;
    pthread_mutex_lock(&own->mutex);
    own->done = true;
    pthread_cond_signal(&own->changed);
    pthread_mutex_unlock(&own->mutex);
    return NULL;
}

/* A read can hang for good on a lost file server, so the deadline is kept by another thread. */
static bool work_until(local_work *own, double deadline) {
    pc_progress *progress = own->step->progress;
    pthread_t thread;
    if ((!progress && isinf(deadline)) || pthread_create(&thread, NULL, run_work, own) != 0) {
        run_work(own);
        return true;
    }
    if (progress)
        pc_progress_start(progress);
    pthread_mutex_lock(&own->mutex);
    while (!own->done && pc_clock_now() < deadline)
        if (!pc_clock_wait(&own->changed, &own->mutex, fmin(pc_clock_now() + tick, deadline)) &&
            progress)
            pc_progress_show(progress);
    bool done = own->done;
    pthread_mutex_unlock(&own->mutex);
    if (progress)
        pc_progress_end(progress);
    if (done)
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
    return done;
}

bool pc_collective_run(pc_topology *topology, const pc_collective *step, pc_error *err) {
    double own_deadline = topology->timeout ? pc_clock_now() + topology->timeout : INFINITY;
    double deadline = pc_topology_deadline(topology);
    local_work own = {
        .step = step, .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    err->code = PC_OK;
    /* What is left until `deadline` is for the other children to say who is silent beneath them. */
    if (!pc_topology_scatter(topology, pack_request, step, own_deadline, err) &&
        !topology->silent.len)
        abort_job(topology, err);
    if (!err->code && step->work) {
        if (work_until(&own, own_deadline))
            *err = own.outcome;
        else
            pc_topology_set_silent(topology, topology->rank, err);
    }
    pc_topology_reduce(topology,
                       &(pc_reducible){step->state, step->pack_result, step->absorb_result,
                                       step->pack_part, step->absorb_part},
                       deadline, err);
    /* After a missed deadline a thread or MPI may still be using the state: never return. */
    if (topology->silent.len && topology->parent < 0)
        abort_job(topology, err);
    while (topology->silent.len)
        pause();
    return !err->code;
}

void pc_collective_follow(pc_topology *topology, const pc_collective *step,
                          const pc_unpacker *request) {
    pc_error err;
    if (!pc_unpack_finish(request, &err))
        abort_job(topology, &err);
    pc_collective_run(topology, step, &err); /* rank 0 reports the outcome */
}

pc_rpc_kind pc_collective_await(pc_topology *topology, pc_buffer *message, pc_unpacker *in) {
    pc_message_receive(topology->parent, message, INFINITY);
    pc_error err;
    *in = (pc_unpacker){.rest = pc_buffer_bytes(message)};
    pc_rpc_kind kind = pc_unpack_below(in, PC_RPC_KINDS);
    if (!pc_buffer_finish(message, &err) || !pc_unpack_finish(in, &err))
        abort_job(topology, &err);
    return kind;
}

void pc_stop_workers(pc_topology *topology) {
    pc_error err = {0};
    if (!pc_topology_scatter(topology, pack_request, &(pc_collective){.kind = PC_RPC_END},
                             pc_topology_deadline(topology), &err))
        abort_job(topology, &err);
}
