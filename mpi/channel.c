/* A message is its length and then chunks, since MPI counts are ints. */
#include "mpi/channel.h"

#include "base/clock.h"

#include <mpi.h>
#include <stdlib.h>

/* The tags differ from those of mpi/message.c. */
enum { TAG = 16, CHUNK_SIZE = 4 << 20 };
static const double patience = 0.25;

typedef struct {
    MPI_Request request;
    uint64_t len; /* of the message */
    size_t done;  /* how much of it has been handed to MPI */
    pc_buffer message;
    bool is_active; /* past the wait for a length, or for something to send */
} direction;

struct pc_channel {
    int peer;
    direction in, out;
    double moved;
};

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Test completes */
static bool is_complete(direction *d) {
    int complete = 0;
    MPI_Test(&d->request, &complete, MPI_STATUS_IGNORE);
    return complete;
}

static void await_length(pc_channel *link) {
    link->in = (direction){0};
    MPI_Irecv(&link->in.len, 1, MPI_UINT64_T, link->peer, TAG, MPI_COMM_WORLD, &link->in.request);
}

pc_channel *pc_channel_open(int peer) {
    pc_channel *link = calloc(1, sizeof *link);
    if (link) {
        link->peer = peer;
        await_length(link);
    }
    return link;
}

void pc_channel_close(pc_channel *link) {
    if (!link)
        return;
    if (link->in.request != MPI_REQUEST_NULL)
        MPI_Cancel(&link->in.request);
    MPI_Wait(&link->in.request, MPI_STATUS_IGNORE);
    if (link->out.is_active) /* it has arrived, but MPI owns the buffer until it says so */
        MPI_Wait(&link->out.request, MPI_STATUS_IGNORE);
    pc_buffer_free(&link->in.message);
    pc_buffer_free(&link->out.message);
    free(link);
}

bool pc_channel_can_send(const pc_channel *link) {
    return !link->out.is_active;
}

static void move_out(pc_channel *link) {
    direction *out = &link->out;
    while (out->is_active && is_complete(out)) {
        size_t len = PC_MIN(out->len - out->done, CHUNK_SIZE);
        link->moved = pc_clock_now();
        out->is_active = len > 0;
        if (len)
            MPI_Isend(out->message.data + out->done, (int)len, MPI_BYTE, link->peer, TAG,
                      MPI_COMM_WORLD, &out->request);
        else
            pc_buffer_free(&out->message);
        out->done += len;
    }
}

void pc_channel_send(pc_channel *link, pc_buffer *message) {
    link->out = (direction){.len = message->len, .message = *message, .is_active = true};
    *message = (pc_buffer){0};
    link->moved = pc_clock_now();
    MPI_Isend(&link->out.len, 1, MPI_UINT64_T, link->peer, TAG, MPI_COMM_WORLD, &link->out.request);
    move_out(link);
}

bool pc_channel_poll(pc_channel *link, pc_buffer *message) {
    direction *in = &link->in;
    move_out(link);
    while (is_complete(in)) {
        if (!in->is_active && !pc_buffer_room(&in->message, in->len)) {
            pc_buffer_free(&in->message);
            return false;
        }
        in->is_active = true;
        link->moved = pc_clock_now();
        size_t len = PC_MIN(in->len - in->done, CHUNK_SIZE);
        if (!len) {
            *message = in->message;
            message->len = in->len;
            await_length(link);
            return true;
        }
        MPI_Irecv(in->message.data + in->done, (int)len, MPI_BYTE, link->peer, TAG, MPI_COMM_WORLD,
                  &in->request);
        in->done += len;
    }
    return false;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

bool pc_channel_is_moving(const pc_channel *link) {
    return (link->in.is_active || link->out.is_active) && pc_clock_now() < link->moved + patience;
}
