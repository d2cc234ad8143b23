/* A message is its length and then chunks, since MPI counts are ints. A short message goes at once.
 * The sender of a long one first waits for an ack, which says whether the receiver has room. */
#include "mpi/channel.h"

#include "base/clock.h"

#include <mpi.h>

enum { SHORT_SIZE = 2048, CHUNK_SIZE = 4 << 20 };
static const double stalled_after = 0.25;

/* NOLINTNEXTLINE(misc-redundant-expression, bugprone-sizeof-expression) */
_Static_assert(sizeof(MPI_Request) <= sizeof(void *), "pc_transfer has no room for a request");

static int data_tag(pc_channel_kind kind) {
    return 2 * (int)kind + 1;
}

static int ack_tag(pc_channel_kind kind) {
    return data_tag(kind) + 1;
}

static MPI_Request *request_of(pc_transfer *transfer) {
    return (MPI_Request *)&transfer->request;
}

static bool needs_ack(const pc_transfer *transfer) {
    return transfer->len > SHORT_SIZE;
}

/* 0 if nothing is left to move. */
static size_t next_chunk_size(const pc_transfer *transfer) {
    return transfer->is_accepted ? PC_MIN(transfer->len - transfer->posted, CHUNK_SIZE) : 0;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Test completes */
static bool has_completed(pc_channel *channel, pc_transfer *transfer) {
    int is_complete = 0;
    MPI_Test(request_of(transfer), &is_complete, MPI_STATUS_IGNORE);
    if (is_complete)
        channel->moved = pc_clock_now();
    return is_complete;
}

void pc_channel_send(pc_channel *channel, pc_buffer *message) {
    pc_transfer *out = &channel->out;
    *out = (pc_transfer){*message, PC_TRANSFER_LENGTH, message->len, .is_accepted = true};
    *message = (pc_buffer){0};
    channel->moved = pc_clock_now();
    MPI_Isend(&out->len, 1, MPI_UINT64_T, channel->peer, data_tag(channel->kind), MPI_COMM_WORLD,
              request_of(out));
    pc_channel_flush(channel);
}

bool pc_channel_flush(pc_channel *channel) {
    pc_transfer *out = &channel->out;
    while (out->stage != PC_TRANSFER_IDLE && has_completed(channel, out)) {
        size_t size = next_chunk_size(out);
        if (out->stage == PC_TRANSFER_LENGTH && needs_ack(out)) {
            out->stage = PC_TRANSFER_ACK;
            MPI_Irecv(&out->is_accepted, 1, MPI_BYTE, channel->peer, ack_tag(channel->kind),
                      MPI_COMM_WORLD, request_of(out));
        } else if (size) {
            out->stage = PC_TRANSFER_CHUNKS;
            MPI_Isend(out->message.data + out->posted, (int)size, MPI_BYTE, channel->peer,
                      data_tag(channel->kind), MPI_COMM_WORLD, request_of(out));
            out->posted += size;
        } else {
            out->stage = PC_TRANSFER_IDLE;
            pc_buffer_free(&out->message);
        }
    }
    return pc_channel_can_send(channel);
}

/* Makes room for the message whose length has arrived. True if an ack must leave first. */
static bool accept_or_decline(pc_channel *channel) {
    static const uint8_t acks[] = {false, true}; /* they outlast a channel that is given up */
    pc_transfer *in = &channel->in;
    bool has_room = pc_buffer_room(&in->message, in->len);
    in->is_accepted = has_room || !needs_ack(in);
    if (!needs_ack(in))
        return false;
    in->stage = PC_TRANSFER_ACK;
    MPI_Isend(&acks[has_room], 1, MPI_BYTE, channel->peer, ack_tag(channel->kind), MPI_COMM_WORLD,
              request_of(in));
    return true;
}

static void receive_length(pc_channel *channel) {
    pc_transfer *in = &channel->in;
    in->stage = PC_TRANSFER_LENGTH;
    in->posted = in->message.len = 0;
    in->message.failure = 0;
    MPI_Irecv(&in->len, 1, MPI_UINT64_T, channel->peer, data_tag(channel->kind), MPI_COMM_WORLD,
              request_of(in));
}

static void receive_chunk(pc_channel *channel, size_t size) {
    static uint8_t discarded[SHORT_SIZE]; /* a short message comes even if there is no room */
    pc_transfer *in = &channel->in;
    uint8_t *room = in->message.failure ? discarded : in->message.data + in->posted;
    in->stage = PC_TRANSFER_CHUNKS;
    in->posted += size;
    MPI_Irecv(room, (int)size, MPI_BYTE, channel->peer, data_tag(channel->kind), MPI_COMM_WORLD,
              request_of(in));
}

bool pc_channel_receive(pc_channel *channel) {
    pc_transfer *in = &channel->in;
    if (in->stage == PC_TRANSFER_IDLE)
        receive_length(channel);
    while (has_completed(channel, in)) {
        if (in->stage == PC_TRANSFER_LENGTH && accept_or_decline(channel))
            continue;
        size_t size = next_chunk_size(in);
        if (!size) {
            in->stage = PC_TRANSFER_IDLE;
            in->message.len = in->message.failure ? 0 : in->len;
            return true;
        }
        receive_chunk(channel, size);
    }
    return false;
}

void pc_channel_close(pc_channel *channel) {
    pc_transfer *in = &channel->in;
    if (in->stage == PC_TRANSFER_LENGTH) {
        MPI_Cancel(request_of(in)); /* this only marks it: MPI may write until it has completed */
        MPI_Wait(request_of(in), MPI_STATUS_IGNORE);
    }
    if (in->stage != PC_TRANSFER_CHUNKS) /* a chunk that has begun to arrive cannot be cancelled */
        pc_buffer_free(&in->message);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

bool pc_channel_is_moving(const pc_channel *channel) {
    bool is_under_way = channel->in.stage > PC_TRANSFER_LENGTH || !pc_channel_can_send(channel);
    return is_under_way && pc_clock_now() < channel->moved + stalled_after;
}

/* It probes twice, because the first probe may only fetch what the second then finds. */
int pc_channel_probe(int peer, pc_channel_kind kind) {
    MPI_Status status;
    int found = 0;
    for (int i = 0; i < 2 && !found; i++)
        MPI_Iprobe(peer < 0 ? MPI_ANY_SOURCE : peer, data_tag(kind), MPI_COMM_WORLD, &found,
                   &status);
    return found ? status.MPI_SOURCE : -1;
}
