/* Sends and receives messages of any length between two processes, and never waits.
 * mpi/message.h has the blocking calls, which are built on these. */
#pragma once

#include "base/buffer.h"

/* Messages of one kind never reach a channel of another. */
typedef enum { PC_CHANNEL_BLOCKING, PC_CHANNEL_WATCH } pc_channel_kind;

typedef enum {
    PC_TRANSFER_IDLE,
    PC_TRANSFER_LENGTH,
    PC_TRANSFER_ACK,
    PC_TRANSFER_CHUNKS
} pc_transfer_stage;

/* One direction of a channel. */
typedef struct {
    pc_buffer message;
    pc_transfer_stage stage;
    uint64_t len;
    size_t posted; /* how many bytes have been handed to MPI */
    uint8_t is_accepted;
    void *request; /* room for an MPI_Request, so that users need no mpi.h */
} pc_transfer;

/* A channel starts as {peer, kind}. MPI points into it, so it must not be moved while in use. */
typedef struct {
    int peer;
    pc_channel_kind kind;
    pc_transfer in, out;
    double moved; /* when a transfer last made progress, on pc_clock_now */
} pc_channel;

/* Stops listening and frees the received message. The last message sent must have left. */
void pc_channel_close(pc_channel *channel);

/* Takes `message` over and starts to send it. The previous message must have left. */
void pc_channel_send(pc_channel *channel, pc_buffer *message);
/* Moves the outgoing message on. True if it has left, or if there is none. */
bool pc_channel_flush(pc_channel *channel);
/* Moves the incoming message on. True if it is complete: it is then in `channel->in.message` until
 * the next call. A message for which memory runs out is declined, and that buffer has a failure. */
bool pc_channel_receive(pc_channel *channel);

static inline bool pc_channel_can_send(const pc_channel *channel) {
    return channel->out.stage == PC_TRANSFER_IDLE;
}

/* Whether a message is under way and has moved lately, so that polling often would pay. */
bool pc_channel_is_moving(const pc_channel *channel);
/* For pc_message_await: the rank of the sender if `peer` has begun a message, or else -1. A
 * negative `peer` stands for any process. */
int pc_channel_probe(int peer, pc_channel_kind kind);
