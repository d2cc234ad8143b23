#include "analysis/where/stack_groups.h"

#include "merge/annotations.h"
#include "merge/population.h"

#include <math.h>

/* In seconds. A dump is overdue once it has missed its turn, and the slack allows for staggered
 * writing and for the nodes' clocks. */
static const double usual_period = 30, overdue_periods = 1.5, overdue_slack = 3;
static const double least_threshold = 2, share_of_short_run = 0.25;

typedef struct {
    const pc_unit *unit;
    pc_place place;
    pc_activity activity;
    double seconds;
    bool is_long, is_main, is_helper;
} thread;

typedef struct {
    uint32_t stack;
    uint8_t activity, role, is_long, is_silent;
} group_key;

typedef struct {
    pc_stack_groups *groups;
    pc_places places;
    PC_KEYS(group_key) keys;
    PC_VECTOR(thread) threads; /* of one rank */
} grouper;

const char *pc_activity_name(pc_activity activity) {
    static const char *const names[] = {"running", "waiting", "blocked", "asleep", "stopped"};
    return names[activity];
}

static double seconds_of(int64_t nanoseconds) {
    return (double)nanoseconds * 1e-9;
}

static bool has_stack(const pc_unit *unit) {
    return unit->stack != PC_NONE && unit->stack != PC_ROOT;
}

static double last_seen(const pc_rank *row) {
    double seen = 0;
    for (size_t i = 0; i < row->units.len; i++)
        if (has_stack(&row->units.items[i]))
            seen = fmax(seen, seconds_of(row->units.items[i].seen));
    return seen;
}

static double fact_of(const pc_profile *profile, const pc_rank *row, const char *name) {
    const pc_value *fact = pc_rank_fact(row, &profile->dictionary, name);
    return fact ? pc_value_to_double(*fact, PC_SECOND) : 0;
}

/* A wait is long once it spans a whole period between dumps, or much of a short run. */
static void set_times(pc_stack_groups *groups, const pc_profile *profile) {
    double period = 0;
    double start = 0;
    for (size_t i = 0; i < profile->rows.len; i++) {
        const pc_rank *row = &profile->rows.items[i];
        double seen = last_seen(row);
        if (!seen)
            continue;
        groups->seen = fmax(groups->seen, seen);
        period = fmax(period, fact_of(profile, row, PC_NOTE_DUMP_EVERY));
        start = fmax(start, fact_of(profile, row, PC_NOTE_START));
    }
    period = period > 0 ? period : usual_period;
    groups->overdue_after = overdue_periods * period + overdue_slack;
    if (!groups->threshold)
        groups->threshold =
            fmax(least_threshold, fmin(period, share_of_short_run * (groups->seen - start)));
}

static pc_activity activity_of(const pc_unit *unit, pc_call_kind call) {
    if (unit->flags & PC_UNIT_STOPPED)
        return PC_IS_STOPPED;
    if (call >= PC_CALL_COLLECTIVE)
        return PC_WAITS_FOR_RANKS;
    if (!(unit->flags & PC_UNIT_BLOCKED) && call != PC_CALL_FILE)
        return PC_RUNS;
    return call == PC_CALL_SLEEP ? PC_SLEEPS : PC_IS_BLOCKED;
}

static bool add_thread(grouper *g, const pc_unit *unit) {
    thread t = {unit};
    if (!pc_places_find(&g->places, unit->stack, &t.place))
        return false;
    t.activity = activity_of(unit, t.place.kind);
    t.seconds = unit->since > 0 ? fmax(seconds_of(unit->seen) - seconds_of(unit->since), 0) : 0;
    t.is_long = t.activity != PC_RUNS && t.seconds >= g->groups->threshold;
    t.is_main = (unit->flags & (PC_UNIT_MAIN | PC_UNIT_WORKER)) == PC_UNIT_MAIN;
    bool works = t.activity == PC_RUNS && t.place.kind == PC_CALL_OTHER;
    bool is_workers_mpi = unit->flags & PC_UNIT_MAIN && t.activity == PC_WAITS_FOR_RANKS;
    t.is_helper = !t.is_main && !t.place.is_in_program && !works && !is_workers_mpi;
    return PC_PUSH(g->threads, t);
}

/* How much a thread says about its rank. A rank moves if any thread does its work, but a thread
 * that only wakes from a sleep now and then must not hide a main thread that hangs. */
static int weight_of(const thread *t) {
    bool joins = t->place.kind == PC_CALL_JOIN;
    if (t->is_helper)
        return 0;
    if (t->activity == PC_IS_STOPPED)
        return t->is_main ? 8 : 2;
    if (t->activity == PC_RUNS)
        return 7;
    if (t->is_main && !t->is_long && !joins)
        return 6;
    if (t->activity == PC_WAITS_FOR_RANKS)
        return 5;
    if (!t->is_long && t->activity != PC_SLEEPS)
        return 4;
    if (t->is_main && !joins)
        return 3;
    return joins ? 1 : 2;
}

static bool says_more(const thread *a, const thread *b) {
    if (weight_of(a) != weight_of(b))
        return weight_of(a) > weight_of(b);
    if (a->is_long != b->is_long)
        return b->is_long;
    return a->is_main && !b->is_main;
}

/* Returns the group's index, or PC_NONE if memory ran out. */
static uint32_t join_group(grouper *g, const thread *t, pc_thread_role role, uint32_t rank,
                           double lag) {
    pc_stack_groups *groups = g->groups;
    bool is_silent = lag > groups->overdue_after;
    group_key key = {t->place.stack, (uint8_t)t->activity, (uint8_t)role, t->is_long, is_silent};
    uint32_t id = PC_INTERN(g->keys, &key);
    pc_stack_group first = {
        t->place,           t->activity,           role,       t->is_long,
        is_silent,          .seconds = t->seconds, .lag = lag, .peer = t->unit->peer,
        .tag = t->unit->tag};
    if (id == PC_NONE || (id == groups->list.len && !PC_PUSH(groups->list, first)))
        return PC_NONE;
    pc_stack_group *group = &groups->list.items[id];
    group->threads++;
    group->seconds = fmin(group->seconds, t->seconds);
    group->lag = fmin(group->lag, lag);
    group->peer = group->peer == t->unit->peer ? group->peer : -1;
    group->tag = group->tag == t->unit->tag ? group->tag : -1;
    return pc_rankset_add(&group->ranks, rank) ? id : PC_NONE;
}

/* A worker that was killed leaves a last dump with a stack, long after its rank has gone on. */
static bool list_threads(grouper *g, const pc_rank *row, double seen) {
    g->threads.len = 0;
    for (size_t i = 0; i < row->units.len; i++) {
        const pc_unit *unit = &row->units.items[i];
        if (!has_stack(unit))
            continue;
        bool has_died = unit->flags & PC_UNIT_WORKER &&
                        seen - seconds_of(unit->seen) > g->groups->overdue_after;
        if (!has_died && !add_thread(g, unit))
            return false;
    }
    return true;
}

static bool add_rank(grouper *g, const pc_profile *profile, const pc_rank *row) {
    pc_stack_groups *groups = g->groups;
    if (pc_rank_finality(row, &profile->dictionary) == 1)
        return pc_rankset_add(&groups->finished, row->number);
    double seen = last_seen(row);
    if (!list_threads(g, row, seen))
        return false;
    if (!g->threads.len)
        return pc_rankset_add(&groups->unknown, row->number);
    const thread *leader = g->threads.items;
    for (size_t i = 1; i < g->threads.len; i++)
        if (says_more(&g->threads.items[i], leader))
            leader = &g->threads.items[i];
    for (size_t i = 0; i < g->threads.len; i++) {
        const thread *t = &g->threads.items[i];
        pc_thread_role role = t->is_helper ? PC_IDLE_HELPER : PC_OTHER_THREAD;
        role = t == leader ? PC_LEADING_THREAD : role;
        double lag = groups->seen - (t->is_main ? seconds_of(t->unit->seen) : seen);
        uint32_t group = join_group(g, t, role, row->number, lag);
        if (group == PC_NONE)
            return false;
        if (t == leader &&
            !PC_PUSH(groups->leaders, (pc_leading_thread){row->number, group, t->unit->peer}))
            return false;
    }
    return true;
}

bool pc_stack_groups_init(pc_stack_groups *groups, const pc_profile *profile,
                          const pc_wait_rules *rules, double threshold, pc_error *err) {
    *groups = (pc_stack_groups){.threshold = threshold};
    set_times(groups, profile);
    grouper g = {groups};
    bool ok = pc_places_init(&g.places, &profile->dictionary, groups->seen ? rules : NULL, err);
    for (size_t i = 0; ok && i < profile->rows.len; i++)
        ok = add_rank(&g, profile, &profile->rows.items[i]) || pc_fail_nomem(err);
    pc_rankset absent = {0};
    if (ok && groups->seen &&
        !(pc_profile_absent_ranks(profile, &absent) && pc_rankset_unite(&groups->unknown, &absent)))
        ok = pc_fail_nomem(err);
    pc_rankset_free(&absent);
    pc_places_free(&g.places);
    PC_KEYS_FREE(g.keys);
    free(g.threads.items);
    return ok;
}

void pc_stack_groups_free(pc_stack_groups *groups) {
    for (size_t i = 0; i < groups->list.len; i++)
        pc_rankset_free(&groups->list.items[i].ranks);
    free(groups->list.items);
    free(groups->leaders.items);
    pc_rankset_free(&groups->finished);
    pc_rankset_free(&groups->unknown);
}
