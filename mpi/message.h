/* Messages of any length between two processes, with deadlines on pc_clock_now.
 *
 * A message is its length and then chunks, since MPI counts are ints. A process sleeps while it
 * waits for the other, for it may share a core with it, but not while a chunk is on its way.
 * After a missed deadline MPI still holds the parcels and buffers, so the job must be aborted. */
#pragma once

#include "base/buffer.h"

enum { PC_PARCELS_MAX = 64 };

typedef struct {
    pc_bytes message;
    int to;
    bool is_sent;
} pc_message;

/* Sends all at once, so that a receiver that is stuck holds up no other. These are false at the
 * deadline. */
bool pc_message_send(pc_message *parcels, size_t count, double deadline);
/* Without memory for the message, declines it and leaves the failure in `message`. */
bool pc_message_receive(int from, pc_buffer *message, double deadline);
/* Waits until one of `count` processes has a message ready, and gives its index. */
bool pc_message_await(const int *from, size_t count, double deadline, size_t *ready);
/* The same for any process, with no deadline. Returns its rank. */
int pc_message_await_anyone(void);
