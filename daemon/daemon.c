#include "daemon/daemon.h"

#include "base/clock.h"
#include "base/env/path_pattern.h"
#include "base/log.h"
#include "daemon/api/api.h"
#include "daemon/client/discovery.h"
#include "job/input/response_file.h"
#include "job/output/formats.h"
#include "mpi/init.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEARTBEAT_MS = 5000, SPARE_FILES = 256 };
/* How long the announcement waits for the first totals, which a script will ask for at once. */
static const double first_look_patience = 2;
static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};

typedef struct {
    pc_server server;
    pc_commit commit;
    pc_buffer certificate, key;
    uv_signal_t signals[PC_COUNT(signals)];
    uv_timer_t heartbeat;
    pc_connection connection;
    uint64_t first_ticket;
    double announce_by; /* 0 once it is announced */
    bool could_not_announce;
} life;

pc_daemon_options pc_daemon_defaults(void) {
    return (pc_daemon_options){.interval = 2,
                               .save_every = 10,
                               .runs = {.body_limit = 256 << 20},
                               .connection_limit = 4096,
                               .queue_limit = 2048,
                               .idle_limit = 60};
}

/* It leaves no connection file, so that `push` and `query` never take it for a daemon. */
static void announce_page(const life *d) {
    const pc_access *access = &d->server.access;
    const char *url = d->connection.url;
    pc_log_info(d->server.job->quiet, "serving the page until Ctrl-C; the URL lets one browser in");
    printf("%s/?token=%s\n", url, access->code);
    fflush(stdout);
    pc_buffer own = {0};
    pc_buffer_printf(&own, "%s/?token=%s", url, access->browser_code);
    if (d->server.options->open_page)
        d->server.options->open_page(pc_buffer_text(&own));
    pc_buffer_free(&own);
}

static void announce(life *d) {
    const pc_server *server = &d->server;
    const pc_access *access = &server->access;
    const char *store = server->options->runs.store;
    pc_error err;
    const pc_merge_options *job = server->job;
    d->announce_by = 0;
    if (server->options->finished) {
        announce_page(d);
        return;
    }
    if (job->inputs.len)
        pc_log_info(job->quiet, "watching %s%s%s", job->inputs.items[0],
                    job->inputs.len > 1 ? " and more" : "",
                    job->outputs.len ? "" : "; no output is written (-o FILE names one)");
    pc_log_info(server->job->quiet, "serving %s; uploads are kept in %s%s; connection file %s",
                d->connection.url, store ? store : "memory only (--store DIR keeps them)",
                *access->token ? "" : "; anyone who can reach it may use it",
                d->connection.file.text);
    printf("%s/%s%s\n", d->connection.url, *access->code ? "?token=" : "", access->code);
    fflush(stdout);
    d->could_not_announce = !pc_connection_write(&d->connection, &err);
    if (d->could_not_announce) {
        pc_log_error("%s", err.text);
        pc_lifecycle_request(&d->server.lifecycle, PC_CONTROL_STOP, NULL);
    }
}

static void on_run_changed(void *context, pc_run *run) {
    pc_server *server = context;
    pc_lifecycle *control = &server->lifecycle;
    if (strcmp(run->record.name, PC_DEFAULT_RUN) == 0) {
        bool repeats = run->snapshot && pc_snapshot_repeats_ranks(run->snapshot);
        if (repeats && !control->has_warned)
            pc_log_warning("%s", PC_REPEATED_RANKS);
        control->has_warned = repeats;
        control->is_dirty = true;
    }
    pc_events_publish(server, run);
}

static void update_staleness(pc_server *server, pc_run *run) {
    pc_rankset ranks = {0};
    pc_stale_list_free(&server->stale);
    pc_tree_protocol_list_stale(&server->watch.relay, &server->stale);
    for (size_t i = 0; i < server->stale.len; i++)
        pc_rankset_unite(&ranks, &server->stale.items[i].processes);
    size_t size = pc_rankset_size(&ranks);
    bool differs = size != pc_rankset_size(&server->stale_ranks) ||
                   size != pc_rankset_overlap(&ranks, &server->stale_ranks);
    pc_rankset_free(&server->stale_ranks);
    server->stale_ranks = ranks;
    if (differs && run) {
        run->totals.len = 0;
        pc_events_publish(server, run);
    }
}

static void on_watch(void *context) {
    life *d = context;
    pc_server *server = &d->server;
    pc_run *run = pc_server_default_run(server);
    update_staleness(server, run);
    pc_snapshot *sum =
        server->options->finished ? server->options->finished : server->watch.snapshot;
    if (run && run->watched != sum)
        pc_run_set_watched(run, sum);
    pc_details_advance(&server->details, &server->watch,
                       server->stale.len || server->lifecycle.end_deadline);
    if (d->announce_by &&
        (pc_watch_has_looked(&server->watch, d->first_ticket) || pc_clock_now() > d->announce_by))
        announce(d);
    if (server->watch.relay.wants_stop && !server->lifecycle.is_stopping)
        pc_lifecycle_request(&server->lifecycle, PC_CONTROL_STOP, NULL);
    pc_lifecycle_advance(&server->lifecycle);
}

static void on_signal(uv_signal_t *handle, int number) {
    pc_lifecycle *control = handle->data;
    if (number == SIGUSR1 || !control->is_stopping)
        pc_lifecycle_request(control, number == SIGUSR1 ? PC_CONTROL_DUMP : PC_CONTROL_STOP, NULL);
}

static void on_heartbeat(uv_timer_t *timer) {
    life *d = timer->data;
    pc_server *server = &d->server;
    /* Clients on other hosts tell by its age whether the daemon lives. */
    if (!d->announce_by && !d->could_not_announce && !server->options->finished)
        utimensat(AT_FDCWD, d->connection.file.text, NULL, 0);
    pc_events_beat(server);
    if (server->lifecycle.is_stopping)
        return;
    pc_run_retry(pc_server_default_run(server));
    pc_runs_tidy(&server->runs);
}

/* As many as asked for, or as this process may open. */
static uint32_t allow_connections(uint32_t wanted) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return wanted;
    files.rlim_cur = PC_MAX(files.rlim_cur, PC_MIN(files.rlim_max, (rlim_t)wanted + SPARE_FILES));
    setrlimit(RLIMIT_NOFILE, &files);
    rlim_t spare = PC_MIN(SPARE_FILES, files.rlim_cur / 2);
    return (uint32_t)PC_MIN(wanted, files.rlim_cur - spare);
}

static bool start_http(life *d, pc_error *err) {
    pc_server *server = &d->server;
    const pc_daemon_options *options = server->options;
    const pc_address *address = &server->access.address;
    if ((options->certificate && (!pc_file_read(options->certificate, &d->certificate, err) ||
                                  !pc_file_read(options->key, &d->key, err))) ||
        !pc_address_listen(&server->access.address, options->listen, err) ||
        !pc_access_init(&server->access, options, err))
        return false;
    pc_http_setup setup = {.socket = address->socket,
                           .certificate =
                               options->certificate ? pc_buffer_text(&d->certificate) : NULL,
                           .key = pc_buffer_text(&d->key),
                           .body_limit = options->runs.body_limit,
                           .connection_limit = allow_connections(options->connection_limit),
                           .idle_limit = options->idle_limit,
                           .context = server,
                           .admit = pc_routes_admit,
                           .handle = pc_routes_handle,
                           .refuse = pc_refuse,
                           .closed = pc_events_forget};
    pc_connection *connection = &d->connection;
    snprintf(connection->url, sizeof connection->url, "http%s://%s:%u",
             options->certificate ? "s" : "", address->host, address->port);
    snprintf(connection->token, sizeof connection->token, "%s", server->access.token);
    return (server->http = pc_http_start(&server->loop, &setup, err)) &&
           (!options->certificate ||
            pc_path_resolve(options->certificate, &connection->certificate, err)) &&
           (options->finished || pc_connection_prepare(connection, options->connection_file, err));
}

static bool open_runs(pc_server *server, pc_error *err) {
    pc_runs *runs = &server->runs;
    *runs = (pc_runs){&server->options->runs,
                      *server->job,
                      {&server->loop, PC_LANE_WIDTH},
                      on_run_changed,
                      server};
    runs->job.only_ranks = (pc_rankset){0}; /* it selects files */
    if (!pc_runs_open(runs, err))
        return false;
    bool has_files = server->job->inputs.len || server->options->finished;
    pc_run *run = has_files ? pc_runs_get(runs, pc_bytes_of(PC_DEFAULT_RUN)) : NULL;
    if (run)
        run->is_watched = true;
    return run || !has_files || pc_fail_nomem(err);
}

static void begin(life *d) {
    pc_server *server = &d->server;
    server->renderings = (pc_work_queue){&server->loop, PC_LANE_WIDTH};
    pc_lifecycle_init(&server->lifecycle, server, &d->commit);
    for (size_t i = 0; i < PC_COUNT(signals); i++) {
        uv_signal_init(&server->loop, &d->signals[i]);
        d->signals[i].data = &server->lifecycle;
        if (signals[i] != SIGHUP || signal(SIGHUP, SIG_IGN) != SIG_IGN) /* as under nohup */
            uv_signal_start(&d->signals[i], on_signal, signals[i]);
    }
    uv_timer_init(&server->loop, &d->heartbeat);
    d->heartbeat.data = d;
    uv_timer_start(&d->heartbeat, on_heartbeat, HEARTBEAT_MS, HEARTBEAT_MS);
    d->first_ticket = pc_watch_look(&server->watch);
    d->announce_by = pc_clock_now() + first_look_patience;
    pc_runs_begin(&server->runs);
}

static _Noreturn void abort_team(life *d) {
    pc_server *server = &d->server;
    pc_buffer ranks = {0};
    pc_topology_describe_ranks(d->commit.topology, &server->stale_ranks, &ranks);
    pc_log_error("%s did not finish in time, so all are ended by force%s",
                 server->stale_ranks.len ? pc_buffer_text(&ranks) : "some process",
                 server->lifecycle.has_saved && !server->lifecycle.has_failed
                     ? "; the outputs are saved, with the last that was heard"
                     : "");
    pc_http_flush(server->http);
    pc_mpi_session_abort(d->commit.topology);
}

static pc_exit serve(life *d) {
    pc_server *server = &d->server;
    begin(d);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    if (!server->options->finished)
        pc_connection_remove(&d->connection);
    pc_events_end(server);
    if (server->lifecycle.must_abort)
        abort_team(d);
    return server->lifecycle.has_failed || d->could_not_announce ? PC_EXIT_FAILED : PC_EXIT_OK;
}

static bool prepare_job(pc_merge_options *job, pc_error *err) {
    pc_texts inputs = {0};
    bool ok = pc_response_files_expand(&job->inputs, &inputs, &job->arena, err);
    free(job->inputs.items);
    job->inputs = inputs;
    job->keep |= PC_KEEP_SPREAD;
    for (size_t i = 0; ok && i < job->outputs.len; i++)
        if (pc_pattern_has_rank(pc_bytes_of(job->outputs.items[i])) ||
            pc_file_is_stream(job->outputs.items[i]))
            ok = pc_fail(err, PC_ERR_USAGE, "%s: the daemon's output is one regular file",
                         job->outputs.items[i]);
    return ok && pc_output_prepare_job(job, err);
}

static void end(life *d) {
    pc_server *server = &d->server;
    server->lifecycle.end_deadline = pc_clock_now(); /* late requests are refused */
    if (server->http)
        pc_http_finish(server->http);
    else
        pc_loop_finish(&server->loop);
    pc_runs_close(&server->runs);
    pc_watch_free(&server->watch);
    pc_stale_list_free(&server->stale);
    pc_rankset_free(&server->stale_ranks);
    free(server->streams.items);
    free(server->lifecycle.wishes.items);
    pc_commit_free(&d->commit);
    pc_buffer_free(&d->certificate);
    pc_buffer_free(&d->key);
}

pc_exit pc_daemon_run(pc_topology *topology, pc_merge_options *job,
                      const pc_daemon_options *options) {
    life d = {.server = {options, job}};
    pc_error err;
    signal(SIGPIPE, SIG_IGN);
    int failure = uv_loop_init(&d.server.loop); /* libuv returns its errors, and sets no errno */
    if (failure) {
        pc_error_set(&err, PC_ERR_IO, "cannot start the event loop: %s", uv_strerror(failure));
        return pc_job_fail(&err);
    }
    bool ok = prepare_job(job, &err) && pc_commit_open(&d.commit, topology, job, 0, &err) &&
              open_runs(&d.server, &err) && start_http(&d, &err) &&
              pc_watch_start(&d.server.watch, &d.server.loop, &d.commit, options->interval,
                             on_watch, &d, &err);
    pc_exit status = ok ? serve(&d) : pc_job_fail(&err);
    end(&d);
    return status;
}
