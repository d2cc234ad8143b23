#include "daemon/lifecycle.h"

#include "base/log.h"
#include "base/text.h"

/* For processes that are alive but still reading, and for all to say goodbye. */
static const double longest_look = 60;
static const double longest_end = 5;

static void save(pc_work *work) {
    pc_lifecycle *lifecycle = (pc_lifecycle *)work;
    lifecycle->outcome = lifecycle->saving->mismatch;
    if (lifecycle->outcome.code)
        return;
    const pc_commit_content content = {&lifecycle->saving->profile, .has_firm_ranks = true,
                                       .is_repeat = lifecycle->has_saved};
    pc_warnings warnings = {0};
    if (pc_commit_write(lifecycle->commit, &content, &warnings, &lifecycle->outcome))
        lifecycle->outcome.code = PC_OK;
    pc_warnings_print(&warnings, lifecycle->commit->options->quiet);
}

static double now(const pc_lifecycle *lifecycle) {
    return lifecycle->watch->protocol.clock();
}

static bool has_silent_process(const pc_lifecycle *lifecycle) {
    return pc_tree_protocol_has_silent(&lifecycle->watch->protocol);
}

/* Answers a request and drops it. A stop goes on to end the watch. */
static void complete(pc_lifecycle *lifecycle, size_t index) {
    pc_control_request control = lifecycle->requests.items[index];
    lifecycle->requests.items[index] = lifecycle->requests.items[--lifecycle->requests.len];
    pc_error outcome = lifecycle->outcome;
    if (control.failure.code && (!outcome.code || outcome.code == PC_ERR_EMPTY)) {
        pc_error_set(&outcome, PC_ERR_IO, "the sum is out of date: %s", control.failure.text);
        pc_log_error("%s", outcome.text);
    }
    if (control.kind == PC_CONTROL_CLEAR) /* it saves nothing, so it cannot fail */
        outcome.code = PC_OK;
    if (control.request)
        lifecycle->answer(control.request, control.kind, &outcome);
    if (control.kind != PC_CONTROL_STOP || lifecycle->end_deadline)
        return;
    lifecycle->has_failed = outcome.code && outcome.code != PC_ERR_EMPTY;
    lifecycle->must_abort =
        !control.has_looked || control.missed_some || has_silent_process(lifecycle);
    lifecycle->end_deadline = now(lifecycle) + longest_end;
    pc_watch_end(lifecycle->watch);
}

static void complete_saved(pc_lifecycle *lifecycle) {
    for (size_t i = lifecycle->requests.len; i-- > 0;)
        if (lifecycle->requests.items[i].is_being_saved)
            complete(lifecycle, i);
}

static void end_save(pc_work *work) {
    pc_lifecycle *lifecycle = (pc_lifecycle *)work;
    if (lifecycle->outcome.code) {
        lifecycle->outcome.code = PC_ERR_IO;
        lifecycle->is_dirty = true;
        pc_log_error("%s", lifecycle->outcome.text);
    }
    lifecycle->has_saved = true;
    lifecycle->is_saving = false;
    lifecycle->next_save = now(lifecycle) + lifecycle->save_every;
    pc_snapshot_release(lifecycle->saving);
    complete_saved(lifecycle);
    pc_lifecycle_advance(lifecycle);
}

static void begin_save(pc_lifecycle *lifecycle, const pc_run *run, bool is_requested) {
    bool has_outputs = lifecycle->commit->count;
    lifecycle->is_dirty = false;
    if (has_outputs && run && run->snapshot && run->snapshot->profile.ranks.len) {
        lifecycle->saving = pc_snapshot_hold(run->snapshot);
        lifecycle->is_saving = true;
        pc_work_queue_submit(&lifecycle->queue, &lifecycle->work);
        return;
    }
    pc_error_set(&lifecycle->outcome, PC_ERR_EMPTY, "nothing was written: %s",
                 has_outputs ? "no dump has been read" : "the daemon was started without -o");
    if (has_outputs && is_requested)
        pc_log_warning("%s", lifecycle->outcome.text);
    complete_saved(lifecycle);
}

void pc_lifecycle_init(pc_lifecycle *lifecycle, pc_commit *commit, pc_watch *watch, pc_runs *runs,
                       double save_every, pc_control_answer *answer) {
    *lifecycle = (pc_lifecycle){
        {save, end_save}, commit, watch, runs, save_every, answer, .queue = {watch->queue.loop, 1}};
}

static double look_time_limit(const pc_lifecycle *lifecycle) {
    double timeout = lifecycle->commit->topology->timeout;
    return timeout ? PC_MIN(timeout, longest_look) : longest_look;
}

void pc_lifecycle_request(pc_lifecycle *lifecycle, pc_control_kind kind, pc_request *request) {
    if (lifecycle->end_deadline || !PC_RESERVE(lifecycle->requests, lifecycle->requests.len + 1)) {
        pc_error refusal;
        pc_error_set(&refusal, PC_ERR_LIMIT,
                     lifecycle->end_deadline ? PC_STOPPING : "out of memory");
        if (request)
            lifecycle->answer(request, kind, &refusal);
        return;
    }
    pc_run_retry(pc_runs_default(lifecycle->runs));
    pc_watch *watch = lifecycle->watch;
    lifecycle->requests.items[lifecycle->requests.len++] = (pc_control_request){
        .kind = kind,
        .request = request,
        .sequence = kind == PC_CONTROL_CLEAR ? pc_watch_forget(watch) : pc_watch_look(watch),
        .deadline = now(lifecycle) + look_time_limit(lifecycle)};
    lifecycle->is_stopping |= kind == PC_CONTROL_STOP;
}

/* Whether the run's snapshot has the uploads that the request must cover. */
static bool has_summed(const pc_lifecycle *lifecycle, const pc_run *run,
                       const pc_control_request *control) {
    if (control->kind != PC_CONTROL_STOP)
        return !run || !run->is_busy || run->record.epoch >= control->epoch;
    /* A run does not show until its first uploads are in. */
    return run ? !run->is_busy : !lifecycle->runs->queued || !lifecycle->commit->count;
}

/* True once the request has what it waits for, or can wait no longer. */
static bool update_request(const pc_lifecycle *lifecycle, const pc_run *run,
                           pc_control_request *control) {
    if (!control->has_looked && pc_watch_has_looked(lifecycle->watch, control->sequence)) {
        control->has_looked = true;
        control->missed_some = has_silent_process(lifecycle);
        control->failure = pc_tree_protocol_errors(&lifecycle->watch->protocol).failure;
        /* Beside uploads, the files' sum shows after the batch at hand and the next. */
        control->epoch = run ? run->record.epoch + 2 : 0;
    }
    bool is_summed = has_summed(lifecycle, run, control);
    bool may_wait = now(lifecycle) < control->deadline && !lifecycle->end_deadline;
    if (may_wait && !(control->has_looked && is_summed))
        return false;
    if (!is_summed)
        pc_error_set(&control->failure, PC_ERR_IO, "uploads were still being added");
    else if (run && run->failure.code && control->kind != PC_CONTROL_CLEAR)
        control->failure = run->failure;
    return true;
}

static bool has_stopped(pc_lifecycle *lifecycle) {
    if (!lifecycle->end_deadline)
        return false;
    bool has_ended = pc_watch_has_ended(lifecycle->watch);
    /* A live process may be in a long cycle, which it began before it heard of the end. */
    double grace = has_silent_process(lifecycle) ? 0 : look_time_limit(lifecycle);
    if (!has_ended && now(lifecycle) > lifecycle->end_deadline + grace)
        lifecycle->must_abort = true;
    return (has_ended || lifecycle->must_abort) && !lifecycle->requests.len &&
           !lifecycle->is_saving;
}

bool pc_lifecycle_advance(pc_lifecycle *lifecycle) {
    if (lifecycle->is_saving)
        return has_stopped(lifecycle);
    const pc_run *run = pc_runs_default(lifecycle->runs);
    bool is_requested = false;
    for (size_t i = lifecycle->requests.len; i-- > 0;) {
        pc_control_request *control = &lifecycle->requests.items[i];
        if (!update_request(lifecycle, run, control))
            continue;
        if (control->kind == PC_CONTROL_CLEAR) {
            complete(lifecycle, i);
            continue;
        }
        control->is_being_saved = true;
        is_requested = true;
    }
    bool is_due = lifecycle->is_dirty && now(lifecycle) >= lifecycle->next_save;
    if (is_requested || (is_due && !lifecycle->is_stopping))
        begin_save(lifecycle, run, is_requested);
    return has_stopped(lifecycle);
}

void pc_lifecycle_add_warning(const pc_lifecycle *lifecycle, pc_buffer *out) {
    const pc_run *run = pc_runs_default(lifecycle->runs);
    const pc_snapshot *sum = run ? run->snapshot : NULL;
    pc_poll_errors errors = pc_tree_protocol_errors(&lifecycle->watch->protocol);
    size_t flawed = (size_t)errors.flawed_files;
    pc_buffer text = {0};
    if (run && run->failure.code)
        errors.failure = run->failure;
    if (errors.failure.code)
        pc_buffer_printf(&text, "; the sum is out of date: %s", errors.failure.text);
    if (sum && sum->mismatch.code)
        pc_buffer_printf(&text, "; %s", sum->mismatch.text);
    if (flawed)
        pc_buffer_printf(&text, "; %zu unreadable file%s left out or out of date: %s%s", flawed,
                         flawed == 1 ? " is" : "s are", errors.example.text,
                         flawed == 1 ? "" : ", ...");
    if (sum && pc_snapshot_repeats_ranks(sum))
        pc_buffer_add_text(&text, "; " PC_REPEATED_RANKS);
    if (text.len)
        pc_text_add_printable(out, pc_bytes_slice(pc_buffer_bytes(&text), strlen("; "), text.len));
    pc_buffer_free(&text);
}
