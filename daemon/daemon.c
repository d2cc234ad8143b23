#include "daemon/daemon.h"

#include "base/clock.h"
#include "base/env/path_pattern.h"
#include "base/log.h"
#include "daemon/api/api.h"
#include "daemon/client/discovery.h"
#include "job/input/response_file.h"
#include "job/output/formats.h"
#include "job/rpc/collective.h"
#include "mpi/init.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEARTBEAT_MS = 5000, SPARE_FILES = 256 };
/* How long the announcement waits for the first totals, which a script will ask for at once. */
static const double longest_first_look = 2;
/* How long a daemon that is otherwise done waits for cancelled reports to end. */
static const double longest_report_end = 0.5;
static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};

typedef struct {
    pc_server server;
    pc_commit commit;
    pc_buffer certificate, key;
    uv_signal_t signals[PC_COUNT(signals)];
    uv_timer_t heartbeat;
    pc_connection connection;
    uint64_t first_look;
    double announce_by; /* 0 once it is announced */
    double exit_by;     /* 0 until only reports are left to wait for */
    bool could_not_announce;
    bool has_warned; /* of repeated ranks */
} daemon_state;

pc_daemon_options pc_daemon_defaults(void) {
    return (pc_daemon_options){.interval = 2,
                               .save_every = 10,
                               .runs = {.body_limit = 256 << 20, .memory_limit = 160 << 20},
                               .connection_limit = 4096,
                               .queue_limit = 2048,
                               .idle_limit = 60,
                               .report_limit = 120};
}

/* `view` needs one only for `query url`, when it prints no login code. */
static bool has_connection_file(const daemon_state *d) {
    return !d->server.options->finished || !*d->server.access.code;
}

static void print_url(const daemon_state *d) {
    const pc_access *access = &d->server.access;
    printf("%s/%s%s\n", d->connection.url, *access->code ? "?token=" : "", access->code);
    if (*access->token && !*access->code) {
        printf("For a URL that logs you in, run: profconcat query url --connection-file '");
        for (const char *c = d->connection.file.text; *c; c++) {
            if (*c == '\'') /* quoted for a shell */
                printf("'\\'");
            putchar(*c);
        }
        printf("'\n");
    }
    fflush(stdout);
}

static void log_start(const daemon_state *d) {
    const pc_server *server = &d->server;
    const pc_merge_options *merge_options = server->merge_options;
    const char *store = server->options->runs.store;
    if (server->options->finished) {
        pc_log_info(merge_options->quiet, "serving the page until Ctrl-C%s",
                    *server->access.code ? "; the URL lets one browser in" : "");
        return;
    }
    if (merge_options->inputs.len)
        pc_log_info(merge_options->quiet, "watching %s%s%s", merge_options->inputs.items[0],
                    merge_options->inputs.len > 1 ? " and more" : "",
                    merge_options->outputs.len ? "" : "; no output is written (-o FILE names one)");
    pc_log_info(merge_options->quiet, "serving %s; uploads are kept in %s%s; connection file %s",
                d->connection.url, store ? store : "memory only (--store DIR keeps them)",
                *server->access.token ? "" : "; anyone who can reach it may use it",
                d->connection.file.text);
}

static void announce(daemon_state *d) {
    pc_server *server = &d->server;
    pc_error err;
    d->announce_by = 0;
    log_start(d);
    print_url(d);
    if (has_connection_file(d) && !pc_connection_write(&d->connection, &err)) {
        d->could_not_announce = true;
        pc_log_error("%s", err.text);
        pc_lifecycle_request(&server->lifecycle, PC_CONTROL_STOP, NULL);
    } else if (server->options->open_page) {
        char url[sizeof d->connection.url + sizeof "/?token=" + PC_CODE_SIZE];
        snprintf(url, sizeof url, "%s/?token=%s", d->connection.url, server->access.browser_code);
        server->options->open_page(url);
    }
}

static void answer_control(pc_request *request, pc_control_kind kind, const pc_error *outcome) {
    if (!outcome->code)
        pc_api_confirm(request, kind != PC_CONTROL_CLEAR);
    else if (outcome->code == PC_ERR_LIMIT)
        pc_refuse(request, PC_HTTP_UNAVAILABLE, outcome->text);
    else if (outcome->code != PC_ERR_EMPTY)
        pc_refuse(request, PC_HTTP_SERVER_ERROR, outcome->text);
    else if (kind == PC_CONTROL_STOP)
        pc_api_confirm(request, false);
    else
        pc_refuse(request, PC_HTTP_CONFLICT, outcome->text);
}

static void log_stuck(const daemon_state *d, pc_run *run) {
    if (!run->snapshot || run->snapshot->stuck.is_stuck == run->was_stuck)
        return;
    run->was_stuck = run->snapshot->stuck.is_stuck;
    if (run->was_stuck)
        pc_log_warning("run %s: %s", run->record.name, run->snapshot->stuck.verdict);
    else
        pc_log_info(d->server.merge_options->quiet, "run %s has moved on", run->record.name);
}

static void on_run_changed(void *context, pc_run *run) {
    daemon_state *d = context;
    log_stuck(d, run);
    if (strcmp(run->record.name, PC_DEFAULT_RUN) == 0) {
        bool repeats = run->snapshot && pc_snapshot_repeats_ranks(run->snapshot);
        if (repeats && !d->has_warned)
            pc_log_warning("%s", PC_REPEATED_RANKS);
        d->has_warned = repeats;
        d->server.lifecycle.is_dirty = true;
    }
    pc_events_publish(&d->server, run);
}

static void update_staleness(pc_server *server, pc_run *run) {
    pc_rankset ranks = {0};
    pc_stale_list_free(&server->stale);
    pc_tree_protocol_list_stale(&server->watch.protocol, &server->stale);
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
    daemon_state *d = context;
    pc_server *server = &d->server;
    pc_run *run = pc_runs_default(&server->runs);
    update_staleness(server, run);
    pc_snapshot *sum =
        server->options->finished ? server->options->finished : server->watch.snapshot;
    if (run && run->watched != sum)
        pc_run_set_watched(run, sum);
    /* A detailed sum needs every process, and must not wait for one that is stale. */
    if (server->stale.len || server->lifecycle.is_stopping)
        pc_watch_cancel_details(&server->watch);
    if (d->announce_by &&
        (pc_watch_has_looked(&server->watch, d->first_look) || pc_clock_now() > d->announce_by))
        announce(d);
    if (server->watch.protocol.wants_stop && !server->lifecycle.is_stopping)
        pc_lifecycle_request(&server->lifecycle, PC_CONTROL_STOP, NULL);
    bool has_stopped = pc_lifecycle_advance(&server->lifecycle);
    if (!has_stopped || server->watch.detail_requests || server->runs.queue.active)
        return;
    if (!d->exit_by)
        d->exit_by = pc_clock_now() + longest_report_end;
    if (!server->renderings.active || pc_clock_now() > d->exit_by)
        uv_stop(&server->loop);
}

static void on_signal(uv_signal_t *handle, int number) {
    pc_lifecycle *lifecycle = handle->data;
    if (number == SIGUSR1 || !lifecycle->is_stopping)
        pc_lifecycle_request(lifecycle, number == SIGUSR1 ? PC_CONTROL_DUMP : PC_CONTROL_STOP,
                             NULL);
}

static void on_heartbeat(uv_timer_t *timer) {
    daemon_state *d = timer->data;
    pc_server *server = &d->server;
    /* Clients on other hosts tell by its age whether the daemon lives. */
    if (!d->announce_by && !d->could_not_announce && has_connection_file(d))
        utimensat(AT_FDCWD, d->connection.file.text, NULL, 0);
    pc_events_keep_alive(server);
    if (server->lifecycle.is_stopping)
        return;
    pc_run_retry(pc_runs_default(&server->runs));
    pc_runs_prune(&server->runs);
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

static bool read_certificate(daemon_state *d, pc_error *err) {
    const pc_daemon_options *options = d->server.options;
    if (!pc_file_read(options->certificate, &d->certificate, err) ||
        !pc_file_read(options->key, &d->key, err))
        return false;
    return pc_path_resolve(options->certificate, &d->connection.certificate, err);
}

static bool start_http(daemon_state *d, pc_error *err) {
    pc_server *server = &d->server;
    const pc_daemon_options *options = server->options;
    const pc_address *address = &server->access.address;
    if (options->certificate && !read_certificate(d, err))
        return false;
    if (!pc_address_listen(&server->access.address, options->listen, err))
        return false;
    if (!pc_access_init(&server->access, options, STDOUT_FILENO, err))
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
    server->http = pc_http_start(&server->loop, &setup, err);
    if (!server->http)
        return false;
    if (!has_connection_file(d))
        return true;
    return pc_connection_prepare(connection, options->connection_file, options->finished, err);
}

static bool open_runs(daemon_state *d, pc_error *err) {
    pc_server *server = &d->server;
    pc_runs *runs = &server->runs;
    *runs = (pc_runs){&server->options->runs,
                      *server->merge_options,
                      {&server->loop, PC_WIDE_QUEUE},
                      on_run_changed,
                      d};
    runs->merge_options.only_ranks = (pc_rankset){0}; /* it selects files */
    if (!pc_runs_open(runs, err))
        return false;
    if (!server->merge_options->inputs.len && !server->options->finished)
        return true;
    pc_run *run = pc_runs_get(runs, pc_bytes_of(PC_DEFAULT_RUN));
    if (!run)
        return pc_fail_nomem(err);
    run->is_watched = true;
    return true;
}

static void begin(daemon_state *d) {
    pc_server *server = &d->server;
    server->renderings = (pc_work_queue){&server->loop, PC_WIDE_QUEUE};
    pc_lifecycle_init(&server->lifecycle, &d->commit, &server->watch, &server->runs,
                      server->options->save_every, answer_control);
    for (size_t i = 0; i < PC_COUNT(signals); i++) {
        uv_signal_init(&server->loop, &d->signals[i]);
        d->signals[i].data = &server->lifecycle;
        if (signals[i] != SIGHUP || signal(SIGHUP, SIG_IGN) != SIG_IGN) /* as under nohup */
            uv_signal_start(&d->signals[i], on_signal, signals[i]);
    }
    uv_timer_init(&server->loop, &d->heartbeat);
    d->heartbeat.data = d;
    uv_timer_start(&d->heartbeat, on_heartbeat, HEARTBEAT_MS, HEARTBEAT_MS);
    d->first_look = pc_watch_look(&server->watch);
    d->announce_by = pc_clock_now() + longest_first_look;
    pc_runs_begin(&server->runs);
}

static _Noreturn void abort_all(daemon_state *d) {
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

/* Frees nothing that a report's thread may still use, and does not join that thread. */
static _Noreturn void exit_during_reports(daemon_state *d, pc_exit status) {
    pc_topology *topology = d->commit.topology;
    pc_http_flush(d->server.http);
    pc_store_close(d->server.runs.store);
    pc_tree_protocol_close(&d->server.watch.protocol);
    pc_commit_free(&d->commit);
    pc_stop_workers(topology);
    pc_mpi_session_exit(topology, (int)status);
}

static pc_exit serve(daemon_state *d) {
    pc_server *server = &d->server;
    begin(d);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    if (has_connection_file(d))
        pc_connection_remove(&d->connection);
    pc_events_end(server);
    if (server->lifecycle.must_abort)
        abort_all(d);
    bool has_failed = server->lifecycle.has_failed || d->could_not_announce;
    pc_exit status = has_failed ? PC_EXIT_FAILED : server->options->exit_status;
    if (server->renderings.active)
        exit_during_reports(d, status);
    return status;
}

static bool prepare_options(pc_merge_options *merge_options, pc_error *err) {
    pc_texts inputs = {0};
    bool ok = pc_response_files_expand(&merge_options->inputs, &inputs, &merge_options->arena, err);
    free(merge_options->inputs.items);
    merge_options->inputs = inputs;
    merge_options->keep |= PC_KEEP_SPREAD | PC_KEEP_SELF_VALUES;
    if (!ok)
        return false;
    for (size_t i = 0; i < merge_options->outputs.len; i++) {
        const char *output = merge_options->outputs.items[i];
        if (pc_pattern_has_rank(pc_bytes_of(output)) || pc_file_is_stream(output))
            return pc_fail(err, PC_ERR_USAGE, "%s: the daemon's output is one regular file",
                           output);
    }
    return pc_output_prepare_options(merge_options, err);
}

static bool start(daemon_state *d, pc_topology *topology, pc_merge_options *merge_options,
                  pc_error *err) {
    pc_server *server = &d->server;
    if (!prepare_options(merge_options, err) ||
        !pc_commit_open(&d->commit, topology, merge_options, 0, NULL, err))
        return false;
    d->commit.is_live = true;
    if (!open_runs(d, err) || !start_http(d, err))
        return false;
    return pc_watch_start(&server->watch, &server->loop, &d->commit, server->options->interval,
                          pc_clock_now, on_watch, d, err);
}

static void end(daemon_state *d) {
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
    free(server->lifecycle.requests.items);
    pc_commit_free(&d->commit);
    pc_buffer_free(&d->certificate);
    pc_buffer_free(&d->key);
}

pc_exit pc_daemon_run(pc_topology *topology, pc_merge_options *merge_options,
                      const pc_daemon_options *options) {
    daemon_state d = {.server = {options, merge_options}};
    pc_error err;
    signal(SIGPIPE, SIG_IGN);
    int failure = uv_loop_init(&d.server.loop); /* libuv returns its errors, and sets no errno */
    if (failure) {
        pc_error_set(&err, PC_ERR_IO, "cannot start the event loop: %s", uv_strerror(failure));
        return pc_job_fail(&err);
    }
    pc_exit status = start(&d, topology, merge_options, &err) ? serve(&d) : pc_job_fail(&err);
    end(&d);
    return status;
}
