#include "analysis/where/where.h"

#include "base/lower_bound.h"

#include <math.h>

/* What a rank does, by its leading thread. */
typedef enum {
    FROZEN,  /* silent, or stopped by a signal */
    MOVING,  /* outside MPI */
    ARRIVED, /* in MPI, but not for long */
    WAITING, /* long in MPI */
    BLOCKED, /* long elsewhere */
    SLEEPING,
    CLASSES,
} rank_class;

static rank_class class_of(const pc_stack_group *group) {
    if (group->is_silent || group->activity == PC_IS_STOPPED)
        return FROZEN;
    if (group->activity == PC_WAITS_FOR_RANKS)
        return group->is_long ? WAITING : ARRIVED;
    if (!group->is_long)
        return MOVING;
    return group->activity == PC_SLEEPS ? SLEEPING : BLOCKED;
}

static bool suspect_class(pc_where *where, rank_class wanted) {
    for (size_t i = 0; i < where->groups.leaders.len; i++) {
        pc_leading_thread leader = where->groups.leaders.items[i];
        if (class_of(&where->groups.list.items[leader.group]) == wanted &&
            !pc_rankset_add(&where->suspects, leader.rank))
            return false;
    }
    return true;
}

/* The index of the leader that the one at `index` waits for, or SIZE_MAX. */
static size_t awaited(const pc_stack_groups *groups, size_t index) {
    const pc_leading_thread *leaders = groups->leaders.items;
    int32_t peer = leaders[index].peer;
    if (peer < 0 || class_of(&groups->list.items[leaders[index].group]) != WAITING ||
        groups->list.items[leaders[index].group].place.kind < PC_CALL_COMPLETE)
        return SIZE_MAX;
    size_t found = PC_LOWER_BOUND(groups->leaders.len, i, leaders[i].rank < (uint32_t)peer);
    return found < groups->leaders.len && leaders[found].rank == (uint32_t)peer ? found : SIZE_MAX;
}

/* Each rank waits for at most one other, so a walk that meets its own mark has found a cycle. */
static bool suspect_cycles(pc_where *where) {
    const pc_stack_groups *groups = &where->groups;
    size_t *marks = PC_NEW_ARRAY(size_t, groups->leaders.len);
    bool ok = marks;
    for (size_t start = 0; ok && start < groups->leaders.len; start++) {
        size_t at = start;
        for (; at != SIZE_MAX && !marks[at]; at = awaited(groups, at))
            marks[at] = start + 1;
        for (; ok && at != SIZE_MAX && marks[at] == start + 1; at = awaited(groups, at)) {
            marks[at] = SIZE_MAX;
            ok = pc_rankset_add(&where->suspects, groups->leaders.items[at].rank);
        }
    }
    free(marks);
    where->is_cycle = where->suspects.len;
    return ok;
}

typedef struct {
    size_t ranks;
    pc_call_kind kind; /* the least of its calls', and at most PC_CALL_COMPLETE */
} call_site;

/* The fewer ranks are at a site, the odder it is. Among equals, a wait for a single rank is odder
 * than MPI_Finalize, and that than a collective. */
static int compare_oddness(const call_site *a, const call_site *b) {
    return a->ranks != b->ranks ? PC_ORDER(b->ranks, a->ranks) : PC_ORDER(a->kind, b->kind);
}

static bool count_sites(const pc_stack_groups *groups, pc_sparse_array *sites) {
    for (size_t i = 0; i < groups->leaders.len; i++) {
        const pc_place *place = &groups->list.items[groups->leaders.items[i].group].place;
        call_site *site = PC_TOUCH(sites, call_site, place->site);
        if (!site)
            return false;
        pc_call_kind limit = site->ranks++ ? site->kind : PC_CALL_COMPLETE;
        site->kind = PC_MIN(place->kind, limit);
    }
    return true;
}

static bool suspect_oddest(pc_where *where) {
    const pc_stack_groups *groups = &where->groups;
    pc_sparse_array sites = {0};
    bool ok = count_sites(groups, &sites) && sites.len;
    const call_site *oddest = PC_CELLS(&sites, call_site);
    for (size_t slot = 1; ok && slot < sites.len; slot++)
        if (compare_oddness(&PC_CELLS(&sites, call_site)[slot], oddest) > 0)
            oddest = &PC_CELLS(&sites, call_site)[slot];
    bool all_agree =
        ok && sites.len == 1 && oddest->ranks > 1 && oddest->kind >= PC_CALL_COLLECTIVE;
    for (size_t i = 0; ok && !all_agree && i < groups->leaders.len; i++) {
        pc_leading_thread leader = groups->leaders.items[i];
        uint32_t site = groups->list.items[leader.group].place.site;
        if (compare_oddness(PC_FIND(&sites, call_site, site), oddest) == 0)
            ok = pc_rankset_add(&where->suspects, leader.rank);
    }
    pc_sparse_array_free(&sites);
    return ok;
}

/* Tries the rules in order until one finds a suspect. */
static bool blame_stuck(pc_where *where, const size_t *counts) {
    if (counts[WAITING] && !(suspect_class(where, BLOCKED) && suspect_class(where, SLEEPING)))
        return false;
    if (!where->suspects.len && !suspect_cycles(where))
        return false;
    if (!where->suspects.len && !pc_rankset_unite(&where->suspects, &where->groups.unknown))
        return false;
    if (!where->suspects.len && counts[WAITING] &&
        !pc_rankset_unite(&where->suspects, &where->groups.finished))
        return false;
    return where->suspects.len || suspect_oddest(where);
}

static pc_job_state state_of(const pc_where *where, const size_t *counts) {
    const pc_stack_groups *groups = &where->groups;
    size_t still = counts[WAITING] + counts[BLOCKED];
    if (!groups->leaders.len)
        return groups->finished.len && !groups->unknown.len ? PC_JOB_FINISHED : PC_JOB_UNKNOWN;
    if (counts[MOVING] || counts[ARRIVED]) {
        bool most_wait = still >= counts[MOVING] + counts[ARRIVED];
        return counts[MOVING] && most_wait ? PC_JOB_HELD_UP : PC_JOB_PROGRESSING;
    }
    return still || counts[FROZEN] ? PC_JOB_STUCK : PC_JOB_SLEEPING;
}

static bool judge(pc_where *where) {
    size_t counts[CLASSES] = {0};
    double seconds = INFINITY;
    for (size_t i = 0; i < where->groups.leaders.len; i++) {
        pc_leading_thread leader = where->groups.leaders.items[i];
        const pc_stack_group *group = &where->groups.list.items[leader.group];
        counts[class_of(group)]++;
        if (class_of(group) >= WAITING)
            seconds = fmin(seconds, group->seconds);
        if (group->is_silent && !pc_rankset_add(&where->silent, leader.rank))
            return false;
    }
    where->seconds = isinf(seconds) ? 0 : seconds;
    where->state = state_of(where, counts);
    if (!suspect_class(where, FROZEN))
        return false;
    if (where->state == PC_JOB_STUCK)
        return blame_stuck(where, counts);
    if (where->state != PC_JOB_HELD_UP)
        return true;
    return suspect_class(where, MOVING) && (!counts[WAITING] || suspect_class(where, BLOCKED));
}

bool pc_where_find(pc_where *where, const pc_profile *profile, const pc_wait_rules *rules,
                   double threshold, pc_error *err) {
    *where = (pc_where){0};
    if (!pc_stack_groups_init(&where->groups, profile, rules, threshold, err))
        return false;
    return judge(where) || pc_fail_nomem(err);
}

void pc_where_free(pc_where *where) {
    pc_stack_groups_free(&where->groups);
    pc_rankset_free(&where->suspects);
    pc_rankset_free(&where->silent);
}

const char *pc_job_state_name(pc_job_state state) {
    static const char *const names[] = {"unknown",  "finished", "progressing",
                                        "sleeping", "held_up",  "stuck"};
    return names[state];
}
