#include "analysis/imbalance/attribution.h"

#include "analysis/functions/callers_callees.h"
#include "merge/lookup.h"

typedef struct {
    pc_attribution *attribution;
    const pc_profile *profile;
    const pc_call_graph *graph;
    pc_wait_kind *waits; /* by frame: by its name */
    bool *only_waits; /* by frame: by its name, or as stats show it to be called only from those */
    uint32_t *opened; /* by frame, work and then waiting: the bucket plus one */
} classifier;

/* Stats have no paths, but a function whose calls all come from waiting ones is beneath them. */
static bool pass_on_to_callees(classifier *c, uint32_t metric, pc_error *err) {
    size_t frames = c->profile->dictionary.frames.len;
    const pc_values *values = &c->profile->values;
    pc_function_table stats = {
        .profile = c->profile,
        .metric = metric,
        .graph = {&values->functions, &values->edges, c->profile->dictionary.edges.items}};
    pc_value *calls = PC_NEW_ARRAY(pc_value, frames); /* from waiting functions */
    pc_ids queue = {0};
    pc_callers_callees callees;
    bool ok = pc_callers_callees_init(&callees, &stats, PC_CALLEES, err) && calls &&
              PC_RESERVE(queue, frames + 1);
    for (uint32_t frame = 0; ok && frame < frames; frame++) {
        c->only_waits[frame] = c->waits[frame];
        if (c->waits[frame] > PC_WAITS_ITSELF)
            queue.items[queue.len++] = frame;
    }
    while (ok && queue.len) {
        ok = pc_callers_callees_find(&callees, queue.items[--queue.len], err);
        for (size_t i = 0; ok && i < callees.found.len; i++) {
            pc_function edge = callees.found.items[i];
            const pc_stat *callee = PC_FIND(&values->functions, pc_stat, edge.frame);
            calls[edge.frame] += edge.stat->calls;
            if (callee && !c->only_waits[edge.frame] && calls[edge.frame] >= callee->calls) {
                c->only_waits[edge.frame] = true;
                queue.items[queue.len++] = edge.frame;
            }
        }
    }
    pc_callers_callees_free(&callees);
    free(queue.items);
    free(calls);
    return ok || pc_fail_nomem(err);
}

/* The bucket, opened if new. There is room for it. */
static uint32_t bucket_of(classifier *c, uint32_t frame, bool waits) {
    uint32_t *opened = &c->opened[2 * (size_t)frame + waits];
    if (!*opened) {
        const pc_stat *stat = PC_FIND(c->graph->functions, pc_stat, frame);
        pc_bucket bucket = {.frame = frame,
                            .caller = frame,
                            .waits = waits,
                            .kind = c->waits[frame],
                            .stat = stat ? *stat : (pc_stat){0}};
        bucket.in_use = PC_FIND(&c->profile->values.functions, pc_stat, frame);
        if (waits != c->only_waits[frame])
            bucket.stat.self = 0;
        c->attribution->list.items[c->attribution->list.len++] = bucket;
        *opened = (uint32_t)c->attribution->list.len;
    }
    return *opened - 1;
}

static void classify_nodes(classifier *c) {
    pc_attribution *a = c->attribution;
    const pc_dictionary *dictionary = &c->profile->dictionary;
    for (uint32_t node = PC_ROOT + 1; node < dictionary->nodes.len; node++) {
        pc_node here = dictionary->nodes.items[node];
        uint32_t above = a->of_node[here.parent];
        a->of_node[node] = here.parent != PC_ROOT && a->list.items[above].kind > PC_WAITS_ITSELF
                               ? above
                               : bucket_of(c, here.frame, c->waits[here.frame]);
        a->list.items[a->of_node[node]].in_use = true;
        if (!a->node_self[node] || a->of_node[node] == a->home[here.frame])
            continue;
        pc_bucket *from = &a->list.items[a->home[here.frame]];
        pc_bucket *to = &a->list.items[a->of_node[node]];
        from->stat.self -= a->node_self[node];
        to->stat.self += a->node_self[node];
        from->regrouped = to->regrouped = true;
    }
}

static bool classify(classifier *c) {
    pc_attribution *a = c->attribution;
    const pc_dictionary *dictionary = &c->profile->dictionary;
    size_t most = dictionary->frames.len + 1;
    for (uint32_t frame = 0; frame < dictionary->frames.len; frame++)
        most += (c->waits[frame] != PC_WORKS) != c->only_waits[frame];
    if (!PC_RESERVE(a->list, most))
        return false;
    for (uint32_t frame = 0; frame < dictionary->frames.len; frame++)
        a->home[frame] = bucket_of(c, frame, c->only_waits[frame]);
    a->of_node[PC_ROOT] = PC_NONE;
    classify_nodes(c);
    return true;
}

static bool fill_attribution(classifier *c, uint32_t metric, const pc_wait_rules *rules,
                             pc_error *err) {
    const pc_attribution *a = c->attribution;
    if (!a->home || !a->of_node || !a->node_self || !c->waits || !c->only_waits || !c->opened)
        return pc_fail_nomem(err);
    if (pc_metric_is_clock(&c->profile->dictionary, metric)) {
        if (!pc_waits_mark(&c->profile->dictionary, rules, c->waits, err))
            return false;
        if (!pass_on_to_callees(c, metric, err))
            return false;
    }
    return classify(c) || pc_fail_nomem(err);
}

bool pc_attribution_init(pc_attribution *attribution, const pc_profile *profile, uint32_t metric,
                         const pc_call_graph *graph, const pc_wait_rules *rules, pc_error *err) {
    size_t frames = profile->dictionary.frames.len;
    *attribution =
        (pc_attribution){.home = PC_NEW_ARRAY(uint32_t, frames),
                         .of_node = PC_NEW_ARRAY(uint32_t, profile->dictionary.nodes.len),
                         .node_self = pc_tree_self(profile, metric)};
    classifier c = {.attribution = attribution,
                    .profile = profile,
                    .graph = graph,
                    .waits = PC_NEW_ARRAY(pc_wait_kind, frames),
                    .only_waits = PC_NEW_ARRAY(bool, frames),
                    .opened = PC_NEW_ARRAY(uint32_t, 2 * frames)};
    bool ok = fill_attribution(&c, metric, rules, err);
    free(c.waits);
    free(c.only_waits);
    free(c.opened);
    return ok;
}

static bool waits_on_its_own(const pc_attribution *a, uint32_t node) {
    return node != PC_ROOT && a->list.items[a->of_node[node]].kind == PC_WAITS_ON_ITS_OWN;
}

static bool push_blocked_bucket(pc_attribution *a, const pc_call_graph *graph, pc_edge call) {
    const pc_stat *stat = PC_FIND(graph->functions, pc_stat, call.callee);
    pc_bucket bucket = {.frame = call.callee,
                        .caller = call.caller == PC_NONE ? call.callee : call.caller,
                        .waits = true,
                        .kind = PC_WAITS_ON_ITS_OWN,
                        .stat = stat ? *stat : (pc_stat){0}};
    return PC_PUSH(a->list, bucket);
}

bool pc_attribution_add_blocked(pc_attribution *attribution, const pc_profile *profile,
                                const pc_call_graph *graph, const pc_call_site *sites,
                                const pc_sparse_array *blocked) {
    pc_attribution *a = attribution;
    const pc_dictionary *dictionary = &profile->dictionary;
    size_t first = a->list.len;
    PC_KEYS(pc_edge) calls = {0};
    a->blocked_of_node = PC_NEW_ARRAY(uint32_t, dictionary->nodes.len);
    bool ok = a->blocked_of_node;
    for (uint32_t node = 0; ok && node < dictionary->nodes.len; node++) {
        a->blocked_of_node[node] = PC_NONE;
        uint32_t parent = dictionary->nodes.items[node].parent;
        if (node == PC_ROOT || !(waits_on_its_own(a, node) || PC_FIND(blocked, pc_value, node)))
            continue;
        if (waits_on_its_own(a, parent)) {
            a->blocked_of_node[node] = a->blocked_of_node[parent];
            continue;
        }
        pc_edge call = {sites[waits_on_its_own(a, node) ? parent : node].caller, sites[node].call};
        uint32_t index = PC_INTERN(calls, &call);
        ok = index != PC_NONE &&
             (first + index < a->list.len || push_blocked_bucket(a, graph, call));
        a->blocked_of_node[node] = (uint32_t)first + index;
    }
    PC_KEYS_FREE(calls);
    return ok;
}

void pc_attribution_free(pc_attribution *attribution) {
    free(attribution->blocked_of_node);
    free(attribution->list.items);
    free(attribution->home);
    free(attribution->of_node);
    free(attribution->node_self);
    *attribution = (pc_attribution){0};
}
