#include "daemon/lifecycle.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/api/api.h"

/* For processes that are alive but still reading, and for all to say goodbye. */
static const double look_patience = 60;
static const double end_patience = 5;

static void save(pc_work *work) {
    pc_lifecycle *control = (pc_lifecycle *)work;
    pc_merge_options job = *control->commit->job;
    job.quiet |= control->has_saved; /* what an output cannot hold is said once */
    control->outcome = control->saving->mismatch;
    if (control->outcome.code)
        return;
    pc_commit commit;
    const pc_merge_result borrowed = {.profile = control->saving->profile};
    if (pc_commit_open(&commit, control->commit->topology, &job, 0, &control->outcome) &&
        pc_commit_finish(&commit, &borrowed, &control->outcome))
        control->outcome.code = PC_OK;
    pc_commit_free(&commit);
}

static void answer(const pc_control_request *wish, const pc_error *outcome) {
    bool wrote_nothing = outcome->code == PC_ERR_EMPTY;
    if (wish->kind == PC_CONTROL_CLEAR || !outcome->code ||
        (wish->kind == PC_CONTROL_STOP && wrote_nothing))
        pc_api_confirm(wish->request, wish->kind != PC_CONTROL_CLEAR && !outcome->code);
    else
        pc_refuse(wish->request, wrote_nothing ? PC_HTTP_CONFLICT : PC_HTTP_SERVER_ERROR,
                  outcome->text);
}

static bool has_silent_process(const pc_server *server) {
    for (size_t i = 0; i < server->stale.len; i++)
        if (server->stale.items[i].is_silent)
            return true;
    return false;
}

static void grant(pc_lifecycle *control, size_t index) {
    pc_control_request wish = control->wishes.items[index];
    control->wishes.items[index] = control->wishes.items[--control->wishes.len];
    pc_error outcome = control->outcome;
    if (wish.failure.code && (!outcome.code || outcome.code == PC_ERR_EMPTY)) {
        pc_error_set(&outcome, PC_ERR_IO, "the sum is out of date: %s", wish.failure.text);
        pc_log_error("%s", outcome.text);
    }
    if (wish.request)
        answer(&wish, &outcome);
    if (wish.kind != PC_CONTROL_STOP || control->end_deadline)
        return;
    pc_server *server = control->server;
    control->has_failed = outcome.code && outcome.code != PC_ERR_EMPTY;
    control->must_abort = !wish.has_looked || wish.missed_some || has_silent_process(server);
    control->end_deadline = pc_clock_now() + end_patience;
    pc_watch_end(&server->watch);
}

static void grant_saved(pc_lifecycle *control) {
    for (size_t i = control->wishes.len; i-- > 0;)
        if (control->wishes.items[i].is_being_saved)
            grant(control, i);
}

static void end_save(pc_work *work) {
    pc_lifecycle *control = (pc_lifecycle *)work;
    if (control->outcome.code) {
        control->outcome.code = PC_ERR_IO;
        pc_log_error("%s", control->outcome.text);
    }
    control->is_dirty |= control->outcome.code != PC_OK;
    control->has_saved = true;
    control->is_saving = false;
    control->next_save = pc_clock_now() + control->server->options->save_every;
    pc_snapshot_release(control->saving);
    grant_saved(control);
    pc_lifecycle_advance(control);
}

static void begin_save(pc_lifecycle *control, const pc_run *run, bool is_wished) {
    bool has_outputs = control->commit->count;
    control->is_dirty = false;
    if (has_outputs && run && run->snapshot && run->snapshot->profile.ranks.len) {
        control->saving = pc_snapshot_hold(run->snapshot);
        control->is_saving = true;
        pc_work_queue_submit(&control->lane, &control->work);
        return;
    }
    pc_error_set(&control->outcome, PC_ERR_EMPTY, "nothing was written: %s",
                 has_outputs ? "no dump has been read" : "the daemon was started without -o");
    if (has_outputs && is_wished)
        pc_log_warning("%s", control->outcome.text);
    grant_saved(control);
}

void pc_lifecycle_init(pc_lifecycle *control, pc_server *server, const pc_commit *commit) {
    *control = (pc_lifecycle){{save, end_save}, server, commit, {&server->loop, 1}};
}

static double patience(const pc_lifecycle *control) {
    double timeout = control->commit->topology->timeout;
    return timeout ? PC_MIN(timeout, look_patience) : look_patience;
}

void pc_lifecycle_request(pc_lifecycle *control, pc_control_kind kind, pc_request *request) {
    pc_watch *watch = &control->server->watch;
    pc_control_request wish = {kind, request};
    wish.deadline = pc_clock_now() + patience(control);
    if (control->end_deadline || !PC_RESERVE(control->wishes, control->wishes.len + 1)) {
        if (request)
            pc_refuse(request, PC_HTTP_UNAVAILABLE,
                      control->end_deadline ? PC_STOPPING : "out of memory");
        return;
    }
    pc_run_retry(pc_server_default_run(control->server));
    wish.sequence = kind == PC_CONTROL_CLEAR ? pc_watch_forget(watch) : pc_watch_look(watch);
    control->wishes.items[control->wishes.len++] = wish;
    control->is_stopping |= kind == PC_CONTROL_STOP;
}

static void finish_if_idle(pc_lifecycle *control, double now) {
    pc_server *server = control->server;
    bool has_ended = pc_watch_has_ended(&server->watch);
    /* One that is alive may be in a long round, which it began before it heard of the end. */
    double grace = has_silent_process(server) ? 0 : patience(control);
    control->must_abort |= !has_ended && now > control->end_deadline + grace;
    if ((has_ended || control->must_abort) && !control->wishes.len && !control->is_saving &&
        !server->details.first && !server->runs.lane.active && !server->renderings.active)
        uv_stop(&server->loop);
}

static bool has_summed(const pc_server *server, const pc_run *run, const pc_control_request *wish) {
    if (wish->kind != PC_CONTROL_STOP)
        return !run || !run->is_busy || run->record.epoch >= wish->epoch;
    /* A run does not show until its first uploads are in. */
    return run ? !run->is_busy : !server->runs.queued || !server->lifecycle.commit->count;
}

void pc_lifecycle_advance(pc_lifecycle *control) {
    pc_server *server = control->server;
    const pc_run *run = pc_server_default_run(server);
    double now = pc_clock_now();
    bool is_wished = false;
    for (size_t i = control->wishes.len; i-- > 0 && !control->is_saving;) {
        pc_control_request *wish = &control->wishes.items[i];
        if (!wish->has_looked && pc_watch_has_looked(&server->watch, wish->sequence)) {
            wish->has_looked = true;
            wish->missed_some = has_silent_process(server);
            wish->failure = pc_tree_protocol_errors(&server->watch.relay).failure;
            /* Beside uploads, the files' sum shows after the batch at hand and the next. */
            wish->epoch = run ? run->record.epoch + 2 : 0;
        }
        bool is_summed = has_summed(server, run, wish);
        if (now < wish->deadline && !control->end_deadline && !(wish->has_looked && is_summed))
            continue;
        if (!is_summed)
            pc_error_set(&wish->failure, PC_ERR_IO, "uploads were still being added");
        else if (run && run->failure.code && wish->kind != PC_CONTROL_CLEAR)
            wish->failure = run->failure;
        is_wished |= wish->is_being_saved = wish->kind != PC_CONTROL_CLEAR;
        if (wish->kind == PC_CONTROL_CLEAR)
            grant(control, i);
    }
    if (!control->is_saving &&
        (is_wished || (control->is_dirty && now >= control->next_save && !control->is_stopping)))
        begin_save(control, run, is_wished);
    if (control->end_deadline)
        finish_if_idle(control, now);
}

void pc_lifecycle_add_warning(const pc_lifecycle *control, pc_buffer *out) {
    const pc_run *run = pc_server_default_run(control->server);
    const pc_snapshot *sum = run ? run->snapshot : NULL;
    pc_poll_errors trouble = pc_tree_protocol_errors(&control->server->watch.relay);
    size_t flawed = (size_t)trouble.flawed_files;
    pc_buffer text = {0};
    if (run && run->failure.code)
        trouble.failure = run->failure;
    if (trouble.failure.code)
        pc_buffer_printf(&text, "; the sum is out of date: %s", trouble.failure.text);
    if (sum && sum->mismatch.code)
        pc_buffer_printf(&text, "; %s", sum->mismatch.text);
    if (flawed)
        pc_buffer_printf(&text, "; %zu unreadable file%s left out or out of date: %s%s", flawed,
                         flawed == 1 ? " is" : "s are", trouble.example.text,
                         flawed == 1 ? "" : ", ...");
    if (sum && pc_snapshot_repeats_ranks(sum))
        pc_buffer_add_text(&text, "; " PC_REPEATED_RANKS);
    if (text.len)
        pc_text_add_printable(out, pc_bytes_slice(pc_buffer_bytes(&text), strlen("; "), text.len));
    pc_buffer_free(&text);
}
