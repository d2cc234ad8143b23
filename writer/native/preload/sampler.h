/* Samples each thread's stack at a timer on its CPU time. A wall-clock timer would cut
 * short the program's sleeps and polls. */
#pragma once

#include "writer/native/preload/unwind.h"

/* Installs the handler, unless that is done. Returns the nanoseconds between samples. */
int64_t pc_sampler_start(void);
/* Samples the calling thread until it ends. `routine` is where it starts, or 0 if unknown. */
void pc_sampler_add_thread(uintptr_t routine);
/* For a forked child, which inherits no timer. */
void pc_sampler_restart(void);
/* The `find_own` of a pc_sampling. */
uint32_t pc_sampler_find_own(void);
/* The calling thread's room for a walk, to use while pc_is_unsampled. NULL if memory ran out. */
pc_stack *pc_sampler_stack(void);
