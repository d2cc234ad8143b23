#include "report/info.h"

#include "analysis/memory/allocations.h"
#include "analysis/summary.h"
#include "base/text.h"
#include "merge/lookup.h"
#include "report/registry.h"
#include "report/render/fields.h"

#include <time.h>

enum { NAMES_SHOWN = 4 };

typedef struct {
    const pc_profile *profile;
    const pc_dictionary *dictionary;
    pc_profile_summary has;
    pc_table table;
} facts;

static pc_bytes note_text(const facts *f, uint32_t note) {
    return pc_dictionary_text(f->dictionary, f->dictionary->notes.items[note].text);
}

static size_t files_of(const facts *f, uint32_t format) {
    return (size_t)(pc_profile_note_value(f->profile, format) / PC_ONE);
}

/* Starts a row. Its text is then written to what this returns, and ended by end_row. */
static pc_buffer *begin_row(facts *f, const char *title) {
    pc_table_add_text(&f->table, PC_BOLD, title);
    return &f->table.scratch;
}

static void end_row(facts *f) {
    pc_table_add_scratch(&f->table, PC_PLAIN);
}

static void add_row(facts *f, const char *title, const char *text) {
    pc_buffer_add_text(begin_row(f, title), text);
    end_row(f);
}

static void add_ranks(facts *f, const char *title, const pc_rankset *ranks) {
    if (!ranks->len)
        return;
    pc_rankset_describe(ranks, begin_row(f, title));
    end_row(f);
}

static void add_names(facts *f, const char *title, const pc_ids *ids) {
    if (!ids->len)
        return;
    pc_buffer *text = begin_row(f, title);
    for (size_t i = 0; i < PC_MIN(ids->len, NAMES_SHOWN); i++) {
        pc_buffer_add_text(text, i ? ", " : "");
        pc_buffer_add_bytes(text, pc_dictionary_text(f->dictionary, ids->items[i]));
    }
    if (ids->len > NAMES_SHOWN)
        pc_buffer_printf(text, " and %zu more", ids->len - NAMES_SHOWN);
    end_row(f);
}

static void add_origin(facts *f) {
    for (size_t i = 0; i < f->has.formats.len; i++) {
        uint32_t note = f->has.formats.items[i];
        pc_buffer_printf(begin_row(f, i ? "" : "recorded as"), "%.*s (%zu file%s)",
                         PC_BYTES_ARGS(note_text(f, note)), files_of(f, note),
                         pc_plural(files_of(f, note)));
        end_row(f);
    }
    pc_buffer_printf(begin_row(f, "ranks"), "%zu (", pc_profile_rank_count(f->profile, PC_NONE));
    pc_rankset_format(&f->profile->ranks, &f->table.scratch);
    pc_buffer_add_text(&f->table.scratch, pc_profile_population(f->profile, PC_NONE).count
                                              ? ")"
                                              : "), already added up: no per-rank data");
    end_row(f);
    for (pc_rank_state state = PC_RANK_CUT; state <= PC_RANK_UNREADABLE; state++)
        add_ranks(f, pc_rank_state_name(state), &f->has.in_state[state]);
    if (f->has.world_size)
        add_row(f, "world size",
                pc_figure_count(pc_value_to_double(*f->has.world_size, PC_ONE)).text);
    add_ranks(f, "final", &f->has.by_finality[true]);
    add_ranks(f, "not final", &f->has.by_finality[false]);
    add_names(f, "hosts", &f->has.hosts);
    add_names(f, "jobs", &f->has.jobs);
    add_names(f, "programs", &f->has.programs);
}

static void add_times(facts *f) {
    struct tm parts;
    char date[64];
    if (f->has.start && gmtime_r(&(time_t){(time_t)(*f->has.start / PC_SECOND)}, &parts) &&
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts))
        add_row(f, "started", date);
    if (f->has.longest)
        add_row(f, "duration", pc_figure_of(f->dictionary, PC_TIME, (double)*f->has.longest).text);
    if (f->has.period)
        add_row(f, "sampled every",
                pc_figure_of(f->dictionary, PC_TIME, (double)*f->has.period).text);
}

static void add_content(facts *f) {
    for (size_t i = 0; i < f->has.metrics.len; i++) {
        uint32_t metric = f->has.metrics.items[i];
        double total = (double)pc_values_total(&f->profile->values, metric);
        pc_buffer_printf(begin_row(f, i ? "" : "metrics"), "%.*s (%.*s): %s%s%s",
                         PC_BYTES_ARGS(pc_metric_name(f->dictionary, metric)),
                         PC_BYTES_ARGS(pc_metric_unit(f->dictionary, metric)),
                         pc_figure_of(f->dictionary, metric, total).text,
                         metric == pc_profile_default_metric(f->profile) ? ", the default" : "",
                         pc_is_upper_bound(f->profile, metric) ? " (" PC_UPPER_BOUND_LABEL ")"
                                                               : "");
        end_row(f);
    }
    add_row(f, "functions", pc_figure_count((double)pc_profile_function_count(f->profile)).text);
    if (pc_values_lack_paths(&f->profile->values))
        add_row(f, "caller edges", pc_figure_count((double)f->profile->values.edges.len).text);
    if (f->has.stacks) {
        pc_buffer_printf(begin_row(f, "stacks"), "%s, up to %s deep",
                         pc_figure_count((double)f->has.stacks).text,
                         pc_figure_count(f->has.depth).text);
        end_row(f);
    }
    if (f->has.has_lines)
        add_row(f, "also", "values by line");
    if (f->has.has_series)
        add_row(f, f->has.has_lines ? "" : "also", "series over time, such as memory");
}

static void write_text(facts *f, const pc_render_options *view, pc_buffer *out) {
    static const pc_heading headings[] = {{"", PC_WORDS, 0}, {"", PC_NAMES, 0}};
    f->table = (pc_table){.headings = headings, .columns = PC_COUNT(headings)};
    add_origin(f);
    add_times(f);
    add_content(f);
    pc_table_finish(&f->table, view, out);
}

static void write_names(const facts *f, const char *key, const pc_ids *ids, pc_json_writer *json) {
    pc_json_begin_array(json, key);
    for (size_t i = 0; i < ids->len; i++)
        pc_json_put_bytes(json, NULL, pc_dictionary_text(f->dictionary, ids->items[i]));
    pc_json_end_array(json);
}

static void write_lists(const facts *f, pc_render_context *context) {
    pc_rows_begin(context, "formats", NULL);
    for (size_t i = 0; i < f->has.formats.len; i++) {
        pc_row_begin(context);
        pc_put_text(context, "name", note_text(f, f->has.formats.items[i]));
        pc_put_integer(context, "files", files_of(f, f->has.formats.items[i]));
        pc_row_end(context);
    }
    pc_rows_end(context);
    pc_rows_begin(context, "metrics", NULL);
    for (size_t i = 0; i < f->has.metrics.len; i++) {
        uint32_t metric = f->has.metrics.items[i];
        pc_row_begin(context);
        pc_put_metric(&context->json, "name", f->dictionary, metric,
                      pc_values_total(&f->profile->values, metric));
        pc_put_bool(context, "default", metric == pc_profile_default_metric(f->profile));
        pc_put_bool(context, "upper_bound", pc_is_upper_bound(f->profile, metric));
        pc_row_end(context);
    }
    pc_rows_end(context);
}

static void write_json(const facts *f, pc_render_context *context, const char *key) {
    pc_json_writer *json = &context->json;
    pc_json_begin_object(json, key);
    pc_put_integer(context, "ranks", pc_profile_rank_count(f->profile, PC_NONE));
    pc_put_bool(context, "per_rank", pc_profile_population(f->profile, PC_NONE).count);
    pc_put_ranks(context, "rank_set", &f->profile->ranks);
    for (pc_rank_state state = PC_RANK_CUT; state <= PC_RANK_UNREADABLE; state++)
        pc_put_ranks(context, pc_rank_state_name(state), &f->has.in_state[state]);
    pc_put_ranks(context, "final", &f->has.by_finality[true]);
    pc_put_ranks(context, "not_final", &f->has.by_finality[false]);
    pc_put_scaled(context, "world_size", f->has.world_size, PC_ONE);
    write_names(f, "hosts", &f->has.hosts, json);
    write_names(f, "jobs", &f->has.jobs, json);
    write_names(f, "programs", &f->has.programs, json);
    pc_put_scaled(context, "start", f->has.start, PC_SECOND);
    pc_put_scaled(context, "duration", f->has.longest, PC_SECOND);
    pc_put_scaled(context, "period", f->has.period, PC_SECOND);
    pc_put_integer(context, "functions", pc_profile_function_count(f->profile));
    pc_put_integer(context, "edges", f->profile->values.edges.len);
    pc_put_integer(context, "stacks", f->has.stacks);
    pc_put_integer(context, "depth", f->has.depth);
    pc_put_bool(context, "lines", f->has.has_lines);
    pc_put_bool(context, "series", f->has.has_series);
    write_lists(f, context);
    pc_json_end_object(json);
}

bool pc_report_info(pc_render_context *context, const char *key, pc_error *err) {
    facts f = {context->profile, &context->profile->dictionary};
    bool ok = pc_profile_summarize(&f.has, f.profile, err);
    if (ok && context->view->form == PC_AS_JSON)
        write_json(&f, context, key);
    else if (ok)
        write_text(&f, context->view, context->out);
    pc_profile_summary_free(&f.has);
    return ok;
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    (void)call;
    return pc_report_info(context, NULL, err);
}

const pc_report pc_info_report = {
    .name = "info",
    .summary = "what a file is and holds",
    .description = "Prints the formats, ranks, hosts, metrics and size of all inputs together.\n"
                   "\n"
                   "Example:\n"
                   "  profconcat info job.pcprof\n",
    .forms = PC_FORM_TEXT | PC_FORM_JSON,
    .needs = {.lines = true},
    .render = render,
};
