/* /metrics, in Prometheus's text format. No label depends on what clients send, so the number of
 * series is fixed. */
#include "daemon/api/api.h"

#include <inttypes.h>

static void add_gauge(pc_buffer *out, const char *name, const char *help, double value) {
    pc_buffer_printf(out, "# HELP profconcat_%s %s\n# TYPE profconcat_%s gauge\n", name, help,
                     name);
    pc_buffer_printf(out, "profconcat_%s %.17g\n", name, value);
}

static void add_default_run(const pc_run *run, pc_buffer *out) {
    const pc_totals *totals = &run->snapshot->totals;
    add_gauge(out, "epoch", "How often the default run has changed.", (double)run->record.epoch);
    add_gauge(out, "ranks", "Profiled ranks in the default run.", (double)totals->ranks);
    add_gauge(out, "functions", "Functions in the default run.", (double)totals->functions);
    add_gauge(out, "calls", "Calls in the default run.", pc_value_to_double(totals->calls, PC_ONE));
    add_gauge(out, "profiled_seconds", "Time in the default run, summed over its ranks.",
              pc_value_to_double(totals->seconds, PC_SECOND));
    add_gauge(out, "last_change_timestamp_seconds", "When the default run last changed.",
              run->record.updated);
    add_gauge(out, "stuck", "1 if the default run's last dumps show a stuck job.",
              run->snapshot->stuck.is_stuck);
    add_gauge(out, "stuck_seconds", "For how long it had been stuck.",
              run->snapshot->stuck.seconds);
}

/* A job that was killed stays stuck in its last dumps, and must not keep an alert raised. */
static bool is_stuck_now(const pc_run *run) {
    return pc_run_is_shown(run) && run->snapshot && run->snapshot->stuck.is_stuck &&
           pc_unix_time() < run->snapshot->stuck.overdue;
}

void pc_api_metrics(pc_server *server, pc_request *request) {
    static const int classes[] = {2, 4, 5};
    pc_buffer out = {0};
    double runs = 0;
    double bytes = 0;
    double stuck = 0;
    for (size_t i = 0; i < server->runs.by_name.len; i++) {
        runs += pc_run_is_shown(server->runs.by_name.items[i]);
        stuck += is_stuck_now(server->runs.by_name.items[i]);
        bytes += (double)server->runs.by_name.items[i]->record.bytes;
    }
    add_gauge(&out, "runs", "Runs that are shown.", runs);
    add_gauge(&out, "stuck_runs", "Runs that are stuck, and whose dumps still come.", stuck);
    add_gauge(&out, "uploaded_bytes", "Size of the uploads that count.", bytes);
    add_gauge(&out, "queued_uploads", "Uploads waiting to be read.", (double)server->runs.queued);
    add_gauge(&out, "connections", "Open connections.", (double)pc_http_connections(server->http));
    add_gauge(&out, "stale_ranks", "Processes of the daemon that are silent or behind.",
              (double)pc_rankset_size(&server->stale_ranks));
    const pc_run *run = pc_runs_default(&server->runs);
    if (run && run->snapshot)
        add_default_run(run, &out);
    pc_buffer_add_text(&out, "# HELP profconcat_responses_total Answers by class of status.\n"
                             "# TYPE profconcat_responses_total counter\n");
    for (size_t i = 0; i < PC_COUNT(classes); i++)
        pc_buffer_printf(&out, "profconcat_responses_total{status=\"%dxx\"} %" PRIu64 "\n",
                         classes[i], server->answers[classes[i]]);
    pc_answer(request, "text/plain; version=0.0.4; charset=utf-8", &out);
}
