#include "report/imbalance.h"

#include "base/text.h"
#include "merge/lookup.h"
#include "report/device_time.h"
#include "report/imbalance_findings.h"
#include "report/imbalance_summary.h"
#include "report/registry.h"
#include "report/render/fields.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

enum { WORK_SHOWN = 10, WAITING_SHOWN = 5, BARS = 16, GROUP_WIDTH = 7 };

/* A bar for each run of neighbouring ranks, as high as the highest of them. */
static void add_bars(const pc_render_options *view, const pc_distribution *d, size_t count,
                     pc_buffer *out) {
    size_t bars = PC_MIN(count, BARS);
    for (size_t bar = 0; bar < bars; bar++) {
        double highest = 0;
        bool is_known = false;
        for (size_t i = bar * count / bars; i < (bar + 1) * count / bars; i++) {
            highest = PC_MAX(highest, d->values[i]);
            is_known |= !d->is_unknown || !d->is_unknown[i];
        }
        if (!is_known)
            pc_buffer_add_byte(out, '?');
        else
            pc_render_bar(out, view,
                          highest > 0 ? (size_t)(highest / d->max * (PC_BAR_LEVELS - 1) + 0.5) : 0);
    }
}

/* The caller frees them. If memory runs out, `out` fails. */
static pc_rankset high_ranks(const pc_imbalance *im, const pc_distribution *d, pc_buffer *out) {
    pc_rankset ranks = {0};
    for (size_t i = 0; i < im->matrix.population.count; i++)
        if (pc_distribution_is_high(d, i) &&
            !pc_rankset_add(&ranks, im->matrix.ranks[i].row->number))
            out->failure = ENOMEM;
    return ranks;
}

static void add_pattern(const pc_imbalance *im, const pc_distribution *d, pc_buffer *out) {
    if (d->is_unknown && d->pattern != PC_EVEN) {
        pc_buffer_printf(out, "max #%" PRIu32, im->matrix.ranks[d->max_at].row->number);
        return;
    }
    pc_buffer_add_text(out, pc_pattern_name(d->pattern));
    if (d->pattern == PC_EVEN)
        return;
    pc_buffer_add_text(out, d->pattern == PC_WIDE ? ", max " : " ");
    size_t start = out->len;
    pc_buffer_add_byte(out, '#');
    pc_rankset ranks = high_ranks(im, d, out);
    pc_rankset_format(&ranks, out);
    pc_rankset_free(&ranks);
    if (d->pattern == PC_GROUP && out->len - start > GROUP_WIDTH) {
        out->len = start;
        pc_buffer_printf(out, "of %zu", d->high_count);
    }
}

static void add_cells(const pc_imbalance *im, const pc_render_context *context, pc_table *table,
                      const pc_distribution *d, double mean, pc_tint tint) {
    pc_table_add_text(table, tint,
                      pc_render_context_figure(context, PC_MAX(d->max - mean, 0)).text);
    pc_figure_cell(context, table, mean);
    pc_figure_cell(context, table, d->max);
    add_bars(context->view, d, im->matrix.population.count, &table->scratch);
    pc_table_add_scratch(table, tint);
    add_pattern(im, d, &table->scratch);
    pc_table_add_scratch(table, tint);
}

/* Blocked time is listed by its call and by the function that made it. */
static void add_name_cells(const pc_render_context *context, pc_table *table,
                           const pc_bucket *bucket) {
    pc_label_name(&table->scratch, context->dictionary, bucket->frame);
    if (bucket->caller != bucket->frame) {
        pc_buffer_add_text(&table->scratch, " in ");
        pc_label_name(&table->scratch, context->dictionary, bucket->caller);
    }
    pc_table_add_scratch(table, PC_CYAN);
    pc_label_place(&table->scratch, &context->labels, bucket->caller);
    pc_table_add_scratch(table, PC_DIM);
}

static void write_table(const pc_imbalance *im, const pc_render_context *context, bool waits) {
    const pc_excess_list *list = waits ? &im->waiting : &im->work;
    const pc_distribution *all = waits ? &im->all_waiting : &im->all_work;
    const pc_heading headings[] = {{"excess", PC_NUMBERS, 0}, {"mean", PC_NUMBERS, 3},
                                   {"max", PC_NUMBERS, 2},    {"by rank", PC_WORDS, 1},
                                   {"spread", PC_WORDS, 0},   {"function", PC_NAMES, 0},
                                   {"file", PC_PATHS, 4}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    size_t count =
        pc_render_row_limit(context->view, list->len, waits ? WAITING_SHOWN : WORK_SHOWN);
    for (size_t i = 0; i < count; i++) {
        const pc_excess *row = &list->items[i];
        if (!row->bucket->has_spread || (!row->bucket->stat.self && !context->view->limit))
            continue;
        add_cells(im, context, &table, &row->distribution,
                  row->excess ? row->bucket->spread.mean : row->distribution.max,
                  pc_imbalance_blames(im, row->bucket) ? PC_RED : PC_PLAIN);
        add_name_cells(context, &table, row->bucket);
    }
    if (!all->is_unknown) {
        add_cells(im, context, &table, all, all->mean,
                  !waits && im->is_diffuse ? PC_RED : PC_PLAIN);
        pc_table_add_text(&table, PC_DIM, "(all together)");
        pc_table_add_text(&table, PC_PLAIN, "");
    }
    pc_table_finish(&table, context->view, context->out);
}

/* The busiest member is always among those shown. */
static void write_team(const pc_imbalance *im, const pc_render_context *context, bool of_workers) {
    const pc_teams *teams = of_workers ? &im->matrix.times.workers : &im->matrix.times.threads;
    const pc_team *team = &teams->worst;
    if (!team->members.len || (!team->is_uneven && im->matrix.population.count > 1))
        return;
    static const pc_heading headings[] = {{"work", PC_NUMBERS, 0},
                                          {"by", PC_NAMES, 0},
                                          {"mostly in", PC_NAMES, 0},
                                          {"file", PC_PATHS, 1}};
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    size_t count = pc_render_row_limit(context->view, team->members.len, WORK_SHOWN);
    for (size_t row = 0; row < count; row++) {
        size_t index = row + 1 == count ? PC_MAX(row, team->busiest) : row;
        const pc_team_member *member = &team->members.items[index];
        pc_table_add_text(&table, team->is_uneven && index == team->busiest ? PC_RED : PC_PLAIN,
                          pc_render_context_figure(context, member->work).text);
        pc_team_member_write(context->dictionary, team, index, of_workers, &table.scratch);
        pc_table_add_scratch(&table, PC_PLAIN);
        if (member->frame == PC_NONE)
            pc_table_skip(&table, 2);
        else
            pc_label_cells(&table, &context->labels, member->frame, PC_CYAN);
    }
    pc_render_paragraph(context, PC_PLAIN, "%s of rank %" PRIu32 ":",
                        of_workers ? "Workers" : "Threads",
                        im->matrix.ranks[teams->worst_at].row->number);
    pc_table_finish(&table, context->view, context->out);
    pc_render_context_rest(context, count, team->members.len, of_workers ? "worker" : "thread");
    pc_buffer_add_text(context->out, im->matrix.population.count > 1 ? "\n" : "");
}

static void write_text(const pc_imbalance *im, pc_render_context *context) {
    pc_buffer *out = context->out;
    pc_imbalance_summary_write(im, context, &context->scratch);
    pc_render_context_flush(context, PC_BOLD);
    for (pc_caveat caveat = 0; caveat < PC_CAVEATS; caveat++) {
        pc_caveat_write(im, context, caveat, &context->scratch);
        pc_buffer_add_text(out, context->scratch.len ? "\n" : "");
        pc_render_context_flush(context, PC_YELLOW);
    }
    pc_buffer_add_byte(out, '\n');
    pc_render_begin(context, false);
    write_team(im, context, true);
    write_team(im, context, false);
    if (im->matrix.population.count < 2)
        return;
    bool has_clocks = pc_clocks_are_known(&im->matrix.times.clocks);
    pc_render_paragraph(context, PC_PLAIN, "%s, by excess (max - mean over ranks):",
                        has_clocks ? "Work (CPU time)"
                        : pc_metric_is_clock(&context->profile->dictionary, context->metric)
                            ? "Work"
                            : "Functions");
    write_table(im, context, false);
    if (!im->waiting.len)
        return;
    pc_buffer_add_byte(out, '\n');
    pc_render_paragraph(context, PC_PLAIN, "Waiting%s:",
                        has_clocks  ? " and blocked time"
                        : im->delay ? ""
                                    : " (the effect, not the cause)");
    write_table(im, context, true);
}

static void write_rows(pc_render_context *context, const pc_excess_list *list) {
    for (size_t i = 0; i < pc_render_row_limit(context->view, list->len, 0); i++) {
        const pc_bucket *bucket = list->items[i].bucket;
        pc_row_begin(context);
        pc_put_function(context, (pc_function){bucket->frame, &bucket->stat});
        pc_put_spread(context, bucket->has_spread ? &bucket->spread : NULL);
        pc_put_double(context, "excess",
                      bucket->has_spread ? list->items[i].excess / (double)context->scale : NAN);
        if (context->view->form == PC_AS_CSV)
            pc_put_text(context, "kind", pc_bytes_of(bucket->waits ? "waiting" : "work"));
        else if (bucket->caller != bucket->frame)
            pc_put_text(context, "caller", pc_frame_name(context->dictionary, bucket->caller));
        pc_row_end(context);
    }
}

static void write_csv(const pc_imbalance *im, pc_render_context *context) {
    pc_rows_begin(context, NULL, PC_FUNCTION_COLUMNS "," PC_SPREAD_COLUMNS ",excess,kind");
    write_rows(context, &im->work);
    write_rows(context, &im->waiting);
    pc_rows_end(context);
}

void pc_put_verdict(pc_render_context *context, const pc_imbalance *im) {
    pc_imbalance_summary_write(im, context, &context->scratch);
    pc_json_put_buffer(&context->json, "verdict", &context->scratch);
    pc_put_bool(context, "balanced", pc_imbalance_is_balanced(im));
    pc_json_begin_array(&context->json, "caveats");
    for (pc_caveat caveat = 0; caveat < PC_CAVEATS; caveat++) {
        pc_caveat_write(im, context, caveat, &context->scratch);
        if (context->scratch.len)
            pc_json_put_buffer(&context->json, NULL, &context->scratch);
    }
    pc_json_end_array(&context->json);
    pc_put_bool(context, "approximate", im->matrix.approximate);
    pc_put_ranks(context, "unequal_spans", &im->odd_spans);
}

void pc_put_shares(pc_render_context *context, const pc_imbalance *im) {
    const pc_clocks *clocks = &im->matrix.times.clocks;
    pc_put_double(context, "waiting_share", pc_imbalance_waiting_share(im));
    pc_put_double(context, "blocked_share",
                  clocks->blocked == PC_NONE ? NAN : im->mean.blocked / im->mean.elapsed);
    pc_put_double(context, "ready_share",
                  clocks->ready == PC_NONE ? NAN : im->mean.ready / im->mean.elapsed);
}

static void put_members(pc_render_context *context, const pc_team *team) {
    pc_put_integer(context, "busiest", team->busiest);
    pc_json_begin_array(&context->json, "members");
    for (size_t i = 0; i < team->members.len; i++) {
        const pc_team_member *member = &team->members.items[i];
        pc_json_begin_object(&context->json, NULL);
        pc_put_integer(context, "process", member->unit->process);
        pc_put_integer(context, "thread", member->unit->thread);
        pc_put_name(context, "name", pc_dictionary_text(context->dictionary, member->unit->name));
        pc_put_double(context, "work", member->work / (double)context->scale);
        pc_json_end_object(&context->json);
    }
    pc_json_end_array(&context->json);
}

void pc_put_finding(pc_render_context *context, const pc_finding *finding) {
    if (finding->frame == PC_NONE)
        pc_put_nulls(context, PC_FRAME_COLUMNS);
    else
        pc_put_frame(context, finding->frame);
    pc_put_double(context, "excess", finding->excess / (double)context->scale);
    pc_put_text(context, "pattern", pc_bytes_of(pc_pattern_name(finding->pattern)));
    pc_put_ranks(context, "ranks", &finding->ranks);
    pc_put_text(context, "kind", pc_bytes_of(pc_finding_kind_name(finding->kind)));
    if (finding->has_window) {
        pc_put_seconds(context, "from", finding->from);
        pc_put_seconds(context, "to", finding->to);
    } else {
        pc_put_nulls(context, "from,to");
    }
    if (finding->call != PC_NONE)
        pc_put_text(context, "call", pc_frame_name(context->dictionary, finding->call));
    if (finding->teams)
        put_members(context, &finding->teams->worst);
}

static void write_json(const pc_imbalance *im, pc_render_context *context) {
    pc_render_begin(context, false);
    pc_put_verdict(context, im);
    pc_put_shares(context, im);
    pc_rows_begin(context, "findings", NULL);
    for (size_t i = 0; i < im->findings.len; i++) {
        pc_row_begin(context);
        pc_put_finding(context, &im->findings.items[i]);
        pc_row_end(context);
    }
    pc_rows_end(context);
    for (int waits = 0; waits < 2; waits++) {
        pc_rows_begin(context, waits ? "waiting" : "functions", NULL);
        write_rows(context, waits ? &im->waiting : &im->work);
        pc_rows_end(context);
    }
    pc_render_end(context);
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const pc_render_options *view = context->view;
    size_t detailed =
        view->form == PC_AS_TEXT ? pc_render_row_limit(view, SIZE_MAX, WORK_SHOWN) : 0;
    pc_profile joined = {0};
    pc_imbalance im = {0};
    const pc_profile *profile = pc_imbalance_subject(context->profile, &joined, err);
    bool ok = profile &&
              pc_imbalance_find(&im, profile, view->metric, &call->request->waits, detailed, err);
    if (ok && !view->metric)
        ok = pc_compare_devices(&im, &call->request->waits, detailed, err);
    if (ok) {
        pc_render_context_set(context, profile, im.matrix.metric);
        ok = view->form == PC_AS_CSV || pc_render_context_label(context, err);
    }
    if (ok && view->form == PC_AS_CSV)
        write_csv(&im, context);
    else if (ok)
        (view->form == PC_AS_JSON ? write_json : write_text)(&im, context);
    pc_imbalance_free(&im);
    pc_profile_free(&joined);
    return ok;
}

const pc_report pc_imbalance_report = {
    .name = "imbalance",
    .summary = "which rank is slow, and where",
    .description =
        "Finds the ranks that slow the job down. It separates work from waiting, and\n"
        "lists functions by their excess: the largest self value of any rank minus the\n"
        "mean, which is the most that balancing could save. If the dumps record them, it\n"
        "also compares intervals of time, blocked time, threads and worker processes.\n"
        "\n"
        "Examples:\n"
        "  profconcat imbalance 'prof.%d'\n"
        "  profconcat imbalance --wait '^halo_exchange$' job.pcprof\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_WINDOW | PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_WAITS,
    .needs = {PC_KEEP_RANK_MATRIX, .selects_values = true, .intervals = true},
    .render = render,
};
