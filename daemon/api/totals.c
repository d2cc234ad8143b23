#include "base/text.h"
#include "daemon/api/api.h"
#include "report/render/format_number.h"
#include "report/render/json_values.h"

#include <inttypes.h>

void pc_totals_add_members(const pc_totals *totals, pc_buffer *out) {
    pc_buffer_printf(out, "\"ranks\": %zu, \"functions\": %zu, \"calls\": ", totals->ranks,
                     totals->functions);
    pc_json_value(out, totals->calls, PC_ONE);
    pc_buffer_add_text(out, ", \"seconds\": ");
    pc_json_value(out, totals->seconds, PC_SECOND);
}

static void add_metrics(const pc_profile *profile, pc_buffer *out) {
    const pc_dictionary *dictionary = &profile->dictionary;
    const char *separator = "";
    pc_buffer_add_text(out, ", \"metrics\": [");
    for (uint32_t metric = 0; metric < dictionary->metrics.len; metric++) {
        if (!pc_values_have_metric(&profile->values, metric))
            continue;
        pc_buffer_printf(out, "%s{\"name\": ", separator);
        pc_text_add_json(out, pc_metric_name(dictionary, metric));
        pc_buffer_add_text(out, ", \"unit\": ");
        pc_text_add_json(out, pc_metric_unit(dictionary, metric));
        pc_buffer_add_text(out, ", \"total\": ");
        pc_json_value(out, pc_values_total(&profile->values, metric),
                      pc_metric_scale(dictionary, metric));
        pc_buffer_add_text(out, "}");
        separator = ", ";
    }
    pc_buffer_add_text(out, "]");
}

static void add_ranks(const char *key, const pc_rankset *ranks, pc_buffer *out) {
    const char *separator = "";
    pc_buffer_printf(out, ", \"%s\": [", key);
    for (size_t i = 0; i < ranks->len; i++)
        for (uint32_t rank = ranks->items[i].first; rank <= ranks->items[i].last; separator = ", ")
            pc_buffer_printf(out, "%s%" PRIu32, separator, rank++);
    pc_buffer_add_text(out, "]");
}

static void add_json(const pc_server *watching, const pc_run_record *record,
                     const pc_snapshot *snapshot, pc_buffer *out) {
    static const pc_server calm;
    const pc_server *server = watching ? watching : &calm;
    pc_rankset dumps = {0};
    pc_buffer_printf(out, "{\"epoch\": %" PRIu64 ", ", record->epoch);
    pc_totals_add_members(&snapshot->totals, out);
    add_ranks("stale_ranks", &server->stale_ranks, out);
    pc_buffer_add_text(out, ", \"stale_since\": ");
    pc_json_double(out, pc_stale_since(&server->stale));
    for (size_t i = 0; i < server->stale.len; i++)
        pc_rankset_unite(&dumps, &server->stale.items[i].dumps);
    add_ranks("stale_dumps", &dumps, out);
    pc_buffer_add_text(out, ", \"updated\": ");
    pc_json_double(out, record->updated);
    add_metrics(&snapshot->profile, out);
    pc_buffer_add_text(out, "}\n");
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
    pc_run *run = pc_requested_run(server, request);
    if (run && run->snapshot) {
        pc_run_touch(run);
        answer_totals(request, NULL, run);
    } else if (run) {
        pc_submit(request, request->captures[0], &(pc_task){PC_TASK_LOAD}, answer_totals);
    }
}
