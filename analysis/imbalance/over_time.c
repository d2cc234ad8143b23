/* Three things make equal ranks differ within an interval, and each has its remedy here:
 *  - Nodes' clocks differ. So a rank is compared with the others' highest load in that interval and
 *    the two beside it.
 *  - A rank without a core falls behind, and later catches up. That is kept as a debt, which it
 *    pays off before it can be ahead.
 *  - Samples are few. So an interval's slowest rank is chosen by the intervals beside it, and
 * chance then adds nothing to its lead on average, however many ranks there are. */
#include "analysis/imbalance/over_time.h"

#include "analysis/imbalance/outliers.h"
#include "analysis/sampling_noise.h"
#include "merge/fixed_point.h"

#include <math.h>

/* A moving imbalance costs this share of the slowest ranks' load, beyond what the sums show. */
static const double least_moving = 0.10;
/* The sum of its leads is this many standard errors. */
static const double least_errors = 3;
/* A rank holds the job up where this share of its load is beyond the typical rank's. */
static const double least_lead = 0.25;
static const double least_episode_lead = 0.4;
/* Anything less, in seconds and as a share of the run with a core, is not worth a finding. */
static const double least_moving_seconds = 0.25;
static const double least_episode_seconds = 0.5;
static const double least_of_run = 0.02;
/* A finding has a window if that holds this share of its excess, in at most that share of time. */
static const double window_holds = 0.8;
static const double window_lasts = 0.75;

typedef struct {
    const pc_time_grid *grid;
    size_t count; /* of intervals */
    double width; /* of one, scaled */
    double sample_weight;
    pc_stretch shared;                /* in which all ranks were there */
    double *highest, *mean, *typical; /* by interval: the loads of the ranks */
    double *bound; /* by interval: the typical load if clocks are as far apart as they may be */
    float *leads;  /* by rank and interval: the load beyond that, less debts */
} comparison;

static double load_of(const comparison *c, size_t rank, size_t interval) {
    return interval < c->count ? pc_time_split_load(&pc_time_grid_row(c->grid, rank)[interval]) : 0;
}

static double lead_of(const comparison *c, size_t rank, size_t interval) {
    return interval < c->count ? c->leads[rank * c->count + interval] : 0;
}

/* Finds the intervals in which every rank has values. */
static void find_shared(comparison *c) {
    c->shared = (pc_stretch){0, c->count};
    for (size_t rank = 0; rank < c->grid->ranks; rank++) {
        const pc_time_split *row = pc_time_grid_row(c->grid, rank);
        pc_stretch own = {0, c->count};
        while (own.from < own.to && row[own.from].elapsed <= 0)
            own.from++;
        while (own.from < own.to && row[own.to - 1].elapsed <= 0)
            own.to--;
        c->shared.from = PC_MAX(c->shared.from, own.from);
        c->shared.to = PC_MIN(c->shared.to, own.to);
    }
}

static bool describe_intervals(comparison *c) {
    size_t ranks = c->grid->ranks;
    double *loads = PC_NEW_ARRAY(double, 2 * ranks);
    if (!loads)
        return false;
    double *nearby = loads + ranks;
    for (size_t i = 0; i < c->count; i++) {
        for (size_t rank = 0; rank < ranks; rank++) {
            loads[rank] = load_of(c, rank, i);
            nearby[rank] =
                fmax(loads[rank], fmax(load_of(c, rank, i - 1), load_of(c, rank, i + 1)));
            c->highest[i] = fmax(c->highest[i], loads[rank]);
            c->mean[i] += loads[rank] / (double)ranks;
        }
        c->typical[i] = pc_lower_median(loads, ranks);
        c->bound[i] = pc_lower_median(nearby, ranks);
    }
    free(loads);
    return true;
}

static void measure_leads(comparison *c, size_t rank) {
    const pc_time_split *row = pc_time_grid_row(c->grid, rank);
    double debt = 0;
    bool has_begun = false;
    for (size_t i = 0; i < c->shared.to; i++) {
        double load = pc_time_split_load(&row[i]);
        double lead = load - c->bound[i];
        double paid = fmin(debt, fmax(lead, 0));
        debt -= paid;
        if (i >= c->shared.from)
            c->leads[rank * c->count + i] = (float)(lead - paid);
        double lost = row[i].ready + (has_begun ? 0 : fmax(c->width - row[i].elapsed, 0));
        double threads = fmax(c->highest[i] / c->width, 1);
        if (row[i].waiting > c->width / 2) /* so it has caught up */
            debt = 0;
        debt += fmin(c->highest[i] - load, lost * threads);
        has_begun |= row[i].elapsed > 0;
    }
}

/* The rank that is furthest ahead around an interval, with or without that interval itself. */
static uint32_t choose_slowest(const comparison *c, size_t interval, bool with_own) {
    uint32_t slowest = 0;
    double furthest = -INFINITY;
    for (uint32_t rank = 0; rank < c->grid->ranks; rank++) {
        double lead = lead_of(c, rank, interval - 1) + lead_of(c, rank, interval + 1) +
                      (with_own ? 2 * lead_of(c, rank, interval) : 0);
        if (lead > furthest) {
            furthest = lead;
            slowest = rank;
        }
    }
    return slowest;
}

/* The excess that the sums over the shared intervals show. */
static double lasting_excess(const comparison *c) {
    double most = 0;
    for (size_t rank = 0; rank < c->grid->ranks; rank++) {
        double excess = 0;
        for (size_t i = c->shared.from; i < c->shared.to; i++)
            excess += load_of(c, rank, i) - c->mean[i];
        most = fmax(most, excess);
    }
    return most;
}

static bool is_worth_it(const comparison *c, double excess, double seconds) {
    pc_time_split all = {0};
    for (size_t i = 0; i < c->grid->ranks * c->count; i++)
        pc_time_split_add(&all, &c->grid->cells[i]);
    return excess >= seconds * (double)PC_SECOND &&
           excess >= least_of_run * c->width * (double)c->count * pc_time_split_with_core(&all);
}

static void blame(const comparison *c, pc_over_time *result, uint32_t rank, size_t interval) {
    result->slowest[interval] = rank;
    result->excess += load_of(c, rank, interval) - c->mean[interval];
    result->high += load_of(c, rank, interval);
    result->typical += c->typical[interval];
}

/* A rank that is the slowest for a single interval may be so by chance, and has had no turn. */
static void describe_turns(const comparison *c, pc_over_time *result) {
    uint32_t last = PC_NONE;
    result->stretch.from = c->count;
    for (size_t i = c->shared.from; i < c->shared.to; i++) {
        uint32_t rank = choose_slowest(c, i, true);
        if (load_of(c, rank, i) - c->typical[i] <= least_lead * load_of(c, rank, i))
            continue;
        blame(c, result, rank, i);
        if (!i || result->slowest[i - 1] != rank)
            continue;
        result->stretch = (pc_stretch){PC_MIN(result->stretch.from, i - 1), i + 1};
        result->is_slow[rank] = true;
        result->turns += rank != last;
        last = rank;
    }
}

/* The stretch with the largest sum, as values are given one by one. */
typedef struct {
    pc_stretch best;
    double best_sum, sum;
    size_t from;
} heaviest_stretch;

static void extend(heaviest_stretch *h, size_t interval, double value) {
    if (h->sum <= 0) {
        h->sum = 0;
        h->from = interval;
    }
    h->sum += value;
    if (h->sum > h->best_sum) {
        h->best_sum = h->sum;
        h->best = (pc_stretch){h->from, interval + 1};
    }
}

static double lead_over(const comparison *c, size_t rank, pc_stretch stretch) {
    double lead = 0;
    for (size_t i = stretch.from; i < stretch.to; i++)
        lead += lead_of(c, rank, i);
    return lead;
}

typedef struct {
    uint32_t rank;
    pc_stretch stretch;
    double lead;
    bool is_clear; /* large enough to matter, and beyond chance */
} episode;

static bool overlap(pc_stretch a, pc_stretch b) {
    return a.from < b.to && b.from < a.to;
}

/* The costliest stretch in which one rank is far ahead, among those that lie outside `taken`. */
static episode worst_episode(const comparison *c, pc_stretch taken) {
    enum { SHORTEST = 2 };
    episode worst = {0};
    double worst_sum = 0;
    for (uint32_t rank = 0; rank < c->grid->ranks; rank++) {
        heaviest_stretch own = {0};
        for (size_t i = c->shared.from; i < c->shared.to; i++)
            extend(&own, i, lead_of(c, rank, i) - least_episode_lead * c->highest[i]);
        if (own.best_sum > worst_sum && !overlap(own.best, taken)) {
            worst_sum = own.best_sum;
            worst = (episode){rank, own.best};
        }
    }
    worst.lead = lead_over(c, worst.rank, worst.stretch);
    double both = worst.lead;
    for (size_t i = worst.stretch.from; i < worst.stretch.to; i++)
        both += 2 * c->bound[i];
    double noise = pc_sampling_noise(both, c->grid->ranks * c->count, c->sample_weight, 1);
    worst.is_clear = worst.stretch.to - worst.stretch.from >= SHORTEST && worst.lead > noise &&
                     is_worth_it(c, worst.lead, least_episode_seconds);
    return worst;
}

static void describe_episode(const comparison *c, const episode *worst, pc_over_time *result) {
    result->shape = PC_EPISODE;
    result->stretch = worst->stretch;
    for (size_t i = worst->stretch.from; i < worst->stretch.to; i++)
        blame(c, result, worst->rank, i);
    for (size_t rank = 0; rank < c->grid->ranks; rank++)
        result->is_slow[rank] =
            lead_over(c, rank, worst->stretch) >= worst->lead * (1 - least_lead);
}

/* A short run has too few intervals for the standard errors, but its turns may each be clear. */
static bool is_moving(const comparison *c, const episode *worst) {
    double leads = 0;
    double squares = 0;
    double excess = 0;
    double load = 0;
    for (size_t i = c->shared.from; i < c->shared.to; i++) {
        uint32_t rank = choose_slowest(c, i, false);
        leads += lead_of(c, rank, i);
        squares += lead_of(c, rank, i) * lead_of(c, rank, i);
        excess += load_of(c, rank, i) - c->mean[i];
        load += load_of(c, rank, i);
    }
    double variance = squares - leads * leads / (double)(c->shared.to - c->shared.from);
    double hidden = excess - lasting_excess(c);
    if (leads < least_moving * load || hidden < least_moving * load || hidden < excess / 4 ||
        !is_worth_it(c, hidden, least_moving_seconds))
        return false;
    return leads > least_errors * sqrt(fmax(variance, 0)) ||
           (worst->is_clear && worst_episode(c, worst->stretch).is_clear);
}

static void forget(const comparison *c, pc_over_time *result) {
    *result = (pc_over_time){.slowest = result->slowest, .is_slow = result->is_slow};
    for (size_t i = 0; i < c->count; i++)
        result->slowest[i] = PC_NONE;
    memset(result->is_slow, 0, c->grid->ranks * sizeof *result->is_slow);
}

static void judge(comparison *c, pc_over_time *result) {
    for (size_t rank = 0; rank < c->grid->ranks; rank++)
        measure_leads(c, rank);
    episode worst = worst_episode(c, (pc_stretch){0});
    if (is_moving(c, &worst))
        describe_turns(c, result);
    if (result->turns > 1) {
        result->shape = PC_MOVING;
        return;
    }
    forget(c, result);
    if (worst.is_clear)
        describe_episode(c, &worst, result);
}

bool pc_over_time_compare(pc_over_time *result, const pc_time_grid *grid, double sample_weight) {
    size_t count = grid->axis.count;
    *result = (pc_over_time){.slowest = PC_NEW_ARRAY(uint32_t, count),
                             .is_slow = PC_NEW_ARRAY(bool, grid->ranks)};
    if (!result->slowest || !result->is_slow)
        return false;
    comparison c = {.grid = grid,
                    .count = count,
                    .width = grid->axis.width * (double)PC_SECOND,
                    .sample_weight = sample_weight};
    forget(&c, result);
    find_shared(&c);
    if (grid->ranks < 2 || c.shared.from >= c.shared.to)
        return true;
    c.highest = PC_NEW_ARRAY(double, count);
    c.mean = PC_NEW_ARRAY(double, count);
    c.typical = PC_NEW_ARRAY(double, count);
    c.bound = PC_NEW_ARRAY(double, count);
    c.leads = PC_NEW_ARRAY(float, grid->ranks *count);
    bool ok = c.highest && c.mean && c.typical && c.bound && c.leads && describe_intervals(&c);
    if (ok)
        judge(&c, result);
    free(c.highest);
    free(c.mean);
    free(c.typical);
    free(c.bound);
    free(c.leads);
    return ok;
}

void pc_over_time_free(pc_over_time *result) {
    free(result->slowest);
    free(result->is_slow);
    *result = (pc_over_time){0};
}

static double sum_over(const double *values, pc_stretch stretch) {
    double sum = 0;
    for (size_t i = stretch.from; i < stretch.to; i++)
        sum += values[i];
    return sum;
}

/* Each round keeps the intervals that reach about half the rate of the stretch before. */
bool pc_over_time_locate(const double *excess, size_t count, pc_stretch *stretch) {
    enum { ROUNDS = 3 };
    *stretch = (pc_stretch){0, count};
    double all = sum_over(excess, *stretch);
    if (all <= 0)
        return false;
    for (int round = 0; round < ROUNDS; round++) {
        double rate = sum_over(excess, *stretch) / (double)(stretch->to - stretch->from);
        heaviest_stretch found = {0};
        for (size_t i = 0; i < count; i++)
            extend(&found, i, excess[i] - rate / 2);
        if (sum_over(excess, found.best) < window_holds * all)
            break;
        *stretch = found.best;
    }
    return pc_over_time_is_window(*stretch, count);
}

bool pc_over_time_is_window(pc_stretch stretch, size_t count) {
    return (double)(stretch.to - stretch.from) <= window_lasts * (double)count;
}
