#include "daemon/live/tree_protocol.h"

#include "base/clock.h"
#include "base/log.h"
#include "daemon/runs/snapshot.h"
#include "mpi/init.h"

#include <math.h>

/* Waiting ranks share cores with the job that they watch. */
static const double idle_pause = 0.03;
static const double busy_pause = 0.001;
static const double lonely_pause = 0.25;
static const double longest_beat = 1;
static const double shortest_beat = 0.25;
static const double slack = 1.5;

static void move_buffer(pc_buffer *to, pc_buffer *from) {
    pc_buffer_free(to);
    *to = *from;
    *from = (pc_buffer){0};
}

bool pc_tree_protocol_open(pc_tree_protocol *relay, const pc_topology *topology, double interval,
                           pc_error *err) {
    double beat = fmin(fmax(interval, shortest_beat), longest_beat);
    *relay = (pc_tree_protocol){.topology = topology, .beat = beat, .limit = 2 * beat + slack};
    bool ok = topology->parent < 0 || (relay->parent = pc_channel_open(topology->parent));
    for (size_t i = 0; ok && i < topology->child_count; i++) {
        pc_tree_protocol_child *child = &relay->children[i];
        child->heard = pc_clock_now();
        ok = (child->link = pc_channel_open(topology->children[i].rank)) &&
             pc_rankset_add(&child->processes, (uint32_t)topology->children[i].rank);
    }
    return ok || pc_fail_nomem(err);
}

void pc_stale_list_free(pc_stale_list *list) {
    for (size_t i = 0; i < list->len; i++) {
        pc_rankset_free(&list->items[i].processes);
        pc_rankset_free(&list->items[i].dumps);
    }
    free(list->items);
    *list = (pc_stale_list){0};
}

void pc_tree_protocol_close(pc_tree_protocol *relay) {
    for (size_t i = 0; i < PC_CHILDREN_MAX; i++) {
        pc_tree_protocol_child *child = &relay->children[i];
        pc_channel_close(child->link);
        pc_rankset_free(&child->processes);
        pc_rankset_free(&child->dumps);
        pc_stale_list_free(&child->stale);
        pc_buffer_free(&child->subtotal);
        pc_buffer_free(&child->detail.body);
    }
    pc_channel_close(relay->parent);
    pc_buffer_free(&relay->detail.body);
    pc_rankset_free(&relay->dumps);
    pc_buffer_free(&relay->known);
    pc_buffer_free(&relay->plan);
    pc_buffer_free(&relay->listings);
    pc_buffer_free(&relay->subtotal);
}

void pc_tree_protocol_set_known(pc_tree_protocol *relay, pc_buffer *known) {
    move_buffer(&relay->known, known);
    relay->has_new_known = true;
    for (size_t i = 0; i < relay->topology->child_count; i++)
        relay->children[i].needs_known = relay->topology->children[i].leads_node;
}

void pc_tree_protocol_set_plan(pc_tree_protocol *relay, pc_buffer *plan) {
    move_buffer(&relay->plan, plan);
    relay->has_new_plan = relay->plan.len;
    for (size_t i = 0; i < relay->topology->child_count; i++)
        relay->children[i].needs_plan = relay->plan.len;
}

void pc_tree_protocol_begin_generation(pc_tree_protocol *relay, uint64_t generation) {
    relay->orders.generation = generation;
    relay->dumps.len = 0;
    pc_tree_protocol_set_plan(relay, &(pc_buffer){0});
    pc_buffer_free(&relay->listings);
    pc_buffer_free(&relay->subtotal);
    for (size_t i = 0; i < relay->topology->child_count; i++)
        pc_buffer_free(&relay->children[i].subtotal);
}

/* Staleness. A set that cannot be copied for want of memory only shortens the list. */

static void add_stale(pc_stale_list *list, const pc_stale *stale) {
    if (!PC_PUSH(*list, (pc_stale){.since = stale->since, .is_silent = stale->is_silent}))
        return;
    pc_rankset_unite(&list->items[list->len - 1].processes, &stale->processes);
    pc_rankset_unite(&list->items[list->len - 1].dumps, &stale->dumps);
}

static double unix_time_of(double instant) {
    return pc_unix_time() - (pc_clock_now() - instant);
}

static void add_processes(const pc_tree_protocol *relay, pc_rankset *processes) {
    pc_rankset_add(processes, (uint32_t)relay->topology->rank);
    for (size_t i = 0; i < relay->topology->child_count; i++)
        pc_rankset_unite(processes, &relay->children[i].processes);
}

void pc_tree_protocol_list_stale(const pc_tree_protocol *relay, pc_stale_list *list) {
    if (relay->busy_since && pc_clock_now() > relay->busy_since + relay->limit + relay->allowance) {
        pc_stale own = {.dumps = relay->dumps, .since = unix_time_of(relay->busy_since)};
        add_processes(relay, &own.processes);
        add_stale(list, &own);
        pc_rankset_free(&own.processes);
    }
    for (size_t i = 0; i < relay->topology->child_count; i++) {
        const pc_tree_protocol_child *child = &relay->children[i];
        if (child->is_silent)
            add_stale(list, &(pc_stale){child->processes, child->dumps, unix_time_of(child->heard),
                                        true});
        for (size_t at = 0; !child->is_silent && at < child->stale.len; at++)
            add_stale(list, &child->stale.items[at]);
    }
}

pc_poll_errors pc_tree_protocol_errors(const pc_tree_protocol *relay) {
    pc_poll_errors all = relay->trouble;
    for (size_t i = 0; i < relay->topology->child_count; i++) {
        const pc_poll_errors *theirs = &relay->children[i].trouble;
        if (!all.flawed_files)
            all.example = theirs->example;
        if (!all.failure.code)
            all.failure = theirs->failure;
        all.flawed_files += theirs->flawed_files;
    }
    return all;
}

/* Messages */

static void pack_remark(const pc_error *remark, pc_buffer *out) {
    pc_pack_bytes(out, pc_bytes_of(remark->code ? remark->text : ""));
}

static void unpack_remark(pc_error *remark, pc_unpacker *in) {
    pc_bytes text = pc_unpack_bytes(in);
    remark->code = text.len ? PC_ERR_IO : PC_OK;
    pc_label_set(remark->text, sizeof remark->text, text);
}

/* A message that is lost would leave the sums wrong for good. */
static void require(const pc_tree_protocol *relay, const pc_unpacker *in) {
    pc_error err;
    if (pc_unpack_finish(in, &err))
        return;
    pc_log_error("%s", err.text);
    pc_mpi_session_abort(relay->topology);
}

static void unpack_onto(pc_buffer *buffer, pc_unpacker *in) {
    pc_buffer_add_bytes(buffer, pc_unpack_bytes(in));
    pc_unpack_allocated(in, !buffer->failure);
}

static void pack_plan(const pc_tree_protocol *relay, const pc_child *child, pc_buffer *out) {
    pc_unpacker in = {.rest = pc_buffer_bytes(&relay->plan)};
    pc_input_files sources = {0};
    pc_arena arena = {0};
    pc_input_files_unpack(&sources, &arena, &in);
    require(relay, &in);
    pc_input_files_pack_owned(&sources, child->first, child->end, out);
    pc_arena_free(&arena);
    free(sources.items);
}

static void send_orders(pc_tree_protocol *relay, size_t index) {
    pc_tree_protocol_child *child = &relay->children[index];
    pc_orders orders = relay->orders;
    bool is_due = child->needs_known || child->needs_plan || orders.ends ||
                  orders.generation != child->sent.generation ||
                  orders.sequence != child->sent.sequence || orders.detail != child->sent.detail;
    if (!is_due || child->sent.ends || !pc_channel_can_send(child->link))
        return;
    pc_buffer message = {0};
    pc_pack_uint(&message, orders.generation);
    pc_pack_uint(&message, orders.sequence);
    pc_pack_uint(&message, orders.detail);
    pc_pack_uint(&message, orders.keep);
    pc_pack_uint(&message, orders.ends);
    pc_pack_bytes(&message, child->needs_known ? pc_buffer_bytes(&relay->known) : pc_bytes_of(""));
    if (child->needs_plan)
        pack_plan(relay, &relay->topology->children[index], &message);
    if (!message.failure) {
        pc_channel_send(child->link, &message);
        child->sent = orders;
        child->needs_known = child->needs_plan = false;
    }
    pc_buffer_free(&message);
}

static void take_orders(pc_tree_protocol *relay, pc_unpacker *in) {
    uint64_t generation = pc_unpack_uint(in);
    if (generation != relay->orders.generation)
        pc_tree_protocol_begin_generation(relay, generation);
    relay->orders.sequence = pc_unpack_uint(in);
    relay->orders.detail = pc_unpack_uint(in);
    relay->orders.keep = pc_unpack_below(in, UINT32_MAX);
    relay->orders.ends = pc_unpack_uint(in);
    pc_buffer part = {0};
    unpack_onto(&part, in);
    if (part.len)
        pc_tree_protocol_set_known(relay, &part);
    pc_buffer_add_bytes(&part, in->rest);
    pc_unpack_allocated(in, !part.failure);
    if (part.len)
        pc_tree_protocol_set_plan(relay, &part);
}

static bool children_have_ended(const pc_tree_protocol *relay) {
    for (size_t i = 0; i < relay->topology->child_count; i++)
        if (!relay->children[i].has_ended || !pc_channel_can_send(relay->children[i].link))
            return false;
    return relay->orders.ends;
}

static void pack_status(const pc_tree_protocol *relay, pc_buffer *out) {
    pc_rankset processes = {0};
    pc_stale_list stale = {0};
    add_processes(relay, &processes);
    pc_tree_protocol_list_stale(relay, &stale);
    pc_poll_errors trouble = pc_tree_protocol_errors(relay);
    pc_pack_uint(out, trouble.flawed_files);
    pack_remark(&trouble.example, out);
    pack_remark(&trouble.failure, out);
    pc_pack_ranks(out, &processes);
    pc_pack_ranks(out, &relay->dumps);
    pc_pack_array(out, stale.len);
    for (size_t i = 0; i < stale.len; i++) {
        pc_pack_ranks(out, &stale.items[i].processes);
        pc_pack_ranks(out, &stale.items[i].dumps);
        pc_pack_uint(out, (uint64_t)(stale.items[i].since * 1e3));
        pc_pack_uint(out, stale.items[i].is_silent);
    }
    pc_stale_list_free(&stale);
    pc_rankset_free(&processes);
}

static void unpack_status(pc_tree_protocol_child *child, pc_unpacker *in) {
    child->trouble.flawed_files = pc_unpack_uint(in);
    unpack_remark(&child->trouble.example, in);
    unpack_remark(&child->trouble.failure, in);
    child->dumps.len = 0;
    pc_unpack_ranks(in, &child->processes);
    pc_unpack_ranks(in, &child->dumps);
    pc_stale_list_free(&child->stale);
    size_t count = pc_unpack_array(in);
    pc_unpack_allocated(in, PC_EXTEND(child->stale, count));
    for (size_t i = 0; i < child->stale.len; i++) {
        pc_unpack_ranks(in, &child->stale.items[i].processes);
        pc_unpack_ranks(in, &child->stale.items[i].dumps);
        uint64_t milliseconds = pc_unpack_uint(in); /* bounded, so that it can be passed on */
        child->stale.items[i].since = (double)PC_MIN(milliseconds, INT64_MAX) / 1e3;
        child->stale.items[i].is_silent = pc_unpack_uint(in);
    }
}

static void send_report(pc_tree_protocol *relay, double now) {
    bool ends = children_have_ended(relay);
    bool is_due =
        ends || relay->has_news || relay->listings.len || now >= relay->reported + relay->beat;
    if (!is_due || relay->has_ended || !pc_channel_can_send(relay->parent))
        return;
    pc_buffer message = {0};
    pc_pack_uint(&message, relay->sequence);
    pc_pack_uint(&message, relay->wants_stop);
    pc_pack_uint(&message, ends);
    pack_status(relay, &message);
    pc_pack_uint(&message, relay->detail.order);
    pc_pack_bytes(&message, pc_buffer_bytes(&relay->detail.body));
    pc_pack_uint(&message, relay->orders.generation);
    pc_pack_bytes(&message, pc_buffer_bytes(&relay->listings));
    pc_buffer_add_bytes(&message, pc_buffer_bytes(&relay->subtotal));
    if (!message.failure) {
        pc_channel_send(relay->parent, &message);
        pc_buffer_free(&relay->listings);
        pc_buffer_free(&relay->subtotal);
        pc_buffer_free(&relay->detail.body);
        relay->has_news = false;
        relay->has_ended = ends;
        relay->reported = now;
    }
    pc_buffer_free(&message);
}

static void take_report(pc_tree_protocol *relay, pc_tree_protocol_child *child, pc_unpacker *in) {
    child->sequence = pc_unpack_uint(in);
    relay->wants_stop |= pc_unpack_uint(in) != 0;
    child->has_ended = pc_unpack_uint(in);
    unpack_status(child, in);
    uint64_t order = pc_unpack_uint(in);
    if (order != child->detail.order)
        pc_buffer_free(&child->detail.body);
    child->detail.order = order;
    unpack_onto(&child->detail.body, in);
    if (pc_unpack_uint(in) != relay->orders.generation)
        return;
    unpack_onto(&relay->listings, in);
    if (in->rest.len) {
        child->subtotal.len = 0;
        pc_buffer_add_bytes(&child->subtotal, in->rest);
        pc_unpack_allocated(in, !child->subtotal.failure);
    }
}

/* From `child`, or from the parent if that is NULL. */
static void receive(pc_tree_protocol *relay, pc_tree_protocol_child *child, double now) {
    for (pc_buffer message = {0}; pc_channel_poll(child ? child->link : relay->parent, &message);) {
        pc_unpacker in = {.rest = pc_buffer_bytes(&message)};
        if (child) {
            take_report(relay, child, &in);
            child->heard = now;
        } else {
            take_orders(relay, &in);
        }
        require(relay, &in);
        pc_buffer_free(&message);
    }
}

double pc_tree_protocol_poll(pc_tree_protocol *relay) {
    double now = pc_clock_now();
    bool is_moving = false;
    if (relay->parent)
        receive(relay, NULL, now);
    for (size_t i = 0; i < relay->topology->child_count; i++) {
        pc_tree_protocol_child *child = &relay->children[i];
        receive(relay, child, now);
        send_orders(relay, i);
        /* A long message holds up the signs of life, but one to a silent child is no such sign. */
        if (!child->is_silent && pc_channel_is_moving(child->link))
            child->heard = now;
        child->is_silent = !child->has_ended && now > child->heard + relay->limit;
        is_moving |= pc_channel_is_moving(child->link);
    }
    if (relay->parent) {
        send_report(relay, now);
        is_moving |= pc_channel_is_moving(relay->parent);
    }
    return is_moving ? busy_pause : relay->topology->size > 1 ? idle_pause : lonely_pause;
}

uint64_t pc_tree_protocol_confirmed(const pc_tree_protocol *relay) {
    uint64_t sequence = relay->orders.sequence;
    for (size_t i = 0; i < relay->topology->child_count; i++)
        if (!relay->children[i].is_silent)
            sequence = PC_MIN(sequence, relay->children[i].sequence);
    return sequence;
}

bool pc_tree_protocol_has_ended(const pc_tree_protocol *relay) {
    return relay->parent ? relay->has_ended && pc_channel_can_send(relay->parent)
                         : children_have_ended(relay);
}

double pc_stale_since(const pc_stale_list *list) {
    double since = NAN;
    for (size_t i = 0; i < list->len; i++)
        since = fmin(since, round(list->items[i].since * 1e3) / 1e3);
    return since;
}
