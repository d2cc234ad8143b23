/* A message is [error code, error text, silent ranks], and then the value if there is no error. */
#include "mpi/reduce.h"

#include "mpi/message.h"

#include <math.h>

static void absorb_message(pc_topology *topology, const pc_reducible *what, pc_buffer *message,
                           pc_error *err) {
    pc_error theirs = {0};
    if (pc_buffer_finish(message, &theirs)) {
        pc_unpacker in = {.rest = pc_buffer_bytes(message)};
        pc_unpack_array(&in);
        pc_unpack_error(&in, &theirs);
        pc_unpack_ranks(&in, &topology->silent);
        if (pc_unpack_finish(&in, &theirs) && !theirs.code && !err->code)
            what->absorb(what->value, &in, &theirs);
    }
    if (theirs.code && !err->code)
        *err = theirs;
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
        if (!pc_message_receive(waiting[ready], &message, deadline)) {
            if (!topology->silent.len) /* else the wait for those has used up this one's time */
                pc_topology_set_silent(topology, waiting[ready], err);
            return; /* MPI may still write to the message */
        }
        absorb_message(topology, what, &message, err);
        waiting[ready] = waiting[--count];
    }
    while (count)
        pc_topology_set_silent(topology, waiting[--count], err);
    pc_buffer_free(&message);
}

static void pack_outcome(const pc_topology *topology, const pc_error *err, pc_buffer *out) {
    pc_pack_array(out, 3);
    pc_pack_error(out, err);
    pc_pack_ranks(out, &topology->silent);
}

static void send_up(const pc_topology *topology, const pc_reducible *what, pc_error *err) {
    pc_message message = {topology->parent};
    pack_outcome(topology, err, &message.body);
    if (!err->code)
        what->pack(what->value, &message.body);
    if (!pc_buffer_finish(&message.body, err)) {
        pc_buffer_free(&message.body);
        pack_outcome(topology, err, &message.body);
    }
    pc_message_send(&message, 1, INFINITY); /* if the parent is stuck, its own parent says so */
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
