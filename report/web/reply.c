#include "report/web/reply.h"

#include "analysis/imbalance/attribution.h"
#include "base/cancel.h"
#include "merge/store/load.h"

#include <errno.h>
#include <inttypes.h>

static bool mark_waits(pc_render_context *context, const pc_wait_rules *rules, pc_error *err) {
    if (context->waits)
        return true;
    context->waits = PC_NEW_ARRAY(pc_wait_kind, context->dictionary->frames.len);
    if (!context->waits)
        return pc_fail_nomem(err);
    return pc_waits_mark(context->dictionary, rules, context->waits, err);
}

bool pc_reply_put_head(pc_reply *reply, pc_error *err) {
    pc_render_context *context = &reply->context;
    context->is_for_page = context->json.compact = context->json.rounded = true;
    reply->profile = context->profile;
    reply->population = pc_profile_population(context->profile, context->metric);
    pc_json_begin_object(&context->json, NULL);
    pc_put_head(context, context->metric, context->total);
    pc_put_integer(context, "population", reply->population.count);
    return pc_render_context_label(context, err) &&
           (!reply->waits->len || mark_waits(context, reply->waits, err));
}

static bool mark_by_attribution(pc_render_context *context, const pc_call_graph *graph,
                                const pc_attribution *attribution) {
    const pc_dictionary *dictionary = context->dictionary;
    const pc_bucket *buckets = attribution->list.items;
    pc_value *waiting = PC_NEW_ARRAY(pc_value, dictionary->frames.len);
    if (!waiting)
        return false;
    for (uint32_t node = PC_ROOT + 1; node < dictionary->nodes.len; node++)
        if (buckets[attribution->of_node[node]].waits)
            waiting[dictionary->nodes.items[node].frame] += attribution->node_self[node];
    for (uint32_t frame = 0; frame < dictionary->frames.len; frame++) {
        const pc_stat *stat = PC_FIND(graph->functions, pc_stat, frame);
        bool mostly_waits = stat && waiting[frame] > 0 && 2 * waiting[frame] > stat->self;
        if (!context->waits[frame] && (mostly_waits || buckets[attribution->home[frame]].waits))
            context->waits[frame] = PC_WAITS_ITSELF;
    }
    free(waiting);
    return true;
}

bool pc_reply_mark_callees_of_waits(pc_reply *reply, const pc_call_graph *graph, pc_error *err) {
    pc_render_context *context = &reply->context;
    pc_attribution attribution = {0};
    bool ok = mark_waits(context, reply->waits, err) &&
              pc_attribution_init(&attribution, reply->profile, context->metric, graph,
                                  reply->waits, err) &&
              (mark_by_attribution(context, graph, &attribution) || pc_fail_nomem(err));
    pc_attribution_free(&attribution);
    return ok;
}

bool pc_reply_begin(pc_reply *reply, const pc_profile *profile, uint32_t metric, pc_error *err) {
    pc_render_context_set(&reply->context, profile, metric);
    return pc_reply_put_head(reply, err);
}

bool pc_reply_put_spread(pc_reply *reply, pc_spread_kind kind, uint32_t id) {
    pc_spread_summary spread;
    if (reply->population.count < 2 ||
        !pc_profile_spread(reply->profile, reply->population, reply->context.metric, kind, id, 0,
                           &spread))
        return false;
    pc_json_begin_object(&reply->context.json, "spread");
    pc_put_spread(&reply->context, &spread);
    pc_json_end_object(&reply->context.json);
    return true;
}

void pc_reply_put_function(pc_reply *reply, pc_function function) {
    pc_row_begin(&reply->context);
    pc_put_function(&reply->context, function);
    pc_reply_put_spread(reply, PC_BY_FUNCTION, function.frame);
    pc_row_end(&reply->context);
}

void pc_reply_put_frame_of(pc_reply *reply, const pc_call_graph *graph, uint32_t frame) {
    static const pc_stat nothing;
    const pc_stat *stat = PC_FIND(graph->functions, pc_stat, frame);
    pc_reply_put_function(reply, (pc_function){frame, stat ? stat : &nothing});
}

bool pc_reply_find_rank(pc_reply *reply, pc_error *err) {
    const char *rank = reply->question->rank;
    pc_profile *one = &reply->one_rank;
    *one = *reply->profile;
    char *end;
    unsigned long number = strtoul(rank, &end, 10);
    for (size_t i = 0; pc_is_digit(*rank) && !*end && i < one->rows.len; i++) {
        if (one->rows.items[i].number != number)
            continue;
        one->rows.items += i;
        one->rows.len = 1;
        reply->range = (pc_range){(uint32_t)number, (uint32_t)number};
        one->ranks = (pc_rankset){&reply->range, 1};
        return true;
    }
    return pc_fail(err, PC_ERR_USAGE, "there is no rank '%s'", rank);
}

bool pc_reply_load_rank(pc_reply *reply, const pc_rank *row, pc_error *err) {
    const pc_profile *profile = reply->profile;
    return pc_may_continue(err) &&
           pc_rank_load_self(&profile->store, &profile->dictionary, row, reply->context.metric,
                             &reply->scan, &reply->self, err);
}

uint32_t pc_reply_mention(pc_reply *reply, uint32_t frame) {
    size_t known = reply->frames.len;
    uint32_t *place = PC_TOUCH(&reply->frames, uint32_t, frame);
    if (!place) {
        reply->context.out->failure = ENOMEM;
        return 0;
    }
    return reply->frames.len > known ? *place = (uint32_t)known : *place;
}

bool pc_reply_finds(pc_reply *reply, uint32_t frame) {
    const char *search = reply->question->search;
    if (!search)
        return true;
    const pc_dictionary *dictionary = reply->context.dictionary;
    pc_buffer *text = &reply->context.scratch;
    pc_label_name(text, dictionary, frame);
    pc_buffer_add_byte(text, ' ');
    pc_label_place(text, &reply->context.labels, frame);
    pc_bytes file = pc_frame_file(dictionary, frame);
    int64_t line = dictionary->frames.items[frame].line;
    pc_buffer_add_byte(text, '\n');
    if (!pc_bytes_is(file, "~"))
        pc_buffer_add_bytes(text, file);
    if (line)
        pc_buffer_printf(text, ":%" PRId64, line);
    bool is_found = strcasestr(pc_buffer_text(text), search);
    text->len = 0;
    return is_found;
}
