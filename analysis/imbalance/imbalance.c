#include "analysis/imbalance/imbalance.h"

#include "analysis/imbalance/blocking.h"
#include "analysis/imbalance/diagnosis.h"
#include "analysis/imbalance/stuck.h"
#include "analysis/sampling_noise.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/transform/merge_lines.h"

#include <math.h>

enum { FINDINGS_MAX = 10 };

/* A finding's excess is at least these shares of the busiest rank's work: the first if some ranks
 * stand apart, and else the second. */
static const double least_apart = 0.05;
static const double least_wide = 0.10;
/* It is also at least this share of a rank's run, which may be mostly waiting, and this long. */
static const double least_of_total = 0.01;
static const double least_seconds = 0.001;
/* A rank with less than this share of the typical work is idle. */
static const double idle_share = 0.10;
/* A span that differs from the median by this share is unusual. */
static const double span_tolerance = 0.10;

/* A writer divides a thread's CPU time among functions no more finely than this. */
static const double clock_grain_seconds = 0.01;

static bool has_clocks(const pc_imbalance *im) {
    return pc_clocks_are_known(&im->matrix.times.clocks);
}

static int largest_first(const void *left, const void *right) {
    const pc_excess *a = left;
    const pc_excess *b = right;
    if (a->excess != b->excess)
        return PC_ORDER(b->excess, a->excess);
    int order = PC_ORDER(b->bucket->stat.self, a->bucket->stat.self);
    order = order ? order : PC_ORDER(a->bucket->frame, b->bucket->frame);
    return order ? order : PC_ORDER(a->bucket->caller, b->bucket->caller);
}

static bool list_buckets(pc_imbalance *im) {
    const pc_rank_matrix *matrix = &im->matrix;
    for (size_t i = 0; i < matrix->attribution.list.len; i++) {
        const pc_bucket *bucket = &matrix->attribution.list.items[i];
        if (!bucket->in_use ||
            (!has_clocks(im) && !PC_FIND(matrix->graph.functions, pc_stat, bucket->frame)))
            continue;
        pc_value count = (pc_value)matrix->population.count;
        pc_excess row = {.bucket = bucket};
        if (bucket->has_spread) /* in integers, so that equal values give exactly 0 */
            row.excess =
                fmax((double)(bucket->spread.max * count - bucket->stat.self), 0) / (double)count;
        im->sees_mpi |= bucket->kind == PC_WAITS_IN_MPI && bucket->stat.self;
        im->lost += !bucket->has_spread && bucket->stat.self;
        pc_excess_list *list = bucket->waits ? &im->waiting : &im->work;
        if (!PC_PUSH(*list, row))
            return false;
    }
    PC_SORT(im->work, largest_first);
    PC_SORT(im->waiting, largest_first);
    return true;
}

/* A value that is not known is below its rank's largest ones, and counts as 0. */
static bool take_value(const pc_rank_matrix *matrix, pc_excess *row, size_t place) {
    const pc_bucket *bucket = row->bucket;
    pc_distribution *d = &row->distribution;
    bool is_max = matrix->approximate && bucket->has_spread &&
                  bucket->spread.max_rank == matrix->row->number &&
                  matrix->population.repeated == PC_NONE;
    d->values[place] = (double)(is_max ? bucket->spread.max : pc_rank_matrix_value(matrix, bucket));
    return is_max || pc_rank_matrix_knows(matrix, bucket) ||
           pc_distribution_mark_unknown(d, matrix->population.count, place);
}

/* The first `rows` of both lists, one after the other. */
static pc_excess *described_row(pc_imbalance *im, size_t rows, size_t at) {
    size_t of_work = PC_MIN(rows, im->work.len);
    return at < of_work ? &im->work.items[at] : &im->waiting.items[at - of_work];
}

static bool has_distribution(const pc_bucket *bucket, const void *context) {
    const pc_imbalance *im = context;
    const pc_excess_list *list = bucket->waits ? &im->waiting : &im->work;
    for (size_t at = 0; at < list->len && list->items[at].distribution.values; at++)
        if (list->items[at].bucket == bucket)
            return true;
    return false;
}

static bool describe_rows(pc_imbalance *im, size_t rows, double sample_weight, pc_error *err) {
    pc_rank_matrix *matrix = &im->matrix;
    size_t count = matrix->population.count;
    size_t all = PC_MIN(rows, im->work.len) + PC_MIN(rows, im->waiting.len);
    for (size_t at = 0; at < all; at++)
        if (!(described_row(im, rows, at)->distribution.values = PC_NEW_ARRAY(double, count)))
            return pc_fail_nomem(err);
    if (!pc_rank_matrix_select(matrix, has_distribution, im, err))
        return false;
    for (size_t i = 0; all && i < count; i++) {
        if (!pc_rank_matrix_look_up_selected(matrix, i, err))
            return false;
        for (size_t at = 0; at < all; at++)
            if (!take_value(matrix, described_row(im, rows, at), i))
                return pc_fail_nomem(err);
    }
    for (size_t at = 0; at < all; at++)
        if (!pc_distribution_describe(&described_row(im, rows, at)->distribution, count,
                                      sample_weight))
            return pc_fail_nomem(err);
    return true;
}

static bool describe_sums(pc_imbalance *im, double sample_weight) {
    size_t count = im->matrix.population.count;
    im->all_work.values = PC_NEW_ARRAY(double, count);
    im->all_waiting.values = PC_NEW_ARRAY(double, count);
    if (!im->all_work.values || !im->all_waiting.values)
        return false;
    for (size_t i = 0; i < count; i++) {
        const pc_rank_times *rank = &im->matrix.ranks[i];
        im->all_work.values[i] = (double)rank->work;
        im->all_waiting.values[i] = (double)rank->in_waits;
        if (rank->may_wait_more && (!pc_distribution_mark_unknown(&im->all_work, count, i) ||
                                    !pc_distribution_mark_unknown(&im->all_waiting, count, i)))
            return false;
        im->mean_total += (double)rank->total / (double)count;
    }
    return pc_distribution_describe(&im->all_work, count, sample_weight) &&
           pc_distribution_describe(&im->all_waiting, count, sample_weight);
}

static bool matters(const pc_imbalance *im, pc_pattern_kind pattern, double excess) {
    bool is_time = pc_metric_scale(&im->matrix.profile->dictionary, im->matrix.metric) == PC_SECOND;
    return pattern != PC_EVEN &&
           excess >= (pattern == PC_WIDE ? least_wide : least_apart) * im->all_work.max &&
           excess >= least_of_total * im->mean.elapsed * pc_time_split_with_core(&im->mean) &&
           (!is_time || excess >= least_seconds * (double)PC_SECOND);
}

/* Many ranks that sleep are polling for a slow one. A few that do may be what the rest wait for. */
static pc_excess *find_delay(const pc_imbalance *im) {
    for (size_t at = 0; at < PC_MIN(im->waiting.len, FINDINGS_MAX); at++) {
        pc_excess *row = &im->waiting.items[at];
        const pc_distribution *d = &row->distribution;
        bool are_few = d->pattern == PC_OUTLIER ||
                       (d->pattern == PC_GROUP && 4 * d->high_count <= im->matrix.population.count);
        if (row->bucket->kind == PC_WAITS_ON_ITS_OWN && are_few && 2 * d->typical < d->max &&
            matters(im, d->pattern, row->excess))
            return row;
    }
    return NULL;
}

/* How far the whole work of the ranks that are high in `d` exceeds that of a typical rank. */
static double work_beyond_typical(const pc_imbalance *im, const pc_distribution *d) {
    double most = -INFINITY;
    for (size_t i = 0; i < im->matrix.population.count; i++)
        if (pc_distribution_is_high(d, i))
            most = fmax(most, im->all_work.values[i]);
    return most - im->all_work.median;
}

/* On a busy node samples come unevenly, and one stack may stand for many periods. */
static double clock_grain(const pc_imbalance *im) {
    const pc_profile *profile = im->matrix.profile;
    double grain = fmax(im->sample_weight, clock_grain_seconds * (double)PC_SECOND);
    uint32_t note = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_ACTUAL_PERIOD);
    return note == PC_NONE ? grain : fmax(grain, (double)pc_profile_note_value(profile, note));
}

/* Ranks that work no more in all may still be waited for, if each is slow in a phase of its own.
 * That needs waiting, and more evidence than a chance shift of samples between functions. */
static bool holds_others_up(const pc_imbalance *im, const pc_excess *row) {
    static const double clearly_less = 0.02;
    const pc_distribution *d = &row->distribution;
    double beyond = work_beyond_typical(im, d);
    if (!pc_metric_is_clock(&im->matrix.profile->dictionary, im->matrix.metric))
        return true;
    double grain = clock_grain(im);
    double noise =
        has_clocks(im) ? pc_sampling_noise(d->mean, im->matrix.population.count, grain, 1) : 0;
    if (beyond >= row->excess / 2)
        return im->all_work.pattern != PC_EVEN || row->excess > noise;
    if (beyond < -clearly_less * im->all_work.median && im->mean.waiting < row->excess / 2)
        return false;
    return row->excess > 2 * noise;
}

static void mark_findings(pc_imbalance *im) {
    for (size_t at = PC_MIN(im->work.len, FINDINGS_MAX); at--;) {
        static const double rounding = 1e-6;
        pc_excess *row = &im->work.items[at];
        row->has_less_work =
            work_beyond_typical(im, &row->distribution) < -rounding * fabs(im->all_work.median);
        row->is_finding =
            matters(im, row->distribution.pattern, row->excess) && holds_others_up(im, row);
        if (row->is_finding)
            im->first_finding = row;
    }
    double found = im->first_finding ? im->first_finding->excess : 0;
    im->delay = has_clocks(im) ? NULL : find_delay(im);
    if (im->delay && im->delay->excess < found / 2)
        im->delay = NULL;
    /* With equal excesses, as between two ranks, the sleep is as likely the effect of the work. */
    if (im->delay && im->delay->excess > 1.5 * found) {
        im->delay->is_finding = true;
        im->first_finding = im->delay;
    }
}

/* As in a coupled model: MPI calls show, and still nobody waits for the group. */
static void detect_roles(pc_imbalance *im) {
    im->has_roles = im->is_unexplained && im->sees_mpi && !im->work_is_uneven && !im->delay &&
                    im->first_finding->distribution.pattern == PC_GROUP;
    if (!im->has_roles)
        return;
    for (size_t at = 0; at < im->work.len; at++)
        im->work.items[at].is_finding = false;
    im->first_finding = NULL;
    im->is_unexplained = false;
}

static void judge(pc_imbalance *im) {
    mark_findings(im);
    const pc_excess *first = im->first_finding;
    bool is_delay = first && first == im->delay; /* which leaves its ranks less time to work */
    double excess = is_delay ? 0 : im->all_work.max - im->all_work.mean;
    double waiting = im->all_waiting.mean - (is_delay ? first->distribution.mean : 0);
    double found = first ? first->excess : 0;
    im->work_is_uneven = !is_delay && matters(im, im->all_work.pattern, excess);
    im->is_diffuse = im->work_is_uneven && found < excess / 2;
    im->is_unexplained = found && excess + waiting < found / 2 &&
                         pc_metric_is_clock(&im->matrix.profile->dictionary, im->matrix.metric);
    detect_roles(im);
}

/* To shrink by half as much as the finding grows, a function must vary at least half as much. */
static bool may_hide_waiting(const pc_bucket *bucket, const void *context) {
    static const double nearly_half = 0.49;
    const pc_imbalance *im = context;
    const pc_bucket *found = im->first_finding->bucket;
    return im->matrix.approximate || !bucket->has_spread || !found->has_spread ||
           bucket->spread.deviation >= nearly_half * found->spread.deviation;
}

/* Some waiting has no name, as when a profiler cannot see MPI calls and charges their callers. It
 * shows as a function that shrinks on the ranks where the finding grows, by at least half as much.
 */
static bool find_hidden_waiting(pc_imbalance *im, pc_error *err) {
    pc_rank_matrix *matrix = &im->matrix;
    const pc_distribution *found = &im->first_finding->distribution;
    if (!pc_rank_matrix_select(matrix, may_hide_waiting, im, err))
        return false;
    double *covariances = PC_NEW_ARRAY(double, matrix->attribution.list.len); /* by bucket */
    if (!covariances)
        return pc_fail_nomem(err);
    double variance = 0;
    for (size_t i = 0; i < matrix->population.count; i++) {
        double deviation = found->values[i] - found->mean;
        variance += deviation * deviation;
        if (!pc_rank_matrix_look_up_selected(matrix, i, err)) {
            free(covariances);
            return false;
        }
        for (size_t n = 0; n < matrix->touched.len; n++) {
            uint32_t bucket = matrix->touched.items[n];
            covariances[bucket] += deviation * (double)matrix->values[bucket];
        }
    }
    pc_excess *shrinking = NULL;
    double least = INFINITY;
    for (size_t at = 0; at < im->work.len; at++) {
        double covariance = covariances[im->work.items[at].bucket - matrix->attribution.list.items];
        if (covariance < least && may_hide_waiting(im->work.items[at].bucket, im)) {
            least = covariance;
            shrinking = &im->work.items[at];
        }
    }
    free(covariances);
    if (!shrinking || least > -variance / 2)
        return true;
    /* Two slopes look alike, but waiting falls further: the slowest rank waits for nobody. */
    if (shrinking->is_finding && found->pattern == PC_WIDE &&
        shrinking->distribution.min > found->min) {
        pc_excess *waits = im->first_finding;
        im->first_finding = shrinking;
        shrinking = waits;
    }
    shrinking->is_finding = false;
    im->hidden_waiting = shrinking;
    return true;
}

static bool find_idle(pc_imbalance *im) {
    const pc_distribution *work = &im->all_work;
    for (size_t i = 0; im->work_is_uneven && i < im->matrix.population.count; i++)
        if (work->values[i] < idle_share * work->typical &&
            !pc_rankset_add(&im->idle, im->matrix.ranks[i].row->number))
            return false;
    return true;
}

static double span_of(const pc_imbalance *im, const pc_rank_times *rank) {
    const pc_value *duration =
        pc_rank_fact(rank->row, &im->matrix.profile->dictionary, PC_NOTE_DURATION);
    return (double)(im->spans_are_durations && duration ? *duration : rank->total);
}

static bool all_have_durations(const pc_rank_matrix *matrix) {
    for (size_t i = 0; i < matrix->population.count; i++)
        if (!pc_rank_fact(matrix->ranks[i].row, &matrix->profile->dictionary, PC_NOTE_DURATION))
            return false;
    return true;
}

static bool compare_spans(pc_imbalance *im, double sample_weight) {
    const pc_rank_matrix *matrix = &im->matrix;
    size_t count = matrix->population.count;
    double *spans = PC_NEW_ARRAY(double, count);
    if (!spans)
        return false;
    for (size_t i = 0; i < count; i++)
        spans[i] = span_of(im, &matrix->ranks[i]);
    pc_sort_doubles(spans, count);
    im->usual_span = spans[count / 2];
    im->shortest_span = spans[0];
    im->longest_span = spans[count - 1];
    free(spans);
    /* Under callgrind a rank that waits runs few instructions, however long it waits. */
    const pc_dictionary *dictionary = &matrix->profile->dictionary;
    if (!im->spans_are_durations && (!pc_metric_is_clock(dictionary, matrix->metric) ||
                                     pc_bytes_is(pc_metric_name(dictionary, matrix->metric), "Ir")))
        return true;
    double noise =
        im->spans_are_durations ? 0 : pc_sampling_noise(im->usual_span, count, sample_weight, 1);
    double tolerance = fmax(span_tolerance * fabs(im->usual_span), noise);
    for (size_t i = 0; i < count; i++)
        if (fabs(span_of(im, &matrix->ranks[i]) - im->usual_span) > tolerance &&
            !pc_rankset_add(&im->odd_spans, matrix->ranks[i].row->number))
            return false;
    return true;
}

/* A total sums a rank's threads, so an idle pool makes it many times the rank's duration. */
static void measure_run(const pc_imbalance *im, pc_rank_times *rank) {
    const pc_dictionary *dictionary = &im->matrix.profile->dictionary;
    bool is_timed =
        im->spans_are_durations && pc_metric_scale(dictionary, im->matrix.metric) == PC_SECOND;
    double span = span_of(im, rank);
    rank->run = rank->total;
    if (is_timed && span > 0 && (double)rank->total > (1 + span_tolerance) * span)
        rank->run = PC_MAX((pc_value)span, rank->work);
    rank->waiting = rank->run - rank->work;
}

static pc_value whole_nanoseconds(double value) {
    const int64_t nanosecond = PC_NANOSECOND;
    return (pc_value)round(value / (double)nanosecond) * nanosecond;
}

static void measure_runs(pc_imbalance *im) {
    double count = (double)im->matrix.population.count;
    im->mean = (pc_time_split){0};
    for (size_t i = 0; i < im->matrix.population.count; i++) {
        pc_rank_times *rank = &im->matrix.ranks[i];
        const pc_time_split *split = &im->matrix.times.splits[i];
        if (has_clocks(im)) {
            rank->run = whole_nanoseconds(split->elapsed);
            rank->waiting = whole_nanoseconds(split->waiting);
            rank->blocked = whole_nanoseconds(split->blocked);
            rank->ready = whole_nanoseconds(split->ready);
        } else {
            measure_run(im, rank);
        }
        pc_time_split_add(&im->mean,
                          &(pc_time_split){(double)rank->run / count, (double)rank->work / count,
                                           (double)rank->blocked / count,
                                           (double)rank->waiting / count,
                                           (double)rank->ready / count, split->inferred / count});
        im->is_waiting_unknown |= rank->may_wait_more;
        im->longest_run = fmax(im->longest_run, (double)rank->run);
    }
}

/* A verdict on the lesser part of a job would mislead. */
static bool check_lost(const pc_imbalance *im, pc_error *err) {
    double lost = 0;
    for (size_t i = 0; i < im->work.len; i++)
        if (!im->work.items[i].bucket->has_spread)
            lost += (double)im->work.items[i].bucket->stat.self;
    return !im->lost || lost <= im->mean_total * (double)im->matrix.population.count / 2 ||
           pc_fail(err, PC_ERR_UNSUPPORTED,
                   "most values have no per-rank data, as they were filtered or renamed after the "
                   "ranks were added up. Give the ranks' own dumps: profconcat imbalance "
                   "'prof.%%d'. Or keep more: profconcat 'prof.%%d' --per-rank all -o job.pcprof");
}

const pc_profile *pc_imbalance_subject(const pc_profile *profile, pc_profile *joined,
                                       pc_error *err) {
    if (!pc_profile_is_exact(profile) || !pc_profile_has_lines_to_join(profile))
        return profile;
    return pc_profile_join_lines(joined, profile, err) ? joined : NULL;
}

static bool may_be_held_up(const pc_imbalance *im) {
    for (size_t at = 0; at < PC_MIN(im->waiting.len, FINDINGS_MAX); at++)
        if (pc_blocking_may_matter(im, &im->waiting.items[at]))
            return true;
    return false;
}

/* With no `rows` to describe, it looks at functions only to tell causes from waiting. */
static bool measure(pc_imbalance *im, size_t rows, pc_error *err) {
    im->spans_are_durations = all_have_durations(&im->matrix);
    im->sample_weight = pc_sample_weight(im->matrix.profile, im->matrix.metric);
    measure_runs(im);
    if (!rows && !has_clocks(im))
        return true;
    if (!list_buckets(im))
        return pc_fail_nomem(err);
    if (!rows && may_be_held_up(im))
        rows = FINDINGS_MAX;
    if (rows && !describe_rows(im, rows, im->sample_weight, err))
        return false;
    if (!has_clocks(im))
        return true;
    if (!pc_blocking_judge(im, rows ? PC_MIN(im->waiting.len, FINDINGS_MAX) : 0))
        return pc_fail_nomem(err);
    measure_runs(im);
    return true;
}

bool pc_imbalance_measure(pc_imbalance *imbalance, const pc_profile *profile, const char *metric,
                          const pc_wait_rules *rules, pc_error *err) {
    *imbalance = (pc_imbalance){0};
    return pc_rank_matrix_init(&imbalance->matrix, profile, metric, rules, err) &&
           measure(imbalance, 0, err);
}

static bool require_peers(const pc_imbalance *im, pc_error *err) {
    const pc_profile *profile = im->matrix.profile;
    if (pc_imbalance_has_peers(im))
        return true;
    if (pc_profile_population(profile, PC_NONE).count > 1)
        return pc_fail(
            err, PC_ERR_UNSUPPORTED,
            "only one rank has the metric '%.*s', so there is nothing to compare it with",
            PC_BYTES_ARGS(pc_metric_name(&profile->dictionary, im->matrix.metric)));
    return pc_rank_matrix_require(profile, 2, "imbalance", err);
}

bool pc_imbalance_find(pc_imbalance *imbalance, const pc_profile *profile, const char *metric,
                       const pc_wait_rules *rules, size_t detailed, pc_error *err) {
    pc_imbalance *im = imbalance;
    *im = (pc_imbalance){0};
    if (!pc_rank_matrix_require(profile, 1, "imbalance", err) ||
        !pc_rank_matrix_init(&im->matrix, profile, metric, rules, err) || !require_peers(im, err) ||
        !measure(im, PC_MAX(detailed, FINDINGS_MAX), err))
        return false;
    if (!describe_sums(im, im->sample_weight) || !compare_spans(im, im->sample_weight))
        return pc_fail_nomem(err);
    judge(im);
    if (!find_idle(im))
        return pc_fail_nomem(err);
    if (im->is_unexplained && im->work.len && !find_hidden_waiting(im, err))
        return false;
    return check_lost(im, err) && pc_diagnose(im, err) && pc_imbalance_find_stuck(im, rules, err);
}

static void free_list(pc_excess_list *list) {
    for (size_t i = 0; i < list->len; i++)
        pc_distribution_free(&list->items[i].distribution);
    free(list->items);
}

void pc_imbalance_free(pc_imbalance *imbalance) {
    pc_rank_matrix_free(&imbalance->matrix);
    for (size_t i = 0; i < imbalance->findings.len; i++)
        pc_rankset_free(&imbalance->findings.items[i].ranks);
    free(imbalance->findings.items);
    pc_where_free(&imbalance->where);
    free_list(&imbalance->work);
    free_list(&imbalance->waiting);
    pc_distribution_free(&imbalance->all_work);
    pc_distribution_free(&imbalance->all_waiting);
    pc_rankset_free(&imbalance->idle);
    pc_rankset_free(&imbalance->odd_spans);
    *imbalance = (pc_imbalance){0};
}
