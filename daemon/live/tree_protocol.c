#include "daemon/live/tree_protocol.h"

#include "base/clock.h"
#include "base/text.h"
#include "mpi/init.h"

#include <math.h>

/* Waiting ranks share cores with the job that they watch. */
static const double idle_pause = 0.03;
static const double busy_pause = 0.001;
static const double single_process_pause = 0.25;
static const double longest_heartbeat = 1;
static const double shortest_heartbeat = 0.25;
static const double slack = 1.5;

static bool has_parent(const pc_tree_protocol *protocol) {
    return protocol->topology->parent >= 0;
}

bool pc_tree_protocol_open(pc_tree_protocol *protocol, const pc_topology *topology, double interval,
                           pc_clock *clock, pc_error *err) {
    double heartbeat = fmin(fmax(interval, shortest_heartbeat), longest_heartbeat);
    *protocol = (pc_tree_protocol){.topology = topology,
                                   .clock = clock,
                                   .heartbeat = heartbeat,
                                   .stale_after = 2 * heartbeat + slack,
                                   .parent = {topology->parent, PC_CHANNEL_WATCH}};
    for (size_t i = 0; i < topology->child_count; i++) {
        pc_tree_protocol_child *child = &protocol->children[i];
        child->channel = (pc_channel){topology->children[i].rank, PC_CHANNEL_WATCH};
        child->last_heard = clock();
        if (!pc_rankset_add(&child->processes, (uint32_t)child->channel.peer))
            return pc_fail_nomem(err);
    }
    return true;
}

void pc_stale_list_free(pc_stale_list *list) {
    for (size_t i = 0; i < list->len; i++) {
        pc_rankset_free(&list->items[i].processes);
        pc_rankset_free(&list->items[i].dumps);
    }
    free(list->items);
    *list = (pc_stale_list){0};
}

void pc_tree_protocol_close(pc_tree_protocol *protocol) {
    for (size_t i = 0; i < PC_CHILDREN_MAX; i++) {
        pc_tree_protocol_child *child = &protocol->children[i];
        pc_channel_close(&child->channel);
        pc_rankset_free(&child->processes);
        pc_rankset_free(&child->dumps);
        pc_stale_list_free(&child->stale);
        pc_buffer_free(&child->subtotal);
        pc_buffer_free(&child->detail.body);
    }
    pc_channel_close(&protocol->parent);
    pc_buffer_free(&protocol->detail.body);
    pc_rankset_free(&protocol->dumps);
    pc_buffer_free(&protocol->root_directories);
    pc_buffer_free(&protocol->plan);
    pc_buffer_free(&protocol->listings);
    pc_buffer_free(&protocol->subtotal);
}

void pc_tree_protocol_set_directories(pc_tree_protocol *protocol, pc_buffer *root_directories) {
    pc_buffer_swap(&protocol->root_directories, root_directories);
    pc_buffer_free(root_directories);
    protocol->has_new_directories = true;
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        protocol->children[i].needs_directories = protocol->topology->children[i].leads_node;
}

void pc_tree_protocol_set_plan(pc_tree_protocol *protocol, pc_buffer *plan) {
    pc_buffer_swap(&protocol->plan, plan);
    pc_buffer_free(plan);
    protocol->has_new_plan = protocol->plan.len;
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        protocol->children[i].needs_plan = protocol->plan.len;
}

void pc_tree_protocol_begin_generation(pc_tree_protocol *protocol, uint64_t generation) {
    protocol->command.generation = generation;
    protocol->dumps.len = 0;
    pc_tree_protocol_set_plan(protocol, &(pc_buffer){0});
    pc_buffer_free(&protocol->listings);
    pc_buffer_free(&protocol->subtotal);
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        pc_buffer_free(&protocol->children[i].subtotal);
}

/* Staleness. A set that cannot be copied for want of memory only shortens the list. */

static void add_stale(pc_stale_list *list, const pc_stale *stale) {
    if (!PC_PUSH(*list, (pc_stale){.since = stale->since, .is_silent = stale->is_silent}))
        return;
    pc_rankset_unite(&list->items[list->len - 1].processes, &stale->processes);
    pc_rankset_unite(&list->items[list->len - 1].dumps, &stale->dumps);
}

static double unix_time_of(const pc_tree_protocol *protocol, double instant) {
    return pc_clock_wall() - (protocol->clock() - instant);
}

static void add_processes(const pc_tree_protocol *protocol, pc_rankset *processes) {
    pc_rankset_add(processes, (uint32_t)protocol->topology->rank);
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        pc_rankset_unite(processes, &protocol->children[i].processes);
}

void pc_tree_protocol_list_stale(const pc_tree_protocol *protocol, pc_stale_list *list) {
    if (protocol->busy_since &&
        protocol->clock() > protocol->busy_since + protocol->stale_after + protocol->extra_time) {
        pc_stale own = {.dumps = protocol->dumps,
                        .since = unix_time_of(protocol, protocol->busy_since)};
        add_processes(protocol, &own.processes);
        add_stale(list, &own);
        pc_rankset_free(&own.processes);
    }
    for (size_t i = 0; i < protocol->topology->child_count; i++) {
        const pc_tree_protocol_child *child = &protocol->children[i];
        if (child->is_silent)
            add_stale(list, &(pc_stale){child->processes, child->dumps,
                                        unix_time_of(protocol, child->last_heard), true});
        for (size_t at = 0; !child->is_silent && at < child->stale.len; at++)
            add_stale(list, &child->stale.items[at]);
    }
}

bool pc_tree_protocol_has_silent(const pc_tree_protocol *protocol) {
    bool has_silent = false;
    for (size_t i = 0; i < protocol->topology->child_count; i++) {
        const pc_tree_protocol_child *child = &protocol->children[i];
        has_silent |= child->is_silent;
        for (size_t at = 0; at < child->stale.len; at++)
            has_silent |= child->stale.items[at].is_silent;
    }
    return has_silent;
}

bool pc_tree_protocol_has_rewrites(const pc_tree_protocol *protocol) {
    bool has_rewrites = protocol->has_rewrites;
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        has_rewrites |= protocol->children[i].has_rewrites;
    return has_rewrites;
}

pc_poll_errors pc_tree_protocol_errors(const pc_tree_protocol *protocol) {
    pc_poll_errors all = protocol->errors;
    for (size_t i = 0; i < protocol->topology->child_count; i++) {
        const pc_poll_errors *theirs = &protocol->children[i].errors;
        if (!all.flawed_files)
            all.example = theirs->example;
        if (!all.failure.code)
            all.failure = theirs->failure;
        all.flawed_files += theirs->flawed_files;
        all.unplanned_files += theirs->unplanned_files;
    }
    return all;
}

/* Messages */

static void pack_error_text(const pc_error *error, pc_buffer *out) {
    pc_pack_bytes(out, pc_bytes_of(error->code ? error->text : ""));
}

static void unpack_error_text(pc_error *error, pc_unpacker *in) {
    pc_bytes text = pc_unpack_bytes(in);
    error->code = text.len ? PC_ERR_IO : PC_OK;
    pc_label_set(error->text, sizeof error->text, text);
}

/* A message that is lost would leave the sums wrong for good. */
static void abort_unless_unpacked(const pc_tree_protocol *protocol, const pc_unpacker *in) {
    pc_error err;
    if (!pc_unpack_finish(in, &err))
        pc_mpi_session_fail(protocol->topology, &err);
}

static void unpack_onto(pc_buffer *buffer, pc_unpacker *in) {
    pc_buffer_add_bytes(buffer, pc_unpack_bytes(in));
    pc_unpack_allocated(in, !buffer->failure);
}

static void pack_plan(const pc_tree_protocol *protocol, const pc_child *child, pc_buffer *out) {
    pc_unpacker in = {.rest = pc_buffer_bytes(&protocol->plan)};
    pc_input_files files = {0};
    pc_arena arena = {0};
    pc_input_files_unpack(&files, &arena, &in);
    abort_unless_unpacked(protocol, &in);
    pc_input_files_pack_owned(&files, child->first, child->end, out);
    pc_arena_free(&arena);
    free(files.items);
}

static void send_command(pc_tree_protocol *protocol, size_t index) {
    pc_tree_protocol_child *child = &protocol->children[index];
    pc_watch_command command = protocol->command;
    bool is_due = child->needs_directories || child->needs_plan || command.ends ||
                  command.generation != child->sent.generation ||
                  command.sequence != child->sent.sequence || command.detail != child->sent.detail;
    if (!is_due || child->sent.ends || !pc_channel_can_send(&child->channel))
        return;
    pc_buffer message = {0};
    pc_pack_uint(&message, command.generation);
    pc_pack_uint(&message, command.sequence);
    pc_pack_uint(&message, command.detail);
    pc_pack_uint(&message, command.keep);
    pc_pack_uint(&message, command.ends);
    pc_pack_bytes(&message, child->needs_directories ? pc_buffer_bytes(&protocol->root_directories)
                                                     : pc_bytes_of(""));
    if (child->needs_plan)
        pack_plan(protocol, &protocol->topology->children[index], &message);
    if (!message.failure) {
        pc_channel_send(&child->channel, &message);
        child->sent = command;
        child->needs_directories = child->needs_plan = false;
    }
    pc_buffer_free(&message);
}

static void receive_command(pc_tree_protocol *protocol, pc_unpacker *in) {
    uint64_t generation = pc_unpack_uint(in);
    if (generation != protocol->command.generation)
        pc_tree_protocol_begin_generation(protocol, generation);
    protocol->command.sequence = pc_unpack_uint(in);
    protocol->command.detail = pc_unpack_uint(in);
    protocol->command.keep = pc_unpack_below(in, UINT32_MAX);
    protocol->command.ends = pc_unpack_uint(in);
    pc_buffer part = {0};
    unpack_onto(&part, in);
    if (part.len)
        pc_tree_protocol_set_directories(protocol, &part);
    pc_buffer_add_bytes(&part, in->rest);
    pc_unpack_allocated(in, !part.failure);
    if (part.len)
        pc_tree_protocol_set_plan(protocol, &part);
}

static bool children_have_ended(const pc_tree_protocol *protocol) {
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        if (!protocol->children[i].has_ended ||
            !pc_channel_can_send(&protocol->children[i].channel))
            return false;
    return protocol->command.ends;
}

static void pack_status(const pc_tree_protocol *protocol, pc_buffer *out) {
    pc_rankset processes = {0};
    pc_stale_list stale = {0};
    add_processes(protocol, &processes);
    pc_tree_protocol_list_stale(protocol, &stale);
    pc_poll_errors errors = pc_tree_protocol_errors(protocol);
    pc_pack_uint(out, errors.flawed_files);
    pc_pack_uint(out, errors.unplanned_files);
    pc_pack_uint(out, pc_tree_protocol_has_rewrites(protocol));
    pack_error_text(&errors.example, out);
    pack_error_text(&errors.failure, out);
    pc_pack_ranks(out, &processes);
    pc_pack_ranks(out, &protocol->dumps);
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
    child->errors.flawed_files = pc_unpack_uint(in);
    child->errors.unplanned_files = pc_unpack_uint(in);
    child->has_rewrites = pc_unpack_uint(in);
    unpack_error_text(&child->errors.example, in);
    unpack_error_text(&child->errors.failure, in);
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

static void send_report(pc_tree_protocol *protocol, double now) {
    bool ends = children_have_ended(protocol);
    bool is_due = ends || protocol->has_news || protocol->listings.len ||
                  now >= protocol->last_reported + protocol->heartbeat;
    if (!is_due || protocol->has_ended || !pc_channel_can_send(&protocol->parent))
        return;
    pc_buffer message = {0};
    pc_pack_uint(&message, protocol->sequence);
    pc_pack_uint(&message, protocol->wants_stop);
    pc_pack_uint(&message, ends);
    pack_status(protocol, &message);
    pc_pack_uint(&message, protocol->detail.request);
    pc_pack_bytes(&message, pc_buffer_bytes(&protocol->detail.body));
    pc_pack_uint(&message, protocol->command.generation);
    pc_pack_bytes(&message, pc_buffer_bytes(&protocol->listings));
    pc_buffer_add_bytes(&message, pc_buffer_bytes(&protocol->subtotal));
    if (!message.failure) {
        pc_channel_send(&protocol->parent, &message);
        pc_buffer_free(&protocol->listings);
        pc_buffer_free(&protocol->subtotal);
        pc_buffer_free(&protocol->detail.body);
        protocol->has_news = false;
        protocol->has_ended = ends;
        protocol->last_reported = now;
    }
    pc_buffer_free(&message);
}

static void receive_report(pc_tree_protocol *protocol, pc_tree_protocol_child *child,
                           pc_unpacker *in) {
    child->sequence = pc_unpack_uint(in);
    protocol->wants_stop |= pc_unpack_uint(in) != 0;
    child->has_ended = pc_unpack_uint(in);
    unpack_status(child, in);
    uint64_t request = pc_unpack_uint(in);
    if (request != child->detail.request)
        pc_buffer_free(&child->detail.body);
    child->detail.request = request;
    unpack_onto(&child->detail.body, in);
    if (pc_unpack_uint(in) != protocol->command.generation)
        return;
    unpack_onto(&protocol->listings, in);
    if (in->rest.len) {
        child->subtotal.len = 0;
        pc_buffer_add_bytes(&child->subtotal, in->rest);
        pc_unpack_allocated(in, !child->subtotal.failure);
    }
}

/* From `child`, or from the parent if that is NULL. */
static void receive(pc_tree_protocol *protocol, pc_tree_protocol_child *child, double now) {
    pc_channel *channel = child ? &child->channel : &protocol->parent;
    pc_channel_flush(channel);
    while (pc_channel_receive(channel)) {
        pc_unpacker in = {.rest = pc_buffer_bytes(&channel->in.message)};
        pc_unpack_allocated(&in, !channel->in.message.failure);
        if (child) {
            receive_report(protocol, child, &in);
            child->last_heard = now;
        } else {
            receive_command(protocol, &in);
        }
        abort_unless_unpacked(protocol, &in);
        pc_buffer_free(&channel->in.message);
    }
}

double pc_tree_protocol_poll(pc_tree_protocol *protocol) {
    double now = protocol->clock();
    bool is_moving = false;
    if (has_parent(protocol))
        receive(protocol, NULL, now);
    for (size_t i = 0; i < protocol->topology->child_count; i++) {
        pc_tree_protocol_child *child = &protocol->children[i];
        receive(protocol, child, now);
        send_command(protocol, i);
        /* A long message holds up heartbeats, but one to a silent child proves nothing. */
        if (!child->is_silent && pc_channel_is_moving(&child->channel))
            child->last_heard = now;
        child->is_silent = !child->has_ended && now > child->last_heard + protocol->stale_after;
        is_moving |= pc_channel_is_moving(&child->channel);
    }
    if (has_parent(protocol)) {
        send_report(protocol, now);
        is_moving |= pc_channel_is_moving(&protocol->parent);
    }
    if (is_moving)
        return busy_pause;
    return protocol->topology->size > 1 ? idle_pause : single_process_pause;
}

uint64_t pc_tree_protocol_confirmed(const pc_tree_protocol *protocol) {
    uint64_t sequence = protocol->command.sequence;
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        if (!protocol->children[i].is_silent)
            sequence = PC_MIN(sequence, protocol->children[i].sequence);
    return sequence;
}

bool pc_tree_protocol_has_ended(const pc_tree_protocol *protocol) {
    return has_parent(protocol) ? protocol->has_ended && pc_channel_can_send(&protocol->parent)
                                : children_have_ended(protocol);
}

double pc_stale_since(const pc_stale_list *list) {
    double since = NAN;
    for (size_t i = 0; i < list->len; i++)
        since = fmin(since, round(list->items[i].since * 1e3) / 1e3);
    return since;
}
