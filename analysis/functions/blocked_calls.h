/* Sums a program's blocked time by the call that blocked, from the sums over ranks alone. */
#pragma once

#include "merge/profile.h"

typedef struct {
    uint32_t caller, call; /* frames, as in analysis/imbalance/own_code.h */
    pc_value time;
} pc_blocked_call;

typedef PC_VECTOR(pc_blocked_call) pc_blocked_calls;

/* Fills the empty `calls`, the longest first. It leaves out MPI calls, and threads that run none of
 * the program's code, such as MPI's own or those of an idle pool. False if memory ran out. */
bool pc_blocked_calls_find(pc_blocked_calls *calls, const pc_profile *profile);
