/* Recognises by name the functions in which a rank waits for other ranks, a lock or a timer. */
#pragma once

#include "merge/dictionary.h"

enum { PC_WAIT_PATTERNS_MAX = 16 };

/* Regular expressions for more such functions, searched for in names and in file names. */
typedef struct pc_wait_rules {
    const char *patterns[PC_WAIT_PATTERNS_MAX]; /* borrowed */
    bool self_only[PC_WAIT_PATTERNS_MAX];
    size_t len;
} pc_wait_rules;

typedef enum {
    PC_WORKS,
    PC_WAITS_ITSELF,     /* but its callees work; in the rest, all that runs beneath waits too */
    PC_WAITS_ON_ITS_OWN, /* for a timer, a lock, a child or a file: others may be waiting for it */
    PC_WAITS_AS_TOLD,    /* for other ranks, by a rule */
    PC_WAITS_IN_MPI,     /* or in another library of collectives */
} pc_wait_kind;

bool pc_wait_rules_add(pc_wait_rules *rules, const char *pattern, bool self_only, pc_error *err);

/* Whether a function is a known MPI call, sleep or lock wait. A name that a user might choose too,
 * such as "wait" or "mpi_main", counts only with the class or file that makes it one. */
pc_wait_kind pc_known_wait(pc_bytes file, pc_bytes name);

/* Sets `waits[frame]` for each frame, by what is known and by the rules. */
bool pc_waits_mark(const pc_dictionary *dictionary, const pc_wait_rules *rules, pc_wait_kind *waits,
                   pc_error *err);
