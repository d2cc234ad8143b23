/* Threads have roles, and a logger that does little is no imbalance. So a team is only those who
 * run the same code: the threads of OpenMP, or all who spend most of their time beneath a function
 * that also holds most of the busiest one's work. */
#include "analysis/imbalance/teams.h"

#include "analysis/imbalance/outliers.h"
#include "analysis/sampling_noise.h"
#include "merge/transform/process_names.h"

#include <math.h>

/* The busiest member works this many times as long as a typical one. Equal work takes unequal time
 * where cores share caches. */
static const double least_ratio = 1.5;
/* Its excess is this share of its work, and of the rank's time with a core, and this many seconds.
 */
static const double least_of_work = 0.10;
static const double least_of_run = 0.03;
static const double least_seconds = 0.05;

/* A thread, or all threads of a worker process: a range of `order`. */
typedef struct {
    size_t first, end;
    double work, ready, elapsed;
    bool is_member;
} candidate;

typedef struct {
    double work, elapsed;
    size_t stamp; /* the last path that counted, since recursion repeats a frame */
    size_t members;
} frame_sum;

typedef struct {
    const pc_rank_units *rank;
    bool of_workers, only_openmp;
    PC_VECTOR(const pc_unit_times *) order;
    PC_VECTOR(candidate) candidates;
    const candidate *busiest;
    pc_sparse_array sums, shared; /* frame_sum by frame */
    size_t paths;
} search;

static int by_ids(const void *left, const void *right) {
    const pc_unit *a = (*(const pc_unit_times *const *)left)->unit;
    const pc_unit *b = (*(const pc_unit_times *const *)right)->unit;
    if (a->process != b->process)
        return PC_ORDER(a->process, b->process);
    int order = PC_ORDER(b->flags & PC_UNIT_MAIN, a->flags & PC_UNIT_MAIN);
    return order ? order : PC_ORDER(a->thread, b->thread);
}

/* NOLINTBEGIN(bugprone-sizeof-expression): `order` is a vector of pointers */
static bool list_candidates(search *s) {
    const pc_unit_times *units = s->rank->units;
    const pc_unit_times *busiest = NULL;
    for (size_t i = 0; i < s->rank->count; i++)
        if (!busiest || units[i].work > busiest->work)
            busiest = &units[i];
    for (size_t i = 0; busiest && i < s->rank->count; i++) {
        const pc_unit *unit = units[i].unit;
        bool is_wanted =
            s->of_workers ? unit->flags & PC_UNIT_WORKER : unit->process == busiest->unit->process;
        if (is_wanted && !PC_PUSH(s->order, &units[i]))
            return false;
    }
    PC_SORT(s->order, by_ids);
    for (size_t i = 0; i < s->order.len; i++) {
        const pc_unit_times *times = s->order.items[i];
        bool is_new =
            !i || !s->of_workers || s->order.items[i - 1]->unit->process != times->unit->process;
        if (is_new && !PC_PUSH(s->candidates, (candidate){.first = i}))
            return false;
        candidate *last = &s->candidates.items[s->candidates.len - 1];
        last->end = i + 1;
        last->work += times->work;
        last->ready += times->ready;
        last->elapsed = fmax(last->elapsed, times->elapsed);
    }
    return true;
}
/* NOLINTEND(bugprone-sizeof-expression) */

static void choose_busiest(search *s) {
    s->busiest = s->candidates.items;
    for (size_t i = 0; i < s->candidates.len; i++)
        if (s->candidates.items[i].work > s->busiest->work)
            s->busiest = &s->candidates.items[i];
}

static pc_path_time time_under_openmp(const search *s, const candidate *thread) {
    const pc_unit_times *times = s->order.items[thread->first];
    pc_path_time inside = {0};
    for (size_t at = 0; at < times->paths.len; at++) {
        pc_path_time path = times->paths.items[at];
        inside.work += s->rank->sites[path.node].is_under_openmp ? path.work : 0;
        inside.elapsed += s->rank->sites[path.node].is_under_openmp ? path.elapsed : 0;
    }
    return inside;
}

/* Makes the threads of OpenMP the members, if the busiest thread does much of its work among them.
 * Its work outside is serial, which no balancing would shorten. */
static bool choose_openmp(search *s) {
    static const double least_parallel = 0.25;
    if (time_under_openmp(s, s->busiest).work < least_parallel * s->busiest->work)
        return false;
    for (size_t i = 0; i < s->candidates.len; i++) {
        candidate *thread = &s->candidates.items[i];
        pc_path_time inside = time_under_openmp(s, thread);
        thread->is_member = inside.elapsed > 0;
        thread->ready *= thread->work > 0 ? inside.work / thread->work : 0;
        thread->work = inside.work;
    }
    choose_busiest(s);
    return true;
}

/* Sets `sums` to the candidate's time by function, with or without what that calls. */
static bool sum_by_frame(search *s, const candidate *one, bool with_callees) {
    const pc_node *nodes = s->rank->dictionary->nodes.items;
    pc_sparse_array_clear(&s->sums);
    for (size_t i = one->first; i < one->end; i++) {
        const pc_unit_times *times = s->order.items[i];
        for (size_t at = 0; at < times->paths.len; at++) {
            pc_path_time path = times->paths.items[at];
            if (s->only_openmp && !s->rank->sites[path.node].is_under_openmp)
                continue;
            s->paths++;
            for (uint32_t node = path.node; node != PC_ROOT;
                 node = with_callees ? nodes[node].parent : PC_ROOT) {
                frame_sum *sum = PC_TOUCH(&s->sums, frame_sum, nodes[node].frame);
                if (!sum)
                    return false;
                if (sum->stamp != s->paths)
                    *sum =
                        (frame_sum){sum->work + path.work, sum->elapsed + path.elapsed, s->paths};
            }
        }
    }
    return true;
}

static bool is_mostly_in(const search *s, const candidate *one, uint32_t frame) {
    const frame_sum *sum = PC_FIND(&s->sums, frame_sum, frame);
    return sum && (2 * sum->work > one->work || 2 * sum->elapsed > one->elapsed);
}

/* Every thread starts in the run time, and every Python process in `-c` or `-m`. py-spy adds
 * a frame for each ancestor. A label such as <native> or [unknown] stands for any code. */
static bool may_tell_team(const search *s, uint32_t frame) {
    pc_bytes file = pc_frame_file(s->rank->dictionary, frame);
    pc_bytes name = pc_frame_name(s->rank->dictionary, frame);
    bool is_label = !file.len && (pc_bytes_starts(name, "<") || pc_bytes_starts(name, "["));
    if (is_label || pc_bytes_starts(file, "<") || pc_process_label_length(name))
        return false;
    return s->of_workers || pc_code_owner_of(file, name) != PC_RUNTIME_CODE;
}

static bool list_shared_frames(search *s) {
    if (!sum_by_frame(s, s->busiest, true))
        return false;
    for (size_t slot = 0; slot < s->sums.len; slot++)
        if (2 * PC_CELLS(&s->sums, frame_sum)[slot].work >= s->busiest->work &&
            may_tell_team(s, s->sums.ids[slot]) &&
            !PC_TOUCH(&s->shared, frame_sum, s->sums.ids[slot]))
            return false;
    for (size_t i = 0; s->shared.len && i < s->candidates.len; i++) {
        if (!sum_by_frame(s, &s->candidates.items[i], true))
            return false;
        for (size_t slot = 0; slot < s->shared.len; slot++)
            PC_CELLS(&s->shared, frame_sum)
        [slot].members += is_mostly_in(s, &s->candidates.items[i], s->shared.ids[slot]);
    }
    return true;
}

static bool choose_by_code(search *s) {
    if (!list_shared_frames(s))
        return false;
    const frame_sum *shared = PC_CELLS(&s->shared, frame_sum);
    size_t widest = 0;
    for (size_t slot = 0; slot < s->shared.len; slot++)
        if (shared[slot].members > shared[widest].members)
            widest = slot;
    for (size_t i = 0; s->shared.len && i < s->candidates.len; i++) {
        candidate *one = &s->candidates.items[i];
        if (!sum_by_frame(s, one, true))
            return false;
        one->is_member = one == s->busiest || is_mostly_in(s, one, s->shared.ids[widest]);
    }
    return true;
}

static uint32_t heaviest_frame(const pc_sparse_array *sums) {
    uint32_t heaviest = PC_NONE;
    double most = 0;
    for (size_t slot = 0; slot < sums->len; slot++) {
        if (PC_CELLS(sums, frame_sum)[slot].work > most) {
            most = PC_CELLS(sums, frame_sum)[slot].work;
            heaviest = sums->ids[slot];
        }
    }
    return heaviest;
}

/* Also leaves in `shared` how far the busiest member exceeds the others in each function. */
static bool list_members(search *s, pc_team *team) {
    size_t members = 0;
    for (size_t i = 0; i < s->candidates.len; i++)
        members += s->candidates.items[i].is_member;
    pc_sparse_array_clear(&s->shared);
    for (size_t i = 0; members > 1 && i < s->candidates.len; i++) {
        const candidate *one = &s->candidates.items[i];
        if (!one->is_member)
            continue;
        if (one == s->busiest)
            team->busiest = team->members.len;
        if (!sum_by_frame(s, one, false))
            return false;
        pc_team_member member = {s->order.items[one->first]->unit, one->work,
                                 heaviest_frame(&s->sums)};
        if (!PC_PUSH(team->members, member))
            return false;
        double weight = one == s->busiest ? 1 : -1 / (double)(members - 1);
        for (size_t slot = 0; slot < s->sums.len; slot++) {
            frame_sum *excess = PC_TOUCH(&s->shared, frame_sum, s->sums.ids[slot]);
            if (!excess)
                return false;
            excess->work += weight * PC_CELLS(&s->sums, frame_sum)[slot].work;
        }
    }
    team->frame = heaviest_frame(&s->shared);
    return true;
}

/* Members that follow each other, as the threads of each step may, could not have shared more. */
static double most_at_once(const search *s, size_t members) {
    const pc_job_axis *axis = s->rank->axis;
    double most = 0;
    for (size_t interval = 0; interval < axis->count; interval++) {
        double elapsed = 0;
        for (size_t i = 0; i < s->candidates.len; i++) {
            const candidate *one = &s->candidates.items[i];
            double longest = 0;
            for (size_t at = one->first; one->is_member && at < one->end; at++) {
                const pc_unit_times *unit = s->order.items[at];
                longest = fmax(longest, unit->elapsed_by_interval[interval] +
                                            unit->idle / (double)axis->count);
            }
            elapsed += longest;
        }
        most = fmax(most, elapsed / (axis->width * (double)PC_SECOND));
    }
    return most > 0 ? fmin(fmax(ceil(most - 0.25), 1), (double)members) : (double)members;
}

/* Where members take tasks from a queue, one with a core to itself does more, and holds nobody up.
 * So the excess must show with the time that they waited for a core, too. */
static bool judge(const search *s, pc_team *team) {
    size_t members = team->members.len;
    double *others = PC_NEW_ARRAY(double, members);
    if (!others)
        return false;
    candidate all = {0};
    size_t working = 0;
    for (size_t i = 0, count = 0; i < s->candidates.len; i++) {
        const candidate *one = &s->candidates.items[i];
        all.elapsed = fmax(all.elapsed, one->elapsed);
        all.work += one->is_member ? one->work : 0;
        all.ready += one->is_member ? one->ready : 0;
        working += one->is_member && 100 * one->work > s->busiest->work;
        if (one->is_member && one != s->busiest)
            others[count++] = -one->work;
    }
    team->typical = fabs(pc_lower_median(others, members - 1));
    free(others);
    double at_once = most_at_once(s, members);
    double most = s->busiest->work;
    team->excess = most - all.work / at_once;
    double gain = fmin(team->excess, team->excess + s->busiest->ready - all.ready / at_once);
    double with_core = most / (most + s->busiest->ready);
    double noise = pc_sampling_noise(all.work / at_once, members, s->rank->sample_weight, 10);
    team->is_uneven = (s->only_openmp || working > 1 || members > 2) &&
                      most >= least_ratio * team->typical && gain > noise &&
                      gain >= least_of_work * most &&
                      gain >= least_of_run * all.elapsed * with_core &&
                      (pc_metric_scale(s->rank->dictionary, s->rank->metric) != PC_SECOND ||
                       gain >= least_seconds * (double)PC_SECOND);
    return true;
}

static bool find(search *s, pc_team *team) {
    if (!list_candidates(s))
        return false;
    if (s->candidates.len < 2)
        return true;
    choose_busiest(s);
    if (s->busiest->work <= 0)
        return true;
    s->only_openmp = !s->of_workers && choose_openmp(s);
    if (!s->only_openmp && !choose_by_code(s))
        return false;
    return list_members(s, team) && (!team->members.len || judge(s, team));
}

bool pc_team_find(pc_team *team, const pc_rank_units *rank, bool of_workers) {
    team->members.len = 0;
    team->is_uneven = false;
    search s = {.rank = rank, .of_workers = of_workers};
    bool ok = find(&s, team);
    free((void *)s.order.items);
    free(s.candidates.items);
    pc_sparse_array_free(&s.sums);
    pc_sparse_array_free(&s.shared);
    return ok;
}

bool pc_teams_add(pc_teams *teams, pc_team *team, size_t place, uint32_t rank) {
    pc_team *worst = &teams->worst;
    if (team->is_uneven && !pc_rankset_add(&teams->uneven, rank))
        return false;
    teams->busiest_varies |= team->is_uneven && worst->is_uneven && team->busiest != worst->busiest;
    bool is_worse = team->is_uneven && (!worst->is_uneven || team->excess > worst->excess);
    if (is_worse || !worst->members.len) {
        pc_team spare = *worst;
        *worst = *team;
        *team = spare;
        teams->worst_at = place;
    }
    return true;
}

void pc_teams_free(pc_teams *teams) {
    free(teams->worst.members.items);
    pc_rankset_free(&teams->uneven);
}
