/* Which job and rank this process is, by its environment and its ancestors. */
#pragma once

#include "base/env/origin.h"

/* The origin of a process that starts now. A fork and a worker of Python's multiprocessing are
 * children, and have their parent's job. */
pc_origin pc_identity_detect(void);
/* The Unix time at which the rank began that this process descends from; now, if it has ended. */
int64_t pc_identity_rank_start_ms(void);
