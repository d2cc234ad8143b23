/* Works out which job and rank this process is, from its environment and its ancestors. */
#pragma once

#include "base/env/origin.h"

typedef struct {
    pc_origin origin;
    bool has_rank; /* false if the process must claim one among its siblings */
    /* True for torchrun on several nodes, where nothing but the time tells launches apart. */
    bool needs_launch_suffix;
    /* A dump with this job id that began earlier is from an earlier launch with the same id. */
    int64_t launch_start_ms;
} pc_identity;

/* The identity of a process that starts now and writes to the absolute pattern `output`. A fork and
 * a worker of Python's multiprocessing are children, and have their parent's job. Without an
 * `output`, it shares no job with its siblings. */
pc_identity pc_identity_for_output(const char *output);
/* Takes the job and the rank from `other`. */
void pc_identity_adopt(pc_identity *identity, const pc_origin *other);
/* If this is the process that `profconcat run` became, has its descendants inherit the job and the
 * rank that it has settled on. */
void pc_identity_pass_on(const pc_origin *origin);
