/* Waits for the transfers of mpi/channel.h, with deadlines on pc_clock_now.
 *
 * A process sleeps while it waits for another, since the two may share a core, but not while a
 * chunk is on its way. After a missed deadline MPI still uses the messages, so the caller must
 * leave them allocated and abort the job. */
#pragma once

#include "mpi/channel.h"

typedef struct {
    int to;
    pc_buffer body;
    pc_channel channel; /* private; pc_channel_can_send tells whether the body has left */
} pc_message;

/* Takes the bodies over and sends all at once, so that a receiver that is stuck holds up no other.
 * This and the next two return false at the deadline. */
bool pc_message_send(pc_message *messages, size_t count, double deadline);
/* Replaces the content of `body`. If memory runs out, `body` has the failure. */
bool pc_message_receive(int from, pc_buffer *body, double deadline);
/* Waits until one of `count` processes has a message ready, and gives its index. */
bool pc_message_await(const int *from, size_t count, double deadline, size_t *ready);
/* Waits until any process has a message ready, and returns its rank. */
int pc_message_await_anyone(void);
