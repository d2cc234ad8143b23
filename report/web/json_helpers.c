#include "report/web/json_helpers.h"

#include "analysis/imbalance/wait_rules.h"
#include "base/text.h"
#include "merge/frame_name.h"
#include "merge/lookup.h"
#include "report/render/json_values.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

bool pc_reply_begin_with(pc_reply *reply, pc_render_context context, pc_error *err) {
    context.is_for_page = true;
    context.json = (pc_json_writer){reply->out, .compact = true, .rounded = true};
    reply->context = context;
    reply->profile = context.profile;
    reply->population = pc_profile_population(context.profile, context.metric);
    pc_json_begin_object(&reply->context.json, NULL);
    pc_put_head(&reply->context, context.metric, context.total);
    pc_put_integer(&reply->context, "population", reply->population.count);
    return pc_render_context_label(&reply->context, err);
}

bool pc_reply_begin(pc_reply *reply, const pc_profile *profile, uint32_t metric, pc_error *err) {
    return pc_reply_begin_with(
        reply, pc_render_context_of(profile, metric, &reply->view, reply->out), err);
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

/* As an integer and a power of ten, since printf would take most of an answer's time. */
void pc_reply_number(pc_reply *reply, double number) {
    static const double five_digits = 1e4;
    static const double largest = 1e18;
    static const double least = 1e-30;
    if (!(fabs(number) < largest)) {
        pc_json_double(reply->out, number);
        return;
    }
    unsigned decimals = 0;
    for (number = fabs(number) < least ? 0 : number;
         fabs(number) < five_digits && number != rint(number); decimals++)
        number *= 10;
    char text[32];
    char *at = text + sizeof text;
    for (unsigned rest = decimals; rest; rest /= 10)
        *--at = (char)('0' + rest % 10);
    if (decimals) {
        *--at = '-';
        *--at = 'e';
    }
    uint64_t digits = (uint64_t)llrint(fabs(number));
    do
        *--at = (char)('0' + digits % 10);
    while (digits /= 10);
    if (number < 0)
        *--at = '-';
    pc_buffer_add(reply->out, at, (size_t)(text + sizeof text - at));
}

static void add_key(pc_reply *reply, const char *key) {
    pc_buffer_add_text(reply->out, ",\"");
    pc_buffer_add_text(reply->out, key);
    pc_buffer_add_text(reply->out, "\":");
}

void pc_reply_member(pc_reply *reply, const char *key, double number) {
    add_key(reply, key);
    pc_reply_number(reply, number);
}

void pc_reply_value(pc_reply *reply, const char *key, pc_value value) {
    pc_reply_member(reply, key, pc_value_to_double(value, reply->context.scale));
}

void pc_reply_text(pc_reply *reply, const char *key, pc_bytes text) {
    add_key(reply, key);
    pc_text_add_json(reply->out, text);
}

void pc_reply_flag(pc_reply *reply, const char *key, bool is_set) {
    if (!is_set)
        return;
    add_key(reply, key);
    pc_buffer_add_text(reply->out, "true");
}

void pc_reply_ranks(pc_reply *reply, const char *key, const pc_rankset *ranks) {
    enum { MOST_RANGES = 64 }; /* the odd ranks of thousands would outweigh all else */
    pc_rankset shown = pc_rankset_head(ranks, MOST_RANGES);
    add_key(reply, key);
    pc_buffer_add_byte(reply->out, '"');
    pc_rankset_format(&shown, reply->out);
    if (shown.len < ranks->len)
        pc_buffer_printf(reply->out, ",... (%zu ranks)", pc_rankset_size(ranks));
    pc_buffer_add_byte(reply->out, '"');
}

bool pc_reply_spread(pc_reply *reply, pc_spread_kind kind, uint32_t id) {
    pc_summary spread;
    if (reply->population.count < 2 ||
        !pc_profile_spread(reply->profile, reply->population, reply->context.metric, kind, id, 0,
                           &spread))
        return false;
    pc_buffer_add_text(reply->out, ",\"spread\":{\"min_rank\":");
    pc_reply_number(reply, spread.min_rank);
    pc_reply_member(reply, "max_rank", spread.max_rank);
    pc_reply_value(reply, "min", spread.min);
    pc_reply_value(reply, "max", spread.max);
    pc_reply_ranks(reply, "ranks", spread.ranks);
    pc_buffer_add_byte(reply->out, '}');
    return true;
}

static pc_bytes name_of(pc_reply *reply, uint32_t frame) {
    reply->scratch.len = 0;
    pc_label_name(&reply->scratch, reply->context.labels.dictionary, frame);
    return pc_buffer_bytes(&reply->scratch);
}

void pc_reply_frame_names(pc_reply *reply, uint32_t frame) {
    const pc_dictionary *dictionary = reply->context.labels.dictionary;
    pc_bytes file = pc_frame_file(dictionary, frame);
    pc_buffer_printf(reply->out, "{\"id\":\"%" PRIx64 "\"", pc_frame_key(dictionary, frame));
    pc_reply_text(reply, "name", name_of(reply, frame));
    reply->scratch.len = 0;
    pc_label_place(&reply->scratch, &reply->context.labels, frame);
    pc_reply_text(reply, "place", pc_buffer_bytes(&reply->scratch));
    pc_reply_text(reply, "file", reply->scratch.len ? file : pc_bytes_of(""));
    pc_reply_text(reply, "module", pc_frame_module(dictionary, frame));
    pc_reply_flag(reply, "waits",
                  pc_metric_is_clock(&reply->profile->dictionary, reply->context.metric) &&
                      pc_known_wait(file, pc_frame_name(dictionary, frame)));
}

void pc_reply_frame(pc_reply *reply, uint32_t frame) {
    pc_reply_frame_names(reply, frame);
    if (reply->context.labels.dictionary == &reply->profile->dictionary)
        pc_reply_spread(reply, PC_BY_FUNCTION, frame);
}

uint32_t pc_reply_mention(pc_reply *reply, uint32_t frame) {
    size_t known = reply->frames.len;
    uint32_t *place = PC_TOUCH(&reply->frames, uint32_t, frame);
    if (!place) {
        reply->out->failure = ENOMEM;
        return 0;
    }
    return reply->frames.len > known ? *place = (uint32_t)known : *place;
}

bool pc_reply_finds(pc_reply *reply, uint32_t frame) {
    const char *search = reply->question->search;
    if (!search)
        return true;
    name_of(reply, frame);
    pc_bytes file = pc_frame_file(&reply->profile->dictionary, frame);
    return strcasestr(pc_buffer_text(&reply->scratch), search) ||
           (!pc_bytes_is(file, "~") && strcasestr((const char *)file.data, search));
}
