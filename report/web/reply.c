#include "report/web/reply.h"

#include "base/cancel.h"
#include "merge/store/load.h"

#include <errno.h>

static bool mark_waits(pc_render_context *context, const pc_wait_rules *rules, pc_error *err) {
    if (!rules->len)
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
    return pc_render_context_label(context, err) && mark_waits(context, reply->waits, err);
}

bool pc_reply_begin(pc_reply *reply, const pc_profile *profile, uint32_t metric, pc_error *err) {
    pc_render_context_set(&reply->context, profile, metric);
    return pc_reply_put_head(reply, err);
}

bool pc_reply_put_spread(pc_reply *reply, pc_spread_kind kind, uint32_t id) {
    pc_summary spread;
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
    pc_buffer *name = &reply->context.scratch;
    pc_label_name(name, reply->context.dictionary, frame);
    bool is_in_name = strcasestr(pc_buffer_text(name), search);
    name->len = 0;
    pc_bytes file = pc_frame_file(reply->context.dictionary, frame);
    return is_in_name || (!pc_bytes_is(file, "~") && strcasestr((const char *)file.data, search));
}
