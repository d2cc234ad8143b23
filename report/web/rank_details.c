/* Answers the page with the functions in which single ranks differ most from the mean, and with
 * their threads. */
#include "merge/store/load.h"
#include "report/imbalance.h"
#include "report/web/rank_threads.h"

enum { FUNCTIONS_PER_RANK = 48, LARGEST_EXCESSES = 36, LARGEST_ANSWER = 10000000 };
/* So many ranks fit with hundreds of threads each, and need no verdict to put them in order. */
enum { FEW_RANKS = 128 };

typedef struct {
    pc_reply *reply;
    pc_call_graph graph;
    pc_sparse_array excesses, shortfalls; /* pc_value by frame */
    pc_cells largest;
    pc_imbalance threads; /* measured when the first rank needs it */
    size_t ranks_left, bytes;
    pc_buffer text; /* of one rank */
} details;

/* Sorts the functions into those in which the rank has less than the mean, and the rest. A little
 * of the mean keeps the large functions in the list of a rank that differs in none. */
static bool weigh_functions(details *d, const pc_rank *row) {
    const pc_sparse_array *functions = d->graph.functions;
    pc_value count = (pc_value)d->reply->population.count;
    pc_sparse_array_clear(&d->shortfalls);
    pc_sparse_array_clear(&d->excesses);
    for (size_t slot = 0; slot < functions->len; slot++) {
        const pc_value *own = PC_FIND(&d->reply->self, pc_value, functions->ids[slot]);
        pc_value sum = PC_CELLS(functions, pc_stat)[slot].self;
        pc_value excess = (own ? *own : 0) * count - sum;
        if ((own || !pc_rank_is_inexact(row)) &&
            !pc_column_add(excess < 0 ? &d->shortfalls : &d->excesses, functions->ids[slot],
                           pc_value_abs(excess) + (pc_value_abs(sum) >> 10)))
            return false;
    }
    return true;
}

static bool add_largest(details *d, const pc_sparse_array *weights, size_t most) {
    pc_reply *reply = d->reply;
    pc_json_writer *json = &reply->context.json;
    if (!pc_largest_values(weights, most, &d->largest))
        return false;
    for (size_t i = 0; i < d->largest.len; i++) {
        uint32_t frame = d->largest.items[i].id;
        const pc_value *own = PC_FIND(&reply->self, pc_value, frame);
        pc_json_begin_array(json, NULL);
        pc_json_put_integer(json, NULL, pc_reply_mention(reply, frame));
        pc_json_put_value(json, NULL, own ? *own : 0, reply->context.scale);
        pc_json_end_array(json);
    }
    return true;
}

static bool add_threads(details *d, const pc_rank *row, size_t place, pc_error *err) {
    pc_reply *reply = d->reply;
    if (row->units.len < 2 || !pc_metric_is_clock(reply->context.dictionary, reply->context.metric))
        return true;
    const pc_profile *scope = reply->question->rank ? &reply->one_rank : reply->profile;
    const pc_job_times *times = &d->threads.matrix.times;
    if (!times->profile &&
        !pc_imbalance_measure(&d->threads, scope, reply->view.metric, reply->waits, err))
        return false;
    return !times->sites || pc_reply_put_threads(reply, times, place, err);
}

/* `place` is in the population, or 0 if only this rank was asked for. */
static bool add_rank(details *d, const pc_rank *row, size_t place, pc_error *err) {
    pc_reply *reply = d->reply;
    pc_json_writer *json = &reply->context.json;
    if (!pc_reply_load_rank(reply, row, err))
        return false;
    if (!weigh_functions(d, row))
        return pc_fail_nomem(err);
    pc_row_begin(&reply->context);
    pc_put_integer(&reply->context, "rank", row->number);
    pc_json_begin_array(json, "values");
    if (!add_largest(d, &d->excesses, LARGEST_EXCESSES) ||
        !add_largest(d, &d->shortfalls, FUNCTIONS_PER_RANK - d->largest.len))
        return pc_fail_nomem(err);
    pc_json_end_array(json);
    bool ok = add_threads(d, row, place, err);
    pc_row_end(&reply->context);
    return ok;
}

/* The answer's buffer may be drained at any time, so a rank is measured before it goes there. */
static bool add_rank_if_room(details *d, const pc_rank *row, size_t place, pc_error *err) {
    pc_render_context *context = &d->reply->context;
    pc_buffer *out = context->out;
    context->out = context->json.out = &d->text;
    d->text.len = 0;
    bool ok = add_rank(d, row, place, err) && pc_buffer_finish(&d->text, err);
    context->out = context->json.out = out;
    d->bytes += d->text.len;
    d->ranks_left = d->bytes <= LARGEST_ANSWER ? d->ranks_left - 1 : 0;
    if (d->bytes <= LARGEST_ANSWER)
        pc_buffer_add_bytes(out, pc_buffer_bytes(&d->text));
    return ok;
}

/* Adds those in `ranks`, or with `are_others` those that are not, while there is room. */
static bool add_ranks(details *d, const pc_rankset *ranks, bool are_others, pc_error *err) {
    const pc_profile *profile = d->reply->profile;
    for (size_t i = 0, place = 0; d->ranks_left && i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (!pc_population_has(profile, d->reply->population, row))
            continue;
        place++;
        if (pc_rankset_has(ranks, row->number) == are_others)
            continue;
        if (!add_rank_if_room(d, row, place - 1, err))
            return false;
    }
    return true;
}

/* Adds each finding's worst rank to `worst`, and all its ranks to `blamed`. */
static bool find_blamed(const pc_reply *reply, pc_rankset *worst, pc_rankset *blamed,
                        pc_error *err) {
    pc_profile joined = {0};
    pc_imbalance imbalance = {0};
    const pc_profile *profile = pc_imbalance_subject(reply->profile, &joined, err);
    bool ok =
        profile && pc_imbalance_find(&imbalance, profile, reply->view.metric, reply->waits, 0, err);
    for (size_t i = 0; ok && i < imbalance.findings.len; i++) {
        const pc_finding *finding = &imbalance.findings.items[i];
        if (!pc_rankset_add(worst, imbalance.matrix.ranks[finding->worst_at].row->number) ||
            !pc_rankset_unite(blamed, &finding->ranks))
            ok = pc_fail_nomem(err);
    }
    pc_imbalance_free(&imbalance);
    pc_profile_free(&joined);
    return ok || err->code != PC_ERR_NOMEM; /* a job with no verdict blames nobody */
}

static bool add_findings_first(details *d, pc_error *err) {
    pc_rankset worst = {0};
    pc_rankset blamed = {0};
    pc_rankset rest = {0};
    bool ok = d->reply->population.count <= PC_MIN(d->ranks_left, FEW_RANKS) ||
              find_blamed(d->reply, &worst, &blamed, err);
    if (ok && !(pc_rankset_difference(&rest, &blamed, &worst) && pc_rankset_unite(&blamed, &worst)))
        ok = pc_fail_nomem(err);
    ok = ok && add_ranks(d, &worst, false, err) && add_ranks(d, &rest, false, err) &&
         add_ranks(d, &blamed, true, err);
    pc_rankset_free(&worst);
    pc_rankset_free(&blamed);
    pc_rankset_free(&rest);
    return ok;
}

static bool add_asked(details *d, pc_error *err) {
    pc_reply *reply = d->reply;
    if (!reply->question->rank)
        return add_findings_first(d, err);
    if (!pc_reply_find_rank(reply, err))
        return false;
    const pc_rank *row = reply->one_rank.rows.items;
    return !pc_population_has(reply->profile, reply->population, row) || add_rank(d, row, 0, err);
}

bool pc_reply_rank_details(pc_reply *reply, pc_error *err) {
    details d = {reply, .ranks_left = pc_reply_limit(reply, UINT32_MAX)};
    uint32_t metric;
    bool ok = pc_profile_choose_metric(reply->profile, reply->view.metric, &metric, err) &&
              pc_call_graph_init_functions(&d.graph, reply->profile, metric, err) &&
              pc_reply_begin(reply, reply->profile, metric, err) &&
              pc_reply_mark_callees_of_waits(reply, &d.graph, err);
    if (ok) {
        pc_rows_begin(&reply->context, "rows", NULL);
        ok = add_asked(&d, err);
        pc_rows_end(&reply->context);
        pc_rows_begin(&reply->context, "functions", NULL);
        for (size_t i = 0; i < reply->frames.len; i++)
            pc_reply_put_frame_of(reply, &d.graph, reply->frames.ids[i]);
        pc_rows_end(&reply->context);
        pc_render_end(&reply->context);
    }
    pc_call_graph_free(&d.graph);
    pc_sparse_array_free(&d.excesses);
    pc_sparse_array_free(&d.shortfalls);
    free(d.largest.items);
    pc_buffer_free(&d.text);
    pc_imbalance_free(&d.threads);
    return ok;
}
