/* A message is [whether more follow, error code, error text, silent ranks], and then the value or a
 * part of it if there is no error. */
#include "mpi/reduce.h"

#include "mpi/message.h"

#include <math.h>

enum { HAS_MORE_AT = 1 }; /* its byte in a message */

/* Returns whether more messages follow. */
static bool absorb_message(pc_topology *topology, const pc_reducible *what, pc_buffer *message,
                           bool is_first, pc_error *err) {
    pc_error theirs = {0};
    pc_unpacker in = {.rest = pc_buffer_bytes(message)};
    pc_unpack_array(&in);
    bool has_more = pc_unpack_uint(&in) && what->absorb_part;
    if (pc_buffer_finish(message, &theirs)) {
        pc_unpack_error(&in, &theirs);
        pc_unpack_ranks(&in, &topology->silent);
        bool ok = pc_unpack_finish(&in, &theirs) && !theirs.code && !err->code;
        ok = ok && (!is_first || what->absorb(what->value, &in, &theirs));
        if (ok && what->absorb_part)
            what->absorb_part(what->value, &in, !has_more, &theirs);
    }
    if (theirs.code && !err->code)
        *err = theirs;
    return has_more;
}

/* False at the deadline. */
static bool absorb_child(pc_topology *topology, const pc_reducible *what, int child,
                         pc_buffer *message, double deadline, pc_error *err) {
    for (bool is_first = true, has_more = true; has_more; is_first = false) {
        if (!pc_message_receive(child, message, deadline))
            return false;
        has_more = absorb_message(topology, what, message, is_first, err);
    }
    return true;
}

static void absorb_children(pc_topology *topology, const pc_reducible *what, double deadline,
                            pc_error *err) {
    int waiting[PC_CHILDREN_MAX];
    size_t count = topology->child_count;
    for (size_t i = 0; i < count; i++)
        waiting[i] = topology->children[i].rank;
    pc_buffer message = {0};
    size_t ready;
    while (count && pc_message_await(waiting, count, deadline, &ready)) {
        if (!absorb_child(topology, what, waiting[ready], &message, deadline, err)) {
            if (!topology->silent.len) /* else the wait for those has used up this one's time */
                pc_topology_set_silent(topology, waiting[ready], err);
            return; /* MPI may still write to the message */
        }
        waiting[ready] = waiting[--count];
    }
    while (count)
        pc_topology_set_silent(topology, waiting[--count], err);
    pc_buffer_free(&message);
}

static void pack_outcome(const pc_topology *topology, const pc_error *err, pc_buffer *out) {
    pc_pack_array(out, 4);
    pc_pack_uint(out, false);
    pc_pack_error(out, err);
    pc_pack_ranks(out, &topology->silent);
}

static void send_up(const pc_topology *topology, const pc_reducible *what, pc_error *err) {
    for (bool is_first = true, is_last = false; !is_last; is_first = false) {
        pc_message message = {topology->parent};
        pc_buffer *body = &message.body;
        pack_outcome(topology, err, body);
        if (!err->code && is_first)
            what->pack(what->value, body);
        is_last = true;
        bool ok =
            err->code || !what->pack_part || what->pack_part(what->value, body, &is_last, err);
        if (ok && pc_buffer_finish(body, err)) {
            body->data[HAS_MORE_AT] = !is_last;
        } else {
            is_last = true;
            pc_buffer_free(body);
            pack_outcome(topology, err, body);
        }
        pc_message_send(&message, 1, INFINITY); /* if the parent is stuck, its own parent says so */
        is_last |=
            !message.channel.out.is_accepted; /* the parent had no memory for it, and has failed */
    }
}

bool pc_topology_reduce(pc_topology *topology, const pc_reducible *what, double deadline,
                        pc_error *err) {
    absorb_children(topology, what, deadline, err);
    if (topology->silent.len)
        pc_topology_describe_silence(topology, err);
    if (topology->parent >= 0)
        send_up(topology, what, err);
    return !err->code;
}
