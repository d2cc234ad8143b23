/* A message is [error code, error text, silent ranks], and then the value if there is no error. */
#include "mpi/reduce.h"

#include "mpi/transfer.h"

#include <math.h>

static void absorb_message(pc_team *team, const pc_reducible *what, pc_buffer *message,
                           pc_error *err) {
    pc_error theirs = {0};
    if (pc_buffer_finish(message, &theirs)) {
        pc_unpacker in = {.rest = pc_buffer_bytes(message)};
        pc_unpack_array(&in);
        pc_unpack_error(&in, &theirs);
        pc_unpack_ranks(&in, &team->silent);
        if (pc_unpack_finish(&in, &theirs) && !theirs.code && !err->code)
            what->absorb(what->value, &in, &theirs);
    }
    if (theirs.code && !err->code)
        *err = theirs;
}

static void absorb_children(pc_team *team, const pc_reducible *what, double deadline,
                            pc_error *err) {
    int waiting[PC_CHILDREN_MAX];
    size_t count = team->child_count;
    for (size_t i = 0; i < count; i++)
        waiting[i] = team->children[i].rank;
    pc_buffer message = {0};
    size_t ready;
    while (count && pc_transfer_await(waiting, count, deadline, &ready)) {
        message.failure = 0;
        if (!pc_transfer_receive(waiting[ready], &message, deadline)) {
            if (!team->silent.len) /* else the wait for those has used up this one's time */
                pc_team_set_silent(team, waiting[ready], err);
            return; /* MPI may still write to the message */
        }
        absorb_message(team, what, &message, err);
        waiting[ready] = waiting[--count];
    }
    while (count)
        pc_team_set_silent(team, waiting[--count], err);
    pc_buffer_free(&message);
}

static void pack_outcome(const pc_team *team, const pc_error *err, pc_buffer *out) {
    pc_pack_array(out, 3);
    pc_pack_error(out, err);
    pc_pack_ranks(out, &team->silent);
}

static void send_up(const pc_team *team, const pc_reducible *what, pc_error *err) {
    pc_buffer message = {0};
    pack_outcome(team, err, &message);
    if (!err->code)
        what->pack(what->value, &message);
    if (!pc_buffer_finish(&message, err)) {
        pc_buffer_free(&message);
        pack_outcome(team, err, &message);
    }
    /* If the parent is stuck, its own parent will say so. */
    pc_transfer_send(&(pc_parcel){pc_buffer_bytes(&message), team->parent}, 1, INFINITY);
    pc_buffer_free(&message);
}

bool pc_team_reduce(pc_team *team, const pc_reducible *what, double deadline, pc_error *err) {
    absorb_children(team, what, deadline, err);
    if (team->silent.len)
        pc_team_describe_silence(team, err);
    if (team->parent >= 0)
        send_up(team, what, err);
    return !err->code;
}
