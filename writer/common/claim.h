/* Finds a writer a rank and a file name that destroy no other writer's dump. */
#pragma once

#include "base/atomic_file.h"
#include "base/env/job_identity.h"

/* Room that a rank's name must leave for ".pidN". */
enum { PC_PID_SUFFIX_SIZE = 32 };

/* Settles what the environment left open of the job and the rank. A rank that is claimed here stays
 * taken until the process ends or execs, and after that by its dump. */
void pc_claim_rank(const char *pattern, pc_identity *identity);

/* Where one process dumps. */
typedef struct {
    pc_path path;
    size_t rank_len;    /* of the path without .pidN */
    bool has_dump;      /* at `path`; the caller sets it */
    pc_path guard_file; /* keeps other writers from `path` until the dump is there; or empty */
} pc_name_claim;

/* Makes `claim->path` a name that the next dump may take: the rank's own if it can be, and
 * otherwise NAME.pidN. A child gets that number as its `pid`. Says whether the name is a new one.
 */
bool pc_claim_name(pc_name_claim *claim, pc_identity *identity);
/* Call it once the dump is stored, or has failed. */
void pc_claim_end(pc_name_claim *claim);
