/* Puts the stacks of each of a rank's units beneath a frame of its own, for --split-threads.
 *
 * The frames are numbered by the order of the system's ids, the main thread first, so that ranks
 * add up: "thread 1", "thread 2: NAME", and in the rank's second worker process
 * "thread 1: worker 2". */
#pragma once

#include "merge/measurements.h"

/* `values` are one rank's, with their breakdown. What belongs to no unit, or lies beneath such a
 * frame already, stays where it is. False if memory ran out. */
bool pc_threads_split(pc_values *values, pc_dictionary *dictionary);
