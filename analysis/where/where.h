/* Decides from the ranks' current stacks whether a job moves, and which ranks hold it up.
 * docs/where.md has the rules. */
#pragma once

#include "analysis/where/stack_groups.h"

typedef enum {
    PC_JOB_UNKNOWN, /* no dump has a stack */
    PC_JOB_FINISHED,
    PC_JOB_PROGRESSING,
    PC_JOB_SLEEPING, /* every rank waits for a timer */
    PC_JOB_HELD_UP,  /* some ranks run while the others wait */
    PC_JOB_STUCK,
} pc_job_state;

typedef struct {
    pc_stack_groups groups;
    pc_job_state state;
    pc_rankset suspects;
    pc_rankset silent; /* their dumps have stopped coming */
    bool is_cycle;     /* the suspects wait for each other's messages */
    double seconds;    /* for which all that wait long have waited */
} pc_where;

/* `profile` is sorted, and `rules` may be NULL. A wait is long after `threshold` seconds; 0 chooses
 * that from the dumps. Free the result even if this fails. */
bool pc_where_find(pc_where *where, const pc_profile *profile, const pc_wait_rules *rules,
                   double threshold, pc_error *err);
void pc_where_free(pc_where *where);

const char *pc_job_state_name(pc_job_state state);

/* Whether it has the thread that stands for some suspect. */
static inline bool pc_where_suspects(const pc_where *where, const pc_stack_group *group) {
    return group->role == PC_LEADING_THREAD && pc_rankset_overlap(&group->ranks, &where->suspects);
}
