#include "analysis/imbalance/imbalance.h"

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

static int largest_first(const void *left, const void *right) {
    const pc_excess *a = left;
    const pc_excess *b = right;
    if (a->excess != b->excess)
        return PC_ORDER(b->excess, a->excess);
    int order = PC_ORDER(b->bucket->stat.self, a->bucket->stat.self);
    return order ? order : PC_ORDER(a->bucket->frame, b->bucket->frame);
}

static bool list_buckets(pc_imbalance *im) {
    const pc_rank_matrix *matrix = &im->matrix;
    for (size_t i = 0; i < matrix->attribution.list.len; i++) {
        const pc_bucket *bucket = &matrix->attribution.list.items[i];
        if (!bucket->in_use || !PC_FIND(matrix->graph.functions, pc_stat, bucket->frame))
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
static double value_in(const pc_rank_matrix *matrix, const pc_bucket *bucket) {
    bool is_max = matrix->approximate && bucket->has_spread &&
                  bucket->spread.max_rank == matrix->row->number &&
                  matrix->population.repeated == PC_NONE;
    return (double)(is_max ? bucket->spread.max : pc_rank_matrix_value(matrix, bucket));
}

/* The first `rows` of both lists, one after the other. */
static pc_excess *described_row(pc_imbalance *im, size_t rows, size_t at) {
    size_t of_work = PC_MIN(rows, im->work.len);
    return at < of_work ? &im->work.items[at] : &im->waiting.items[at - of_work];
}

static bool describe_rows(pc_imbalance *im, size_t rows, double sample_weight, pc_error *err) {
    pc_rank_matrix *matrix = &im->matrix;
    size_t count = matrix->population.count;
    size_t all = PC_MIN(rows, im->work.len) + PC_MIN(rows, im->waiting.len);
    for (size_t at = 0; at < all; at++)
        if (!(described_row(im, rows, at)->distribution.values = PC_NEW_ARRAY(double, count)))
            return pc_fail_nomem(err);
    for (size_t i = 0; all && i < count; i++) {
        if (!pc_rank_matrix_look_up(matrix, i, err))
            return false;
        for (size_t at = 0; at < all; at++) {
            pc_excess *row = described_row(im, rows, at);
            row->distribution.values[i] = value_in(matrix, row->bucket);
        }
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
        im->all_work.values[i] = (double)(rank->total - rank->waiting);
        im->all_waiting.values[i] = (double)rank->waiting;
        im->mean_total += (double)rank->total / (double)count;
    }
    return pc_distribution_describe(&im->all_work, count, sample_weight) &&
           pc_distribution_describe(&im->all_waiting, count, sample_weight);
}

static bool matters(const pc_imbalance *im, pc_pattern_kind pattern, double excess) {
    bool is_time = pc_metric_scale(&im->matrix.profile->dictionary, im->matrix.metric) == PC_SECOND;
    return pattern != PC_EVEN &&
           excess >= (pattern == PC_WIDE ? least_wide : least_apart) * im->all_work.max &&
           excess >= least_of_total * im->mean_run &&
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

static void mark_findings(pc_imbalance *im) {
    for (size_t at = PC_MIN(im->work.len, FINDINGS_MAX); at--;) {
        pc_excess *row = &im->work.items[at];
        row->is_finding = matters(im, row->distribution.pattern, row->excess);
        if (row->is_finding)
            im->first_finding = row;
    }
    double found = im->first_finding ? im->first_finding->excess : 0;
    im->delay = find_delay(im);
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

/* Some waiting has no name, as when a profiler cannot see MPI calls and charges their callers. It
 * shows as a function that shrinks on the ranks where the finding grows, by at least half as much.
 */
static bool find_mirror(pc_imbalance *im, pc_error *err) {
    pc_rank_matrix *matrix = &im->matrix;
    const pc_distribution *found = &im->first_finding->distribution;
    double *covariances = PC_NEW_ARRAY(double, matrix->attribution.list.len); /* by bucket */
    if (!covariances)
        return pc_fail_nomem(err);
    double variance = 0;
    for (size_t i = 0; i < matrix->population.count; i++) {
        double deviation = found->values[i] - found->mean;
        variance += deviation * deviation;
        if (!pc_rank_matrix_look_up(matrix, i, err)) {
            free(covariances);
            return false;
        }
        for (size_t n = 0; n < matrix->touched.len; n++) {
            uint32_t bucket = matrix->touched.items[n];
            covariances[bucket] += deviation * (double)matrix->values[bucket];
        }
    }
    pc_excess *mirror = NULL;
    double least = INFINITY;
    for (size_t at = 0; at < im->work.len; at++) {
        double covariance = covariances[im->work.items[at].bucket - matrix->attribution.list.items];
        if (covariance < least) {
            least = covariance;
            mirror = &im->work.items[at];
        }
    }
    free(covariances);
    if (!mirror || least > -variance / 2)
        return true;
    /* Two slopes look alike, but waiting falls further: the slowest rank waits for nobody. */
    if (mirror->is_finding && found->pattern == PC_WIDE && mirror->distribution.min > found->min) {
        pc_excess *waits = im->first_finding;
        im->first_finding = mirror;
        mirror = waits;
    }
    mirror->is_finding = false;
    im->mirror = mirror;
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

static bool compare_spans(pc_imbalance *im, double sample_weight) {
    const pc_rank_matrix *matrix = &im->matrix;
    size_t count = matrix->population.count;
    im->spans_are_durations = true;
    for (size_t i = 0; i < count; i++)
        if (!pc_rank_fact(matrix->ranks[i].row, &matrix->profile->dictionary, PC_NOTE_DURATION))
            im->spans_are_durations = false;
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
    if (!im->spans_are_durations &&
        !pc_metric_is_clock(&matrix->profile->dictionary, matrix->metric))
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
static void measure_runs(pc_imbalance *im) {
    const pc_dictionary *dictionary = &im->matrix.profile->dictionary;
    bool is_timed =
        im->spans_are_durations && pc_metric_scale(dictionary, im->matrix.metric) == PC_SECOND;
    size_t count = im->matrix.population.count;
    for (size_t i = 0; i < count; i++) {
        const pc_rank_times *rank = &im->matrix.ranks[i];
        double run = (double)rank->total;
        double span = span_of(im, rank);
        if (is_timed && span > 0 && run > (1 + span_tolerance) * span)
            run = fmax(span, im->all_work.values[i]);
        im->mean_run += run / (double)count;
        im->longest_run = fmax(im->longest_run, run);
        im->mean_stall += (run - im->all_work.values[i]) / (double)count;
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
    if (!pc_frames_are_lines(profile) || !pc_profile_is_exact(profile))
        return profile;
    return pc_profile_join_lines(joined, profile, err) ? joined : NULL;
}

bool pc_imbalance_find(pc_imbalance *imbalance, const pc_profile *profile, const char *metric,
                       const pc_wait_rules *rules, size_t detailed, pc_error *err) {
    pc_imbalance *im = imbalance;
    *im = (pc_imbalance){0};
    if (!pc_rank_matrix_require(profile, 2, "imbalance", err) ||
        !pc_rank_matrix_init(&im->matrix, profile, metric, rules, err))
        return false;
    if (im->matrix.population.count < 2)
        return pc_fail(
            err, PC_ERR_UNSUPPORTED,
            "only one rank has the metric '%.*s', so there is nothing to compare it with",
            PC_BYTES_ARGS(pc_metric_name(&profile->dictionary, im->matrix.metric)));
    double sample_weight = pc_sample_weight(profile, im->matrix.metric);
    if (!list_buckets(im) || !describe_sums(im, sample_weight) || !compare_spans(im, sample_weight))
        return pc_fail_nomem(err);
    if (!describe_rows(im, PC_MAX(detailed, FINDINGS_MAX), sample_weight, err))
        return false;
    measure_runs(im);
    judge(im);
    if (!find_idle(im))
        return pc_fail_nomem(err);
    if (im->is_unexplained && im->work.len && !find_mirror(im, err))
        return false;
    return check_lost(im, err);
}

static void free_list(pc_excess_list *list) {
    for (size_t i = 0; i < list->len; i++)
        free(list->items[i].distribution.values);
    free(list->items);
}

void pc_imbalance_free(pc_imbalance *imbalance) {
    pc_rank_matrix_free(&imbalance->matrix);
    free_list(&imbalance->work);
    free_list(&imbalance->waiting);
    free(imbalance->all_work.values);
    free(imbalance->all_waiting.values);
    pc_rankset_free(&imbalance->idle);
    pc_rankset_free(&imbalance->odd_spans);
    *imbalance = (pc_imbalance){0};
}

bool pc_imbalance_high_ranks(const pc_imbalance *imbalance, const pc_distribution *distribution,
                             pc_rankset *ranks, uint32_t *host) {
    const pc_rank_times *all = imbalance->matrix.ranks;
    size_t count = imbalance->matrix.population.count;
    size_t on_host = 0;
    *host = all[distribution->max_at].row->host;
    for (size_t i = 0; i < count; i++) {
        on_host += all[i].row->host == *host;
        bool is_high = distribution->high_count > 1
                           ? distribution->values[i] >= distribution->high_from
                           : i == distribution->max_at;
        if (is_high && all[i].row->host != *host)
            *host = PC_EMPTY;
        if (is_high && !pc_rankset_add(ranks, all[i].row->number))
            return false;
    }
    if (on_host == count)
        *host = PC_EMPTY;
    return true;
}
