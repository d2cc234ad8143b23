/* A run's totals, as JSON or as a line of text. */
#include "base/text.h"
#include "daemon/api/api.h"
#include "report/render/fields.h"

#include <errno.h>
#include <inttypes.h>

void pc_totals_put(pc_json_writer *json, const pc_totals *totals) {
    pc_json_put_integer(json, "ranks", totals->ranks);
    pc_json_put_integer(json, "functions", totals->functions);
    pc_json_put_value(json, "calls", totals->calls, PC_ONE);
    pc_json_put_value(json, "seconds", totals->seconds, PC_SECOND);
}

static void put_metrics(pc_json_writer *json, const pc_profile *profile) {
    pc_json_begin_array(json, "metrics");
    for (uint32_t metric = 0; metric < profile->dictionary.metrics.len; metric++) {
        if (!pc_values_have_metric(&profile->values, metric))
            continue;
        pc_json_begin_object(json, NULL);
        pc_put_metric(json, "name", &profile->dictionary, metric,
                      pc_values_total(&profile->values, metric));
        pc_json_end_object(json);
    }
    pc_json_end_array(json);
}

static void put_ranks(pc_json_writer *json, const char *key, const pc_rankset *ranks) {
    pc_json_begin_array(json, key);
    for (size_t i = 0; i < ranks->len; i++)
        for (uint32_t rank = ranks->items[i].first; rank <= ranks->items[i].last; rank++)
            pc_json_put_integer(json, NULL, rank);
    pc_json_end_array(json);
}

static void put_stuck(pc_json_writer *json, const pc_stuck *stuck) {
    if (!stuck->is_stuck) {
        pc_json_put_null(json, "stuck");
        return;
    }
    pc_json_begin_object(json, "stuck");
    pc_json_put_string(json, "suspects", stuck->suspects);
    pc_json_put_double(json, "seconds", stuck->seconds);
    pc_json_put_string(json, "verdict", stuck->verdict);
    pc_json_end_object(json);
}

/* On one line, as an event needs it. `watching` is NULL unless the run is the watched one. */
static void add_json(const pc_server *watching, const pc_run_record *record,
                     const pc_snapshot *snapshot, pc_buffer *out) {
    static const pc_server none_stale;
    const pc_server *server = watching ? watching : &none_stale;
    pc_rankset dumps = {0};
    for (size_t i = 0; i < server->stale.len; i++)
        if (!pc_rankset_unite(&dumps, &server->stale.items[i].dumps))
            out->failure = ENOMEM;
    pc_json_writer json = {out};
    pc_json_begin_object(&json, NULL);
    pc_json_put_integer(&json, "epoch", record->epoch);
    pc_totals_put(&json, &snapshot->totals);
    put_ranks(&json, "stale_ranks", &server->stale_ranks);
    pc_json_put_double(&json, "stale_since", pc_stale_since(&server->stale));
    put_ranks(&json, "stale_dumps", &dumps);
    pc_json_put_double(&json, "updated", record->updated);
    put_stuck(&json, &snapshot->stuck);
    put_metrics(&json, &snapshot->profile);
    pc_json_end_object(&json);
    pc_rankset_free(&dumps);
}

static void add_text(const pc_run_record *record, const pc_snapshot *snapshot, pc_buffer *out) {
    const pc_totals *totals = &snapshot->totals;
    const pc_profile *profile = &snapshot->profile;
    pc_buffer_printf(out, "%zu rank%s, %zu function%s", totals->ranks, pc_plural(totals->ranks),
                     totals->functions, pc_plural(totals->functions));
    for (uint32_t metric = 0; metric < profile->dictionary.metrics.len; metric++) {
        if (!pc_values_have_metric(&profile->values, metric))
            continue;
        pc_buffer_add_text(out, ", ");
        pc_text_add_printable(out, pc_metric_name(&profile->dictionary, metric));
        pc_buffer_printf(
            out, " %s",
            pc_figure_of(&profile->dictionary, metric, pc_values_total(&profile->values, metric))
                .text);
    }
    pc_buffer_printf(out, " (epoch %" PRIu64 ")\n", record->epoch);
    if (snapshot->stuck.is_stuck) {
        pc_text_add_printable(out, pc_bytes_of(snapshot->stuck.verdict));
        pc_buffer_add_byte(out, '\n');
    }
}

void pc_totals_add_json(const pc_server *server, pc_run *run, pc_buffer *out) {
    if (run->totals.failure)
        pc_buffer_free(&run->totals);
    if (!run->totals.len)
        add_json(run->is_watched ? server : NULL, &run->record, run->snapshot, &run->totals);
    pc_buffer_add_bytes(out, pc_buffer_bytes(&run->totals));
    if (run->totals.failure)
        out->failure = run->totals.failure;
}

bool pc_render_totals(pc_rendering *rendering, pc_error *err) {
    (void)err;
    if (pc_wants_text(rendering->request)) {
        rendering->type = PC_TEXT;
        add_text(&rendering->record, rendering->snapshot, &rendering->out);
    } else {
        add_json(NULL, &rendering->record, rendering->snapshot, &rendering->out);
    }
    return true;
}

static void answer_totals(pc_request *request, const pc_task *task, pc_run *run) {
    (void)task;
    const pc_server *server = request->context;
    pc_buffer body = {0};
    bool is_text = pc_wants_text(request);
    if (is_text)
        add_text(&run->record, run->snapshot, &body);
    else
        pc_totals_add_json(server, run, &body);
    if (run->is_watched)
        pc_add_staleness(server, request);
    pc_answer(request, is_text ? PC_TEXT : PC_JSON, &body);
}

/* On the loop, so that it waits for nothing. */
void pc_api_totals(pc_server *server, pc_request *request) {
    pc_answer_when_loaded(server, request, answer_totals);
}
