/* Gets the snapshots that a request is about, and renders them on another thread. */
#include "base/cancel.h"
#include "base/clock.h"
#include "daemon/api/api.h"

typedef struct {
    pc_detail_request detail_request;
    pc_task task;
    pc_rendering *rendering;
    pc_run *run;
    size_t index;
} snapshot_load;

/* The caller frees `sum` either way. */
static bool merge_all(const pc_rendering *rendering, size_t count, pc_profile *sum, pc_error *err) {
    if (!pc_profile_init(sum, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!pc_may_continue(err) ||
            !pc_profile_merge(sum, &rendering->snapshots[i]->profile, NULL, err))
            return false;
    return pc_profile_canonicalize(sum, err);
}

static pc_snapshot *add_up(const pc_rendering *rendering, size_t count, pc_error *err) {
    pc_profile sum;
    pc_snapshot *snapshot =
        merge_all(rendering, count, &sum, err) ? pc_snapshot_create(&sum, err) : NULL;
    pc_profile_free(&sum);
    return snapshot;
}

static bool check_still_wanted(void *context, pc_error *err) {
    /* A client that has only shut down its own side looks gone, and still gets a quick answer. */
    static const double grace = 0.5;
    pc_rendering *rendering = context;
    double limit = rendering->server->options->report_limit;
    double elapsed = pc_clock_now() - rendering->started;
    if (rendering->server->lifecycle.is_stopping)
        pc_error_set(err, PC_ERR_TIMEOUT, PC_STOPPING);
    else if (elapsed > limit)
        pc_error_set(err, PC_ERR_TIMEOUT, "the answer took longer than --max-report, %g s", limit);
    else if (elapsed > grace && pc_request_is_abandoned(rendering->request))
        pc_error_set(err, PC_ERR_TIMEOUT, "the client has closed the connection");
    else
        return true;
    rendering->cancellation = *err;
    return false;
}

static bool render_snapshot(pc_rendering *rendering, pc_error *err) {
    if (rendering->snapshot->mismatch.code) {
        *err = rendering->snapshot->mismatch;
        return false;
    }
    return pc_may_continue(err) && rendering->render(rendering, err) &&
           pc_buffer_finish(&rendering->out, err);
}

static void run_rendering(pc_work *work) {
    pc_rendering *rendering = (pc_rendering *)work;
    pc_error *err = &rendering->outcome;
    pc_cancel_set_check(check_still_wanted, rendering);
    size_t count = rendering->count - rendering->has_base;
    pc_snapshot *sum = count > 1 ? add_up(rendering, count, err) : NULL;
    rendering->snapshot = count > 1 ? sum : rendering->snapshots[0];
    rendering->base = rendering->has_base ? rendering->snapshots[count] : NULL;
    if (rendering->snapshot && render_snapshot(rendering, err))
        err->code = PC_OK;
    if (rendering->cancellation.code) /* whatever the layers between made of it */
        *err = rendering->cancellation;
    pc_cancel_set_check(NULL, NULL);
    pc_snapshot_release(sum); /* it was never shared */
}

static void end_rendering(pc_work *work) {
    /* A picture's own script may run, but with none of the daemon's rights. */
    static const char policy[] = "default-src 'none'; style-src 'unsafe-inline'; "
                                 "script-src 'unsafe-inline'; sandbox allow-scripts";
    pc_rendering *rendering = (pc_rendering *)work;
    pc_request *request = rendering->request;
    if (rendering->finish)
        rendering->finish(rendering, &rendering->outcome);
    if (rendering->is_watched)
        pc_add_staleness(rendering->server, request);
    if (rendering->is_deleted) {
        pc_refuse(request, PC_HTTP_NOT_FOUND, "the run has just been deleted");
    } else if (rendering->cancellation.code) {
        pc_refuse(request, PC_HTTP_UNAVAILABLE, rendering->cancellation.text);
    } else if (rendering->outcome.code && rendering->is_watched &&
               rendering->server->lifecycle.end_deadline) {
        /* Its ranks' own values are no longer gathered, so the request may not be at fault. */
        pc_refuse(request, PC_HTTP_UNAVAILABLE, PC_STOPPING);
    } else if (rendering->outcome.code) {
        pc_refuse_for(request, &rendering->outcome);
    } else {
        if (rendering->is_gzipped)
            pc_request_add_header(request, "Content-Encoding", "gzip");
        pc_request_add_header(request, "Content-Security-Policy", policy);
        pc_answer(request, rendering->type, &rendering->out);
    }
    for (size_t i = 0; i < rendering->count; i++)
        pc_snapshot_release(rendering->snapshots[i]);
    pc_buffer_free(&rendering->out);
    free(rendering);
}

static void count_down(pc_rendering *rendering) {
    pc_server *server = rendering->request->context;
    if (--rendering->waiting)
        return;
    if (rendering->outcome.code || rendering->is_deleted)
        end_rendering(&rendering->work);
    else
        pc_work_queue_submit(&server->renderings, &rendering->work);
}

static void take_loaded(pc_task *task, pc_run *run) {
    snapshot_load *load = task->context;
    pc_rendering *rendering = load->rendering;
    rendering->snapshots[load->index] = task->detail || (task->keep && task->status)
                                            ? task->detail
                                            : pc_snapshot_hold(run->snapshot);
    if (!rendering->snapshots[load->index])
        pc_error_set(&rendering->outcome,
                     task->cause.code == PC_ERR_NOMEM ? PC_ERR_NOMEM : PC_ERR_IO,
                     "the run cannot be read: %s", task->cause.text);
    rendering->is_deleted |= !pc_run_is_shown(run);
    pc_snapshot_release(task->watched);
    free(load);
    count_down(rendering);
}

/* The run is the watched one, which is never freed. */
static void take_watched(pc_detail_request *detail_request, pc_snapshot *detail) {
    snapshot_load *load = (snapshot_load *)detail_request;
    if (!detail && detail_request->failure.code) {
        load->task.status = PC_HTTP_UNAVAILABLE;
        load->task.cause = detail_request->failure;
    }
    if (load->task.status || (!load->run->exists && (detail || load->run->snapshot))) {
        load->task.detail = pc_snapshot_hold(detail);
        take_loaded(&load->task, load->run);
        return;
    }
    load->task.keep = detail ? detail_request->keep : 0;
    load->task.watched = pc_snapshot_hold(detail);
    pc_run_submit(load->run, &load->task);
}

static void fetch_snapshot(pc_rendering *rendering, size_t index, pc_run *run, unsigned keep) {
    pc_server *server = rendering->request->context;
    pc_run_note_use(run);
    pc_snapshot *known = run->snapshot;
    if (keep && !(run->is_watched && server->options->finished))
        known = NULL;
    if ((rendering->snapshots[index] = pc_snapshot_hold(known)))
        return;
    snapshot_load *load = malloc(sizeof *load);
    if (!load) {
        pc_error_set_nomem(&rendering->outcome);
        return;
    }
    *load =
        (snapshot_load){{keep, .done = take_watched},
                        {.kind = PC_TASK_LOAD, .keep = keep, .context = load, .done = take_loaded},
                        rendering,
                        run,
                        index};
    rendering->waiting++;
    if (keep && run->is_watched)
        pc_watch_request_detail(&server->watch, &load->detail_request);
    else
        pc_run_submit(run, &load->task);
}

/* The task's PC_KEEP_ flags, less those that the run has already or cannot have. */
static unsigned detail_to_load(const pc_server *server, const pc_render_task *task,
                               const pc_run *run) {
    bool may_be_one_upload = task->count == 1 && !run->is_watched &&
                             (!run->snapshot || run->snapshot->totals.ranks == 1);
    bool has_all = server->merge_options->keep & PC_KEEP_RANK_VALUES ||
                   (run->snapshot && pc_profile_detail(&run->snapshot->profile) == PC_DETAIL_ALL);
    unsigned series = task->keep & PC_KEEP_WHOLE_SERIES;
    unsigned others = has_all ? 0 : task->keep & ~series & ~(unsigned)PC_KEEP_REWRITE_TIMES;
    /* A verdict without intervals is better than one that waits for a silent process. */
    if (run->is_watched && !server->options->finished &&
        pc_tree_protocol_has_rewrites(&server->watch.protocol) &&
        !pc_tree_protocol_has_silent(&server->watch.protocol))
        others |= task->keep & PC_KEEP_REWRITE_TIMES;
    return may_be_one_upload ? series | others : others;
}

void pc_render(pc_request *request, const pc_render_task *task) {
    const pc_server *server = request->context;
    pc_run *const *runs = task->runs;
    size_t count = task->count;
    pc_rendering start = {.work = {run_rendering, end_rendering},
                          .server = server,
                          .request = request,
                          .record = runs[0]->record,
                          .context = task->context,
                          .type = PC_JSON,
                          .render = task->render,
                          .finish = task->finish,
                          .started = pc_clock_now(),
                          .count = count,
                          .waiting = 1,
                          .has_base = task->has_base};
    pc_rendering *rendering = calloc(1, sizeof *rendering + count * sizeof(pc_snapshot *));
    if (!rendering) {
        pc_error_set_nomem(&start.outcome);
        if (task->finish)
            task->finish(&start, &start.outcome);
        pc_refuse_for(request, &start.outcome);
        return;
    }
    *rendering = start;
    /* A project changes with any of its runs. */
    for (size_t i = 1; i < count - task->has_base; i++) {
        rendering->record.epoch += runs[i]->record.epoch;
        rendering->record.updated = PC_MAX(rendering->record.updated, runs[i]->record.updated);
    }
    for (size_t i = 0; i < count; i++) {
        rendering->is_watched |= runs[i]->is_watched;
        fetch_snapshot(rendering, i, runs[i], detail_to_load(server, task, runs[i]));
    }
    count_down(rendering);
}
