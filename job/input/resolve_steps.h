/* The steps of the resolver that have files of their own. Each looks only at the files that are
 * still to be used, and is false if memory ran out. */
#pragma once

#include "job/input/decision.h"

typedef struct {
    const pc_candidate *files;
    size_t count;
    const pc_policy *policy;
    pc_decision *decisions;
} pc_resolver;

static inline bool pc_is_used(const pc_resolver *r, size_t file) {
    return r->decisions[file].kind == PC_USE;
}

static inline void pc_leave_out(pc_resolver *r, size_t file, pc_decision_kind kind, bool is_loss) {
    r->decisions[file].kind = kind;
    r->decisions[file].is_loss = is_loss;
}

/* Leaves out the dumps of the jobs that are not wanted. */
bool pc_resolve_jobs(pc_resolver *r);
/* Lets each process count once, by its latest dump or by a merged file that has it. */
bool pc_resolve_processes(pc_resolver *r);
/* Leaves out the merged files and sums that stand beside their dumps, in one directory. */
bool pc_resolve_merges(pc_resolver *r, size_t first, size_t end);
/* Gives the files their ranks, and leaves out those that are not wanted. */
bool pc_resolve_ranks(pc_resolver *r);
/* Puts each rank's files in a group. */
bool pc_resolve_groups(pc_resolver *r);
