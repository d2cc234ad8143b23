#include "writer/python/trace/traced_dump.h"

#include "base/clock.h"
#include "writer/common/other_writer.h"
#include "writer/common/resident.h"
#include "writer/common/warn.h"
#include "writer/python/trace/dump.h"
#include "writer/python/trace/dump_body.h"
#include "writer/python/trace/path_times.h"
#include "writer/python/trace/snapshot_lock.h"

/* Under the layout's lock. */
static struct followed {
    pc_tracer *tracer;
    int64_t last_tick; /* Unix nanoseconds */
    int64_t cpu_start;
    pc_resident resident;
} followed;

static _Atomic pid_t started_process;
static atomic_int waiting_threads; /* in a signal handler, for a dump */

static struct snapshot {
    pc_thread_stats_cells cells;
    pc_body_content body;
    int64_t last_tick;
} latest;

/* The ticks are this engine's only samples, so it wants them all. */
static bool on_tick(const pc_tick *tick) {
    pc_lock_layout();
    pc_call_paths *paths = followed.tracer->paths;
    if (paths && pc_path_times_take(paths, followed.last_tick, tick->to, !waiting_threads))
        followed.last_tick = tick->to;
    pc_resident_sample(&followed.resident, tick);
    pc_unlock_layout();
    return true;
}

void pc_traced_dump_start(pc_tracer *tracer, const pc_origin *origin, double every,
                          bool is_worker) {
    static atomic_bool has_warned;
    free(followed.resident.series.points.items);
    followed = (struct followed){.tracer = tracer,
                                 .last_tick = pc_ticker_now(),
                                 .cpu_start = pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID),
                                 .resident = pc_resident_start(origin->start_ms * 1000000)};
    /* Nothing of it is freed: at a fork, the parent's thread may have been changing it. */
    latest = (struct snapshot){.body = {.every = every, .is_worker = is_worker}};
    waiting_threads = 0;
    pc_error err;
    if (!pc_ticker_start(on_tick, &err))
        pc_warn_once(&has_warned, "rank %u will know little of its course over time: %s",
                     (unsigned)origin->rank, err.text);
    started_process = getpid();
}

bool pc_traced_dump_has_started(void) {
    return started_process == getpid();
}

void pc_traced_dump_on_waiting(bool is_waiting) {
    waiting_threads += is_waiting ? 1 : -1;
}

void pc_traced_dump_prepare(void) {
    pc_ticker_lock_and_tick();
    pc_ticker_unlock();
}

bool pc_traced_dump_take(pc_dump_reason reason) {
    int64_t now = pc_thread_stats_now();
    pc_body_content *body = &latest.body;
    latest.last_tick = followed.last_tick;
    body->cpu_time = pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - followed.cpu_start;
    body->has_sampler = pc_other_writer_has_sampler();
    /* The cells come first, since they fail if the tracer has lost its paths. */
    return pc_tracer_copy(followed.tracer, now, &latest.cells) &&
           pc_path_snapshot_take(&body->paths, followed.tracer, now, reason != PC_DUMP_FINAL) &&
           pc_resident_copy(&body->resident, &followed.resident);
}

bool pc_traced_dump_write(pc_buffer *out, pc_error *err) {
    if (!pc_path_snapshot_finish(&latest.body.paths, latest.last_tick))
        return pc_fail_nomem(err);
    pc_profile stats;
    bool ok = pc_thread_stats_cells_write(&latest.cells, &stats, out, err) &&
              pc_dump_body_write(&latest.body, &stats, out, err);
    pc_profile_free(&stats);
    return ok;
}
