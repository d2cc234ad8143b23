/* Groups the threads of a job by their current stacks, and picks the thread that stands for each
 * rank. */
#pragma once

#include "analysis/where/places.h"
#include "merge/profile.h"

typedef enum {
    PC_RUNS,
    PC_WAITS_FOR_RANKS,
    PC_IS_BLOCKED,
    PC_SLEEPS,
    PC_IS_STOPPED, /* by a signal */
} pc_activity;

const char *pc_activity_name(pc_activity activity);

typedef enum {
    PC_LEADING_THREAD, /* it stands for its rank */
    PC_OTHER_THREAD,
    PC_IDLE_HELPER,
} pc_thread_role;

/* Threads that have the same stack and do the same there. */
typedef struct {
    pc_place place;
    pc_activity activity;
    pc_thread_role role;
    bool is_long;   /* they have not moved for the threshold's time */
    bool is_silent; /* their ranks' dumps have stopped, so this is where they were last seen */
    pc_rankset ranks;
    size_t threads;
    double seconds;    /* the shortest time for which one of them has been there */
    double lag;        /* the shortest time by which a dump of theirs is older than the newest */
    int32_t peer, tag; /* of their MPI call, if all agree; else -1 */
} pc_stack_group;

typedef struct {
    uint32_t rank;
    uint32_t group;
    int32_t peer;
} pc_leading_thread;

typedef struct {
    PC_VECTOR(pc_stack_group) list;       /* in the order of their lowest ranks */
    PC_VECTOR(pc_leading_thread) leaders; /* by rank */
    pc_rankset finished;
    pc_rankset unknown;   /* the job's ranks that have no dump, or none with a stack */
    double seen;          /* Unix time of the newest stack, or 0 */
    double overdue_after; /* the seconds after which a dump is overdue */
    double threshold;
} pc_stack_groups;

/* `threshold` is in seconds, or 0 to choose it. Free the groups even if this fails. */
bool pc_stack_groups_init(pc_stack_groups *groups, const pc_profile *profile,
                          const pc_wait_rules *rules, double threshold, pc_error *err);
void pc_stack_groups_free(pc_stack_groups *groups);
