/* Describes what a verdict blames. */
#pragma once

#include "analysis/imbalance/attribution.h"
#include "analysis/imbalance/outliers.h"
#include "analysis/imbalance/teams.h"

typedef enum {
    PC_FINDING_WORK,
    PC_FINDING_BLOCKED,
    PC_FINDING_MOVING,
    PC_FINDING_THREADS,
    PC_FINDING_WORKERS,
    PC_FINDING_STARVED,
    PC_FINDING_STUCK,
} pc_finding_kind;

static inline const char *pc_finding_kind_name(pc_finding_kind kind) {
    static const char *const names[] = {"work",    "blocked", "moving", "threads",
                                        "workers", "starved", "stuck"};
    return names[kind];
}

/* Amounts are scaled like the values. */
typedef struct {
    pc_finding_kind kind;
    uint32_t frame; /* or PC_NONE if no one function accounts for it */
    uint32_t call;  /* for blocked time, the call that `frame` made; else PC_NONE */
    double excess;  /* what balancing could win */
    double high, typical, low;
    pc_pattern_kind pattern;
    pc_rankset ranks;
    uint32_t host;   /* that those ranks share, and not all others do; else PC_EMPTY */
    size_t worst_at; /* the place of one of them */

    bool has_window;
    double from, to;       /* in seconds since the job began */
    bool is_of_window;     /* the amounts are those of the window, and not of the run */
    bool has_less_work;    /* its ranks work less in all than a typical one */
    size_t turns;          /* of a moving imbalance */
    const pc_teams *teams; /* of threads or workers */

    /* Of a finding from the sums over the run. */
    const pc_distribution *distribution;
    const pc_bucket *bucket;
} pc_finding;

typedef PC_VECTOR(pc_finding) pc_findings; /* the costliest first */
