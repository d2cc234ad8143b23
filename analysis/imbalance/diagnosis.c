#include "analysis/imbalance/diagnosis.h"

#include "analysis/imbalance/blocking.h"
#include "analysis/imbalance/over_time.h"

#include <math.h>

/* A rank is starved if it lacks a core for this share of the time in which it has work, and waits
 * this many times as long for each second of work as the other ranks do. */
static const double least_starved = 0.25;
static const double least_starved_ratio = 5;
/* It then takes this share of the run longer than they do, and this many seconds. */
static const double least_starved_of_run = 0.10;
static const double least_starved_seconds = 0.25;
/* The other ranks must work for this share of its time. */
static const double least_others_work = 0.25;
/* What the intervals show replaces a finding from the sums if it is this many times as large. */
static const double outweighs = 4.0 / 3;

/* Also gives the host that they share, unless all ranks do. */
static bool name_ranks(const pc_imbalance *imbalance, const bool *is_named, pc_rankset *ranks,
                       uint32_t *host) {
    const pc_rank_times *all = imbalance->matrix.ranks;
    size_t count = imbalance->matrix.population.count;
    bool hosts_differ = false;
    *host = PC_NONE;
    for (size_t i = 0; i < count; i++) {
        hosts_differ |= all[i].row->host != all[0].row->host;
        if (!is_named[i])
            continue;
        *host = *host == PC_NONE || *host == all[i].row->host ? all[i].row->host : PC_EMPTY;
        if (!pc_rankset_add(ranks, all[i].row->number))
            return false;
    }
    if (!hosts_differ || *host == PC_NONE)
        *host = PC_EMPTY;
    return true;
}

/* Sets the finding's ranks and host, and pushes it. */
static bool add_finding(pc_imbalance *im, pc_finding finding, const bool *is_blamed) {
    bool ok =
        name_ranks(im, is_blamed, &finding.ranks, &finding.host) && PC_PUSH(im->findings, finding);
    if (!ok)
        pc_rankset_free(&finding.ranks);
    return ok;
}

static void blame_bucket(const pc_imbalance *im, pc_finding *finding, const pc_bucket *bucket) {
    finding->bucket = bucket;
    finding->frame = bucket->frame;
    if (!bucket->waits)
        return;
    finding->call = bucket->frame;
    finding->frame = pc_clocks_are_known(&im->matrix.times.clocks)
                         ? bucket->caller
                         : pc_blocking_caller(&im->matrix, bucket->frame);
}

/* `row` is NULL for the ranks' whole work. */
static bool add_row(pc_imbalance *im, const pc_excess *row, bool *is_blamed) {
    const pc_distribution *d = row ? &row->distribution : &im->all_work;
    pc_finding finding = {.kind = row && row->bucket->waits ? PC_FINDING_BLOCKED : PC_FINDING_WORK,
                          .frame = PC_NONE,
                          .call = PC_NONE,
                          .excess = row ? row->excess : d->max - d->mean,
                          .high = d->max,
                          .typical = d->typical,
                          .low = d->min,
                          .pattern = d->pattern,
                          .worst_at = d->max_at,
                          .distribution = d};
    if (row)
        blame_bucket(im, &finding, row->bucket);
    finding.has_less_work = row && row->has_less_work;
    for (size_t i = 0; i < im->matrix.population.count; i++)
        is_blamed[i] = pc_distribution_is_high(d, i);
    return add_finding(im, finding, is_blamed);
}

static bool add_rows(pc_imbalance *im, bool *is_blamed) {
    for (size_t i = 0; i < im->waiting.len; i++)
        if (im->waiting.items[i].is_finding && !add_row(im, &im->waiting.items[i], is_blamed))
            return false;
    if (im->first_finding && !im->first_finding->bucket->waits &&
        !add_row(im, im->first_finding, is_blamed))
        return false;
    for (size_t i = 0; i < im->work.len; i++) {
        const pc_excess *row = &im->work.items[i];
        if (row->is_finding && row != im->first_finding && !add_row(im, row, is_blamed))
            return false;
    }
    return !im->is_diffuse || add_row(im, NULL, is_blamed);
}

/* Over time */

typedef struct {
    const pc_imbalance *im;
    pc_over_time found;
    size_t count;         /* of intervals */
    double *blamed;       /* by bucket: the slowest ranks' load less the mean */
    uint32_t *finding_of; /* by bucket: the index of its finding plus one, or 0 */
    double *excesses;     /* by finding and interval: its ranks' mean less that of the others */
} interval_blame;

static double weight_in(const interval_blame *t, const pc_distribution *d, size_t place) {
    return pc_distribution_is_high(d, place)
               ? 1 / (double)d->high_count
               : -1 / (double)(t->im->matrix.population.count - d->high_count);
}

static void blame_load(void *context, size_t place, size_t interval, uint32_t bucket,
                       double value) {
    interval_blame *t = context;
    uint32_t slowest = t->found.slowest[interval];
    if (slowest != PC_NONE)
        t->blamed[bucket] +=
            value * ((slowest == place) - 1 / (double)t->im->matrix.population.count);
    if (!t->finding_of[bucket])
        return;
    size_t index = t->finding_of[bucket] - 1;
    const pc_distribution *d = t->im->findings.items[index].distribution;
    t->excesses[index * t->count + interval] += value * weight_in(t, d, place);
}

static void blame_all_work(interval_blame *t, size_t index) {
    const pc_time_grid *grid = &t->im->matrix.times.grid;
    for (size_t place = 0; place < grid->ranks; place++)
        for (size_t i = 0; i < t->count; i++)
            t->excesses[index * t->count + i] +=
                pc_time_grid_row(grid, place)[i].work * weight_in(t, &t->im->all_work, place);
}

static void set_window(const pc_imbalance *im, pc_finding *finding, pc_stretch stretch) {
    const pc_job_axis *axis = &im->matrix.times.grid.axis;
    finding->has_window = true;
    finding->from = pc_job_axis_seconds(axis, stretch.from);
    finding->to = pc_job_axis_seconds(axis, stretch.to);
}

static size_t index_of(const pc_imbalance *im, const pc_bucket *bucket) {
    return (size_t)(bucket - im->matrix.attribution.list.items);
}

static bool is_outweighed(const interval_blame *t, const pc_finding *finding) {
    double blamed = finding->bucket ? t->blamed[index_of(t->im, finding->bucket)] : t->found.excess;
    return t->found.shape == PC_MOVING && blamed >= outweighs * finding->excess;
}

static void drop_outweighed(pc_imbalance *im, const interval_blame *t) {
    size_t kept = 0;
    for (size_t i = 0; i < im->findings.len; i++) {
        if (is_outweighed(t, &im->findings.items[i]))
            pc_rankset_free(&im->findings.items[i].ranks);
        else
            im->findings.items[kept++] = im->findings.items[i];
    }
    im->findings.len = kept;
}

/* Ranks that are each slow in a function of their own also take turns, and have their findings. */
static bool adds_a_finding(const interval_blame *t, size_t heaviest) {
    const pc_findings *findings = &t->im->findings;
    if (t->finding_of[heaviest])
        return is_outweighed(t, &findings->items[t->finding_of[heaviest] - 1]);
    return t->found.shape == PC_MOVING || !t->im->is_diffuse;
}

static bool add_over_time(pc_imbalance *im, const interval_blame *t) {
    const pc_over_time *found = &t->found;
    const pc_attribution *a = &im->matrix.attribution;
    size_t heaviest = 0;
    for (size_t bucket = 0; bucket < a->list.len; bucket++)
        heaviest = t->blamed[bucket] > t->blamed[heaviest] ? bucket : heaviest;
    if (found->shape == PC_STEADY || t->blamed[heaviest] <= 0 || !adds_a_finding(t, heaviest))
        return true;
    size_t slow = 0;
    for (size_t i = 0; i < im->matrix.population.count; i++)
        slow += found->is_slow[i];
    pc_finding finding = {.kind =
                              a->list.items[heaviest].waits ? PC_FINDING_BLOCKED : PC_FINDING_WORK,
                          .call = PC_NONE,
                          .excess = found->excess,
                          .high = found->high,
                          .typical = found->typical,
                          .pattern = slow > 1 ? PC_GROUP : PC_OUTLIER,
                          .worst_at = found->slowest[found->stretch.from],
                          .is_of_window = true,
                          .turns = found->turns};
    blame_bucket(im, &finding, &a->list.items[heaviest]);
    if (found->shape == PC_MOVING)
        finding.kind = PC_FINDING_MOVING;
    if (found->shape == PC_EPISODE || pc_over_time_is_window(found->stretch, t->count))
        set_window(im, &finding, found->stretch);
    drop_outweighed(im, t);
    return add_finding(im, finding, found->is_slow);
}

static bool blame_intervals(pc_imbalance *im, interval_blame *t, pc_error *err) {
    size_t buckets = im->matrix.attribution.list.len;
    t->blamed = PC_NEW_ARRAY(double, buckets);
    t->finding_of = PC_NEW_ARRAY(uint32_t, buckets);
    t->excesses = PC_NEW_ARRAY(double, im->findings.len * t->count);
    if (!t->blamed || !t->finding_of || !t->excesses)
        return pc_fail_nomem(err);
    for (size_t i = 0; i < im->findings.len; i++) {
        if (im->findings.items[i].bucket)
            t->finding_of[index_of(im, im->findings.items[i].bucket)] = (uint32_t)i + 1;
        else
            blame_all_work(t, i);
    }
    if (!pc_job_times_visit_load(&im->matrix.times, blame_load, t, err))
        return false;
    for (size_t i = 0; i < im->findings.len; i++) {
        pc_stretch stretch;
        if (pc_over_time_locate(&t->excesses[i * t->count], t->count, &stretch))
            set_window(im, &im->findings.items[i], stretch);
    }
    return add_over_time(im, t) || pc_fail_nomem(err);
}

static bool compare_intervals(pc_imbalance *im, pc_error *err) {
    const pc_rank_matrix *matrix = &im->matrix;
    if (!matrix->times.all_are_timed ||
        pc_metric_scale(&matrix->profile->dictionary, matrix->metric) != PC_SECOND)
        return true;
    interval_blame t = {.im = im, .count = matrix->times.grid.axis.count};
    bool ok = pc_over_time_compare(&t.found, &matrix->times.grid, im->sample_weight) ||
              pc_fail_nomem(err);
    if (ok && (im->findings.len || t.found.shape != PC_STEADY))
        ok = blame_intervals(im, &t, err);
    pc_over_time_free(&t.found);
    free(t.blamed);
    free(t.finding_of);
    free(t.excesses);
    return ok;
}

/* Starved ranks */

typedef struct {
    size_t count;
    double running, ready, longest;
} rank_group;

static double running_of(const pc_time_split *split) {
    return pc_time_split_busy(split) - split->ready;
}

static bool find_starved(pc_imbalance *im, bool *is_blamed) {
    const pc_time_split *splits = im->matrix.times.splits;
    rank_group groups[2] = {0};
    size_t worst = 0;
    for (size_t i = 0; i < im->matrix.population.count; i++) {
        double busy = pc_time_split_busy(&splits[i]);
        is_blamed[i] = splits[i].ready > least_starved * busy;
        rank_group *own = &groups[is_blamed[i]];
        own->count++;
        own->running += running_of(&splits[i]);
        own->ready += splits[i].ready;
        worst = is_blamed[i] && busy > own->longest ? i : worst;
        own->longest = fmax(own->longest, busy);
    }
    const rank_group *others = &groups[false];
    const rank_group *starved = &groups[true];
    /* Ranks that hardly work do not show whether they would get a core. */
    if (!others->count || !starved->count ||
        others->running / (double)others->count < least_others_work * running_of(&splits[worst]))
        return true;
    double typical = others->ready / (double)others->count;
    double excess = fmin(splits[worst].ready - typical, starved->longest - others->longest);
    if (starved->ready * others->running < least_starved_ratio * others->ready * starved->running ||
        excess < least_starved_of_run * im->longest_run ||
        excess < least_starved_seconds * (double)PC_SECOND)
        return true;
    pc_finding finding = {PC_FINDING_STARVED,
                          PC_NONE,
                          PC_NONE,
                          excess,
                          splits[worst].ready,
                          typical,
                          .pattern = starved->count > 1 ? PC_GROUP : PC_OUTLIER,
                          .worst_at = worst};
    return add_finding(im, finding, is_blamed);
}

/* Threads and workers */

static bool add_teams(pc_imbalance *im, pc_finding_kind kind, const pc_teams *teams,
                      bool *is_blamed) {
    const pc_team *team = &teams->worst;
    if (!team->is_uneven)
        return true;
    pc_finding finding = {kind,
                          team->frame,
                          PC_NONE,
                          team->excess,
                          team->members.items[team->busiest].work,
                          team->typical,
                          .pattern = PC_OUTLIER,
                          .worst_at = teams->worst_at,
                          .teams = teams};
    for (size_t i = 0; i < im->matrix.population.count; i++)
        is_blamed[i] = pc_rankset_has(&teams->uneven, im->matrix.ranks[i].row->number);
    return add_finding(im, finding, is_blamed);
}

/* The list */

/* The ranks' whole work holds the findings in single functions, so it follows them. */
static double cost_of(const pc_findings *findings, const pc_finding *finding) {
    if (finding->kind != PC_FINDING_WORK || finding->bucket)
        return finding->excess;
    double cost = finding->excess;
    for (size_t i = 0; i < findings->len; i++)
        if (findings->items[i].kind == PC_FINDING_WORK)
            cost = fmin(cost, findings->items[i].excess);
    return cost;
}

/* Findings of one kind keep their order, which has been chosen with more care. */
static bool costliest_first(const pc_findings *findings, const pc_finding *a, const pc_finding *b) {
    bool are_sorted = a->kind == b->kind && a->distribution && b->distribution;
    return !are_sorted && cost_of(findings, a) > cost_of(findings, b);
}

static void sort_findings(pc_findings *findings) {
    pc_finding *items = findings->items;
    for (size_t next = 1; next < findings->len; next++) {
        for (size_t i = next; i && costliest_first(findings, &items[i], &items[i - 1]); i--) {
            pc_finding moved = items[i];
            items[i] = items[i - 1];
            items[i - 1] = moved;
        }
    }
}

bool pc_diagnose(pc_imbalance *imbalance, pc_error *err) {
    pc_imbalance *im = imbalance;
    const pc_job_times *times = &im->matrix.times;
    bool *is_blamed = PC_NEW_ARRAY(bool, im->matrix.population.count);
    bool ok = (is_blamed && add_rows(im, is_blamed)) || pc_fail_nomem(err);
    ok = ok && compare_intervals(im, err);
    if (ok && pc_clocks_are_known(&times->clocks))
        ok = find_starved(im, is_blamed) || pc_fail_nomem(err);
    ok = ok && ((add_teams(im, PC_FINDING_THREADS, &times->threads, is_blamed) &&
                 add_teams(im, PC_FINDING_WORKERS, &times->workers, is_blamed)) ||
                pc_fail_nomem(err));
    free(is_blamed);
    sort_findings(&im->findings);
    return ok;
}
