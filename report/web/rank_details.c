/* Answers the page with the functions in which single ranks differ most from the mean. */
#include "merge/store/load.h"
#include "report/imbalance.h"
#include "report/web/reply.h"

enum { FUNCTIONS_PER_RANK = 48, USUAL_RANKS = 1000 };

typedef struct {
    pc_reply *reply;
    pc_call_graph graph;
    pc_sparse_array weights; /* pc_value by frame */
    pc_cells largest;
} details;

/* A little of the mean keeps the large functions in the list of a rank that differs in none. */
static bool weigh_functions(details *d, const pc_rank *row) {
    const pc_sparse_array *functions = d->graph.functions;
    pc_value count = (pc_value)d->reply->population.count;
    pc_sparse_array_clear(&d->weights);
    for (size_t slot = 0; slot < functions->len; slot++) {
        const pc_value *own = PC_FIND(&d->reply->self, pc_value, functions->ids[slot]);
        pc_value sum = PC_CELLS(functions, pc_stat)[slot].self;
        pc_value weight = pc_value_abs((own ? *own : 0) * count - sum) + (pc_value_abs(sum) >> 10);
        if ((own || !pc_rank_is_inexact(row)) &&
            !pc_column_add(&d->weights, functions->ids[slot], weight))
            return false;
    }
    return pc_largest_values(&d->weights, FUNCTIONS_PER_RANK, &d->largest);
}

static bool add_rank(details *d, const pc_rank *row, pc_error *err) {
    pc_reply *reply = d->reply;
    pc_json_writer *json = &reply->context.json;
    if (!pc_reply_load_rank(reply, row, err))
        return false;
    if (!weigh_functions(d, row))
        return pc_fail_nomem(err);
    pc_row_begin(&reply->context);
    pc_put_integer(&reply->context, "rank", row->number);
    pc_json_begin_array(json, "values");
    for (size_t i = 0; i < d->largest.len; i++) {
        uint32_t frame = d->largest.items[i].id;
        const pc_value *own = PC_FIND(&reply->self, pc_value, frame);
        pc_json_begin_array(json, NULL);
        pc_json_put_integer(json, NULL, pc_reply_mention(reply, frame));
        pc_json_put_value(json, NULL, own ? *own : 0, reply->context.scale);
        pc_json_end_array(json);
    }
    pc_json_end_array(json);
    pc_row_end(&reply->context);
    return true;
}

/* Adds those in `ranks`, or with `are_others` those that are not, while `*left` lasts. */
static bool add_ranks(details *d, const pc_rankset *ranks, bool are_others, size_t *left,
                      pc_error *err) {
    const pc_profile *profile = d->reply->profile;
    for (size_t i = 0; *left && i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (pc_rankset_has(ranks, row->number) == are_others ||
            !pc_population_has(profile, d->reply->population, row))
            continue;
        if (!add_rank(d, row, err))
            return false;
        --*left;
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

static bool add_findings_first(details *d, size_t most, pc_error *err) {
    pc_rankset worst = {0};
    pc_rankset blamed = {0};
    pc_rankset rest = {0};
    bool ok = d->reply->population.count <= most || find_blamed(d->reply, &worst, &blamed, err);
    if (ok && !(pc_rankset_difference(&rest, &blamed, &worst) && pc_rankset_unite(&blamed, &worst)))
        ok = pc_fail_nomem(err);
    ok = ok && add_ranks(d, &worst, false, &most, err) && add_ranks(d, &rest, false, &most, err) &&
         add_ranks(d, &blamed, true, &most, err);
    pc_rankset_free(&worst);
    pc_rankset_free(&blamed);
    pc_rankset_free(&rest);
    return ok;
}

static bool add_asked(details *d, pc_error *err) {
    size_t most = pc_reply_limit(d->reply, USUAL_RANKS);
    const char *text = d->reply->question->rank;
    if (!text)
        return add_findings_first(d, most, err);
    pc_rankset asked = {0};
    bool ok =
        pc_rankset_parse(&asked, pc_bytes_of(text), err) && add_ranks(d, &asked, false, &most, err);
    pc_rankset_free(&asked);
    return ok;
}

bool pc_reply_rank_details(pc_reply *reply, pc_error *err) {
    details d = {reply};
    uint32_t metric;
    bool ok = pc_profile_choose_metric(reply->profile, reply->view.metric, &metric, err) &&
              pc_call_graph_init_functions(&d.graph, reply->profile, metric, err) &&
              pc_reply_begin(reply, reply->profile, metric, err);
    if (ok) {
        pc_rows_begin(&reply->context, "rows", NULL);
        ok = add_asked(&d, err);
        pc_rows_end(&reply->context);
        pc_rows_begin(&reply->context, "functions", NULL);
        for (size_t i = 0; i < reply->frames.len; i++) {
            uint32_t frame = reply->frames.ids[i];
            pc_reply_put_function(reply,
                                  (pc_function){frame, PC_FIND(d.graph.functions, pc_stat, frame)});
        }
        pc_rows_end(&reply->context);
        pc_render_end(&reply->context);
    }
    pc_call_graph_free(&d.graph);
    pc_sparse_array_free(&d.weights);
    free(d.largest.items);
    return ok;
}
