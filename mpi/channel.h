/* Messages of any length to and from one other process, without ever waiting for it. */
#pragma once

#include "base/buffer.h"

typedef struct pc_channel pc_channel;

/* NULL if memory ran out. */
pc_channel *pc_channel_open(int peer);
/* Both sides must have received all that the other sent. `link` may be NULL. */
void pc_channel_close(pc_channel *link);

/* Whether the last message has left. */
bool pc_channel_can_send(const pc_channel *link);
/* Starts to send `message`, and takes it over. */
void pc_channel_send(pc_channel *link, pc_buffer *message);
/* Moves both directions on. True if a message is complete: it is then moved to the zeroed
 * `message`, which the caller frees. Without memory for one, it waits until there is. */
bool pc_channel_poll(pc_channel *link, pc_buffer *message);
/* Whether a message is under way and has moved lately, so that polling often would pay. */
bool pc_channel_is_moving(const pc_channel *link);
