/* Finds where another thread sleeps. It sends no signal, which would cut short a sleep or a poll.
 */
#pragma once

#include "writer/native/sampling.h"

/* The `find_blocked` of a pc_sampling. */
bool pc_blocked_find(pid_t thread, pthread_t handle, uint32_t parent, pc_blocked_place *place);
