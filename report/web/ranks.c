/* Answers the page with the verdict, each rank's work and waiting, and the heat map. */
#include "report/ranks.h"
#include "analysis/functions/hotspots.h"
#include "merge/lookup.h"
#include "merge/transform/merge_lines.h"
#include "report/imbalance.h"
#include "report/imbalance_findings.h"
#include "report/web/reply.h"
#include "report/where/where.h"

#include <math.h>

enum { FINDINGS = 8, HOT_FUNCTIONS = 48 };

/* The place of the first finding that names the rank, if any does. */
static void add_blame(pc_render_context *context, const pc_findings *findings, uint32_t rank) {
    for (size_t i = 0; i < PC_MIN(findings->len, FINDINGS); i++) {
        if (pc_rankset_has(&findings->items[i].ranks, rank)) {
            pc_put_integer(context, "finding", i);
            return;
        }
    }
}

static void add_rows(pc_render_context *context, const pc_imbalance *imbalance) {
    const pc_rank_matrix *matrix = &imbalance->matrix;
    pc_put_flag(context, "clock", pc_metric_is_clock(context->dictionary, matrix->metric));
    pc_rows_begin(context, "rows", NULL);
    for (size_t i = 0; i < matrix->population.count; i++) {
        pc_row_begin(context);
        pc_put_rank(context, matrix->ranks[i].row);
        pc_put_value(context, "total", matrix->ranks[i].run);
        pc_put_rank_waiting(context, &matrix->ranks[i]);
        pc_put_value(context, "work", matrix->ranks[i].work);
        if (matrix->times.clocks.blocked != PC_NONE)
            pc_put_value(context, "blocked", matrix->ranks[i].blocked);
        if (matrix->times.clocks.ready != PC_NONE)
            pc_put_value(context, "ready", matrix->ranks[i].ready);
        add_blame(context, &imbalance->findings, matrix->ranks[i].row->number);
        pc_row_end(context);
    }
    pc_rows_end(context);
}

/* The profile before its lines were joined. Zeroed if they were not. */
typedef struct {
    const pc_profile *profile;
    uint32_t *functions; /* by frame */
} unjoined;

/* A finding may join a function's lines, which the table of functions lists apart. This adds the id
 * of the line that differs most between ranks. */
static void add_worst_line(pc_reply *reply, const unjoined *before, uint32_t function) {
    const pc_profile *lines = before->profile;
    uint32_t worst = PC_NONE;
    pc_value widest = -1;
    size_t count = 0;
    for (uint32_t frame = 0; frame < lines->dictionary.frames.len; frame++) {
        pc_spread_summary spread;
        count += before->functions[frame] == function;
        if (before->functions[frame] == function &&
            pc_profile_spread(lines, reply->population, reply->context.metric, PC_BY_FUNCTION,
                              frame, 0, &spread) &&
            spread.max - spread.min > widest) {
            widest = spread.max - spread.min;
            worst = frame;
        }
    }
    if (worst == PC_NONE)
        return;
    pc_put_id(&reply->context, "worst_line", pc_frame_key(&lines->dictionary, worst));
    pc_put_integer(&reply->context, "lines", count);
}

static bool add_findings(pc_reply *reply, const pc_imbalance *imbalance, const pc_profile *lines) {
    pc_render_context *context = &reply->context;
    unjoined before = {lines, lines ? pc_joined_frames(&lines->dictionary) : NULL};
    if (lines && !before.functions)
        return false;
    pc_rows_begin(context, "findings", NULL);
    for (size_t i = 0; i < PC_MIN(imbalance->findings.len, FINDINGS); i++) {
        const pc_finding *finding = &imbalance->findings.items[i];
        pc_row_begin(context);
        pc_put_finding(context, finding);
        uint32_t worst = imbalance->matrix.ranks[finding->worst_at].row->number;
        if (pc_rankset_has(&finding->ranks, worst))
            pc_put_integer(context, "rank", worst);
        else /* the suspect of a stuck job may have no dump */
            pc_put_nulls(context, "rank");
        pc_finding_write(imbalance, finding, context, &context->scratch);
        pc_json_put_buffer(&context->json, "sentence", &context->scratch);
        if (lines && finding->frame != PC_NONE)
            add_worst_line(reply, &before, finding->frame);
        pc_row_end(context);
    }
    pc_rows_end(context);
    free(before.functions);
    return true;
}

/* The tree of `where`, as the command draws it. */
static bool add_stacks(pc_render_context *context, const pc_where *where) {
    if (where->state != PC_JOB_STUCK)
        return true;
    pc_buffer text = {0};
    pc_render_context as_text = {context->profile, &(pc_render_options){PC_AS_TEXT}, &text,
                                 .dictionary = context->dictionary, .labels = context->labels};
    bool ok = pc_where_write_stacks(&as_text, where);
    pc_json_put_buffer(&context->json, "stacks", &text);
    pc_scratch_free(&as_text.scratch, context->out);
    pc_scratch_free(&text, context->out);
    return ok;
}

static bool add_balance(pc_reply *reply, const pc_profile *profile, pc_error *err) {
    const pc_wait_rules *rules = reply->waits;
    const char *metric = reply->view.metric;
    const pc_profile *lines = profile == reply->profile ? NULL : reply->profile;
    uint32_t chosen;
    if (!pc_profile_choose_metric(profile, metric, &chosen, err))
        return false;
    pc_imbalance imbalance = {0};
    bool has_peers = pc_profile_population(profile, chosen).count > 1;
    bool ok = has_peers || pc_imbalance_measure(&imbalance, profile, metric, rules, err);
    has_peers |= ok && pc_imbalance_has_peers(&imbalance);
    if (ok && has_peers) {
        pc_imbalance_free(&imbalance);
        ok = pc_imbalance_find(&imbalance, profile, metric, rules, 0, err);
    }
    ok = ok && pc_reply_begin(reply, profile, imbalance.matrix.metric, err);
    if (ok && has_peers)
        pc_put_verdict(&reply->context, &imbalance);
    ok = ok && (add_findings(reply, &imbalance, lines) || pc_fail_nomem(err));
    ok = ok && (add_stacks(&reply->context, &imbalance.where) || pc_fail_nomem(err));
    if (ok) {
        add_rows(&reply->context, &imbalance);
        pc_render_end(&reply->context);
    }
    pc_imbalance_free(&imbalance);
    return ok;
}

bool pc_reply_balance(pc_reply *reply, pc_error *err) {
    pc_profile joined = {0};
    const pc_profile *profile = pc_imbalance_subject(reply->profile, &joined, err);
    bool ok = profile && add_balance(reply, profile, err);
    pc_profile_free(&joined);
    return ok;
}

/* A value that is not known is null. */
static void add_heat_row(pc_reply *reply, const pc_rank *row, const pc_spread_summary *spreads) {
    double values[HOT_FUNCTIONS];
    size_t count = reply->frames.len;
    for (size_t i = 0; i < count; i++) {
        const pc_value *value = PC_FIND(&reply->self, pc_value, reply->frames.ids[i]);
        bool may_have = !spreads[i].ranks || pc_rankset_has(spreads[i].ranks, row->number);
        values[i] = value ? pc_value_to_double(*value, reply->context.scale)
                    : may_have && pc_rank_is_inexact(row) ? NAN
                                                          : 0;
    }
    pc_render_context *context = &reply->context;
    pc_row_begin(context);
    pc_put_rank(context, row);
    pc_put_value(context, "total", pc_rank_total(row, context->metric));
    pc_json_begin_array(&context->json, "values");
    for (size_t i = 0; i < count; i++)
        pc_json_put_double(&context->json, NULL, values[i]);
    pc_json_end_array(&context->json);
    pc_row_end(context);
}

static bool add_heat(pc_reply *reply, const pc_function_list *hot, pc_error *err) {
    const pc_profile *profile = reply->profile;
    pc_spread_summary spreads[HOT_FUNCTIONS] = {0};
    pc_rows_begin(&reply->context, "functions", NULL);
    for (size_t i = 0; i < hot->len; i++) {
        pc_reply_mention(reply, hot->items[i].frame);
        pc_profile_spread(profile, reply->population, reply->context.metric, PC_BY_FUNCTION,
                          hot->items[i].frame, 0, &spreads[i]);
        pc_reply_put_function(reply, hot->items[i]);
    }
    pc_rows_end(&reply->context);
    pc_rows_begin(&reply->context, "rows", NULL);
    size_t most = PC_MIN(reply->population.count, pc_reply_limit(reply, UINT32_MAX));
    for (size_t i = 0, count = 0; count < most; i++) {
        if (!pc_population_has(profile, reply->population, &profile->rows.items[i]))
            continue;
        count++;
        if (!pc_reply_load_rank(reply, &profile->rows.items[i], err))
            return false;
        add_heat_row(reply, &profile->rows.items[i], spreads);
    }
    pc_rows_end(&reply->context);
    pc_render_end(&reply->context);
    return true;
}

bool pc_reply_heat(pc_reply *reply, pc_error *err) {
    const pc_profile *profile = reply->profile;
    uint32_t metric;
    pc_call_graph graph = {0};
    pc_function_list hot = {0};
    bool ok = pc_profile_choose_metric(profile, reply->view.metric, &metric, err) &&
              pc_call_graph_init_functions(&graph, profile, metric, err) &&
              pc_hotspots_find(&hot, profile, metric, &graph, HOT_FUNCTIONS, err) &&
              pc_reply_begin(reply, profile, metric, err) &&
              pc_reply_mark_callees_of_waits(reply, &graph, err) && add_heat(reply, &hot, err);
    free(hot.items);
    pc_call_graph_free(&graph);
    return ok;
}
