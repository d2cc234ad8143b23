/* What the resolver (job/input/resolve.h) is asked, and what it answers for each file. */
#pragma once

#include "job/input/candidate.h"

typedef enum {
    PC_USE,
    PC_SKIP_OUTPUT,
    PC_SKIP_IN_JOURNAL,
    PC_SKIP_FOREIGN,
    PC_SKIP_TEXT,        /* it merely parses as folded stacks */
    PC_SKIP_COPY,        /* of `other`, by content or by name */
    PC_SKIP_SUM,         /* of the dumps beside it, by content */
    PC_SKIP_OLDER_JOB,   /* than the one that was chosen by default */
    PC_SKIP_OTHER_JOB,   /* than the one that was asked for */
    PC_SKIP_OTHER_RANK,  /* than those that were asked for */
    PC_SKIP_SUPERSEDED,  /* `other` has the data of its processes */
    PC_SKIP_MERGE,       /* an earlier merge of the ranks beside it */
    PC_SKIP_OLDER_MERGE, /* of other dumps with those ranks */
    PC_SKIP_RUNNING,
    PC_SKIP_IN_OUTPUT,
} pc_decision_kind;

/* Only the first four are firm: they may join files, or replace one by another. */
typedef enum {
    PC_RANK_FROM_ORIGIN,
    PC_RANK_FROM_CONTENT,
    PC_RANK_FROM_PATTERN,
    PC_RANK_FROM_MARKER,
    PC_RANK_FROM_NAME,
    PC_RANK_FROM_PLACE,
} pc_rank_source;

typedef struct {
    pc_decision_kind kind;
    bool is_loss;   /* it is left out, and has data that nothing else brings */
    uint32_t other; /* the file that counts in its place, or PC_NONE */

    /* For a file that is used: */
    uint32_t rank; /* PC_NONE if it holds many */
    pc_rank_source rank_source;
    uint32_t group; /* shared by the files of one rank, and ascending with the ranks */
    uint32_t node;  /* that sees all the group's files, or PC_NONE if all do */
    bool must_stay; /* it is not surely a profile, so --remove spares it */
} pc_decision;

/* A zeroed policy has the defaults. */
typedef struct {
    const char *job;       /* an id, "all" or "latest"; NULL for the newest of each input */
    pc_rankset only_ranks; /* borrowed; empty for all */
    bool removes;
    const pc_provenance *output; /* what the output holds and is not to get again, or NULL */
    bool adds_to_output;         /* so files without a number get numbers that it lacks */
    bool
        has_more_to_do; /* with dumps that the output has: to remove them, or write other outputs */
} pc_policy;

static inline bool pc_decision_is_firm(const pc_decision *decision) {
    return decision->rank_source < PC_RANK_FROM_NAME;
}
