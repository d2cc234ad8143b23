/* The answers that set ranks side by side: the verdict with work and waiting, and the heat map. */
#include "analysis/functions/hotspots.h"
#include "base/text.h"
#include "merge/lookup.h"
#include "merge/transform/merge_lines.h"
#include "report/imbalance_summary.h"
#include "report/web/json_helpers.h"

#include <inttypes.h>
#include <math.h>

enum { FINDINGS = 8, HOT_FUNCTIONS = 48 };

static void add_rows(pc_reply *reply, const pc_rank_matrix *matrix) {
    pc_reply_flag(reply, "clock", pc_metric_is_clock(&reply->profile->dictionary, matrix->metric));
    pc_buffer_add_text(reply->out, ",\"rows\":[");
    for (size_t i = 0; i < matrix->population.count; i++) {
        const pc_rank_times *balance = &matrix->ranks[i];
        pc_reply_item(reply, i);
        pc_buffer_add_text(reply->out, "{\"rank\":");
        pc_reply_number(reply, balance->row->number);
        pc_reply_text(reply, "host",
                      pc_dictionary_text(&reply->profile->dictionary, balance->row->host));
        pc_reply_value(reply, "total", balance->total);
        pc_reply_value(reply, "waiting", balance->waiting);
        pc_buffer_add_byte(reply->out, '}');
    }
    pc_buffer_add_byte(reply->out, ']');
}

static void add_sentences(pc_reply *reply, const pc_imbalance *imbalance) {
    pc_buffer *sentence = &reply->scratch;
    sentence->len = 0;
    pc_imbalance_summary_write(imbalance, &reply->context, sentence);
    pc_reply_text(reply, "verdict", pc_buffer_bytes(sentence));
    pc_reply_flag(reply, "balanced", pc_imbalance_is_balanced(imbalance));
    pc_buffer_add_text(reply->out, ",\"caveats\":[");
    for (size_t caveat = 0, count = 0; caveat < PC_CAVEATS; caveat++) {
        sentence->len = 0;
        pc_caveat_write(imbalance, &reply->context, (pc_caveat)caveat, sentence);
        if (!sentence->len)
            continue;
        pc_reply_item(reply, count++);
        pc_text_add_json(reply->out, pc_buffer_bytes(sentence));
    }
    pc_buffer_add_byte(reply->out, ']');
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
    for (uint32_t frame = 0; frame < lines->dictionary.frames.len; frame++) {
        pc_summary spread;
        if (before->functions[frame] == function &&
            pc_profile_spread(lines, reply->population, reply->context.metric, PC_BY_FUNCTION,
                              frame, 0, &spread) &&
            spread.max - spread.min > widest) {
            widest = spread.max - spread.min;
            worst = frame;
        }
    }
    if (worst != PC_NONE)
        pc_buffer_printf(reply->out, ",\"worst_line\":\"%" PRIx64 "\"",
                         pc_frame_key(&lines->dictionary, worst));
}

static bool add_finding(pc_reply *reply, const pc_imbalance *imbalance, const pc_excess *finding,
                        const unjoined *before) {
    const pc_distribution *distribution = &finding->distribution;
    pc_rankset ranks = {0};
    bool ok = pc_imbalance_high_ranks(imbalance, distribution, &ranks, &(uint32_t){0});
    pc_reply_frame(reply, finding->bucket->frame);
    pc_reply_member(reply, "excess", finding->excess / (double)reply->context.scale);
    pc_reply_member(reply, "rank", imbalance->matrix.ranks[distribution->max_at].row->number);
    pc_reply_ranks(reply, "ranks", &ranks);
    if (before->profile)
        add_worst_line(reply, before, finding->bucket->frame);
    pc_buffer_add_byte(reply->out, '}');
    pc_rankset_free(&ranks);
    return ok;
}

static bool add_findings(pc_reply *reply, const pc_imbalance *imbalance, const pc_profile *lines) {
    unjoined before = {lines, lines ? pc_joined_frames(&lines->dictionary) : NULL};
    size_t count = 0;
    bool ok = !lines || before.functions;
    pc_buffer_add_text(reply->out, ",\"findings\":[");
    for (size_t i = 0; ok && i <= imbalance->work.len && count < FINDINGS; i++) {
        const pc_excess *row = i ? &imbalance->work.items[i - 1] : imbalance->delay;
        if (!row || !row->is_finding)
            continue;
        pc_reply_item(reply, count++);
        ok = add_finding(reply, imbalance, row, &before);
    }
    pc_buffer_add_byte(reply->out, ']');
    free(before.functions);
    return ok;
}

static bool add_balance(pc_reply *reply, const pc_profile *profile, pc_error *err) {
    static const pc_wait_rules rules;
    const char *metric = reply->view.metric;
    const pc_profile *lines = profile == reply->profile ? NULL : reply->profile;
    uint32_t chosen;
    if (!pc_profile_choose_metric(profile, metric, &chosen, err))
        return false;
    bool has_peers = pc_profile_population(profile, chosen).count > 1;
    pc_imbalance imbalance = {0};
    bool ok = (has_peers ? pc_imbalance_find(&imbalance, profile, metric, &rules, 0, err)
                         : pc_rank_matrix_init(&imbalance.matrix, profile, metric, &rules, err)) &&
              pc_reply_begin(reply, profile, imbalance.matrix.metric, err);
    if (ok && has_peers)
        add_sentences(reply, &imbalance);
    ok = ok && (add_findings(reply, &imbalance, lines) || pc_fail_nomem(err));
    if (ok)
        add_rows(reply, &imbalance.matrix);
    pc_buffer_add_text(reply->out, "}\n");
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

/* A value that the row does not list is null, unless it is known to be zero. */
static void add_heat_row(pc_reply *reply, const pc_rank *row, const pc_summary *spreads) {
    double values[HOT_FUNCTIONS];
    size_t count = reply->frames.len;
    for (size_t i = 0; i < count; i++) {
        bool may_have = !spreads[i].ranks || pc_rankset_has(spreads[i].ranks, row->number);
        values[i] = may_have && !row->complete ? NAN : 0;
    }
    for (size_t at = 0; at < row->largest.len; at++) {
        pc_cell cell = row->largest.items[at];
        const uint32_t *column = PC_FIND(&reply->frames, uint32_t, cell.id);
        if (column && cell.metric == reply->context.metric)
            values[*column] = pc_value_to_double(cell.value, reply->context.scale);
    }
    pc_buffer_add_text(reply->out, "{\"rank\":");
    pc_reply_number(reply, row->number);
    pc_reply_text(reply, "host", pc_dictionary_text(&reply->profile->dictionary, row->host));
    pc_reply_value(reply, "total", pc_rank_total(row, reply->context.metric));
    pc_buffer_add_text(reply->out, ",\"values\":[");
    for (size_t i = 0; i < count; i++) {
        pc_buffer_add_text(reply->out, i ? "," : "");
        pc_reply_number(reply, values[i]);
    }
    pc_buffer_add_text(reply->out, "]}");
}

static void add_heat(pc_reply *reply, const pc_function_list *hot) {
    const pc_profile *profile = reply->profile;
    pc_summary spreads[HOT_FUNCTIONS] = {0};
    pc_buffer_add_text(reply->out, ",\"functions\":[");
    for (size_t i = 0; i < hot->len; i++) {
        pc_reply_mention(reply, hot->items[i].frame);
        pc_profile_spread(profile, reply->population, reply->context.metric, PC_BY_FUNCTION,
                          hot->items[i].frame, 0, &spreads[i]);
        pc_reply_item(reply, i);
        pc_reply_function_row(reply, hot->items[i]);
    }
    pc_buffer_add_text(reply->out, "],\"rows\":[");
    size_t most = PC_MIN(reply->population.count, pc_reply_limit(reply, UINT32_MAX));
    for (size_t i = 0, count = 0; count < most; i++) {
        if (!pc_population_has(profile, reply->population, &profile->rows.items[i]))
            continue;
        pc_reply_item(reply, count++);
        add_heat_row(reply, &profile->rows.items[i], spreads);
    }
    pc_buffer_add_text(reply->out, "]}\n");
}

bool pc_reply_heat(pc_reply *reply, pc_error *err) {
    const pc_profile *profile = reply->profile;
    uint32_t metric;
    pc_call_graph graph = {0};
    pc_function_list hot = {0};
    bool ok = pc_profile_choose_metric(profile, reply->view.metric, &metric, err) &&
              pc_call_graph_init_functions(&graph, profile, metric, err) &&
              pc_hotspots_find(&hot, profile, metric, &graph, HOT_FUNCTIONS, err) &&
              pc_reply_begin(reply, profile, metric, err);
    if (ok)
        add_heat(reply, &hot);
    free(hot.items);
    pc_call_graph_free(&graph);
    return ok;
}
