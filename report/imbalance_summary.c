#include "report/imbalance_summary.h"

#include "analysis/unknown_ranks.h"
#include "base/text.h"
#include "merge/lookup.h"
#include "report/imbalance_findings.h"
#include "report/wait_pattern.h"

#include <errno.h>

#define HIDDEN_CALLS                                                                               \
    "A profiler may count MPI calls as their caller's own time, as cProfile does with mpi4py 4."

/* With no finding, a job that waits or is blocked for this share of its time is headlined so. More
 * is needed where ranks lack cores, since they then wait for each other's turn. */
static const double much_waiting = 0.5;
static const double much_waiting_without_cores = 0.75;
/* Ranks lack cores if they have none for this share of the time in which they have work. */
static const double least_without_core = 0.1;

typedef struct {
    const pc_imbalance *imbalance;
    const pc_render_context *context;
    const pc_dictionary *dictionary;
    bool is_clock;
    pc_buffer *out;
} sentence_writer;

static void say_amount(const sentence_writer *s, double value) {
    pc_amount_write(s->context, value, s->out);
}

static void say_share(const sentence_writer *s, const char *before, double part) {
    pc_buffer_printf(s->out, "%s%s of their time", before,
                     pc_figure_percent(part, s->imbalance->mean.elapsed).text);
}

static void say_place(const sentence_writer *s, const pc_excess *row) {
    pc_buffer_add_text(s->out, " in ");
    pc_label_briefly(s->out, &s->context->labels, row->bucket->frame);
}

/* Names the call that holds most of `amount`, if there is one. */
static void say_longest_wait(const sentence_writer *s, double amount, bool is_blocked) {
    const pc_imbalance *im = s->imbalance;
    const pc_bucket *longest = NULL;
    for (size_t i = 0; i < im->waiting.len; i++) {
        const pc_bucket *bucket = im->waiting.items[i].bucket;
        if ((!is_blocked || bucket->kind == PC_WAITS_ON_ITS_OWN) &&
            !pc_imbalance_blames(im, bucket) &&
            (!longest || bucket->stat.self > longest->stat.self))
            longest = bucket;
    }
    if (!longest || (double)longest->stat.self < amount * (double)im->matrix.population.count / 2)
        return;
    pc_buffer_add_text(s->out, ", mostly in ");
    pc_label_name(s->out, s->dictionary, longest->frame);
    if (longest->caller == longest->frame)
        return;
    pc_buffer_add_text(s->out, " under ");
    pc_label_name(s->out, s->dictionary, longest->caller);
}

/* After the first finding comes the costliest of each other kind, unless it is small beside it. */
static void say_findings(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    const pc_finding *first = im->findings.items;
    pc_finding_write(im, first, s->context, s->out);
    if (first->kind == PC_FINDING_STUCK) { /* the other findings mostly repeat it */
        pc_buffer_add_byte(s->out, '.');
        return;
    }
    if (im->is_unexplained && first->distribution) {
        pc_buffer_add_text(s->out, ", if the other ranks are waiting for it meanwhile");
    } else if (pc_imbalance_waiting_share(im) > 0 && im->matrix.population.count > 1) {
        say_share(s, "; ranks wait for ", im->mean.waiting);
        if (im->mean.inferred > im->mean.waiting / 2)
            say_longest_wait(s, im->mean.waiting, true);
    }
    pc_buffer_add_byte(s->out, '.');
    if (first->bucket && im->delay && first->bucket == im->delay->bucket)
        pc_buffer_add_text(s->out, " That holds unless this is itself a wait for the other ranks.");
    unsigned told = 1U << first->kind;
    for (const pc_finding *next = first; next < first + im->findings.len; next++) {
        if (told & 1U << next->kind || next->excess < first->excess / 4)
            continue;
        told |= 1U << next->kind;
        pc_buffer_add_byte(s->out, ' ');
        pc_finding_write(im, next, s->context, s->out);
        pc_buffer_add_byte(s->out, '.');
    }
}

static void say_lone_wait(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    const pc_distribution *d = &im->delay->distribution;
    pc_buffer_printf(s->out, "Rank %u%s may be held up: it spends ",
                     im->matrix.ranks[d->max_at].row->number,
                     d->high_count > 1 ? ", like a few others," : "");
    say_amount(s, d->max);
    say_place(s, im->delay);
    pc_buffer_add_text(s->out, ", against ");
    say_amount(s, d->typical);
    pc_buffer_add_text(s->out, " on a typical rank. Unless that is a wait for the other ranks, "
                               "they may be waiting for it.");
}

static bool lacks_cores(const pc_imbalance *im) {
    return 1 - pc_time_split_with_core(&im->mean) > least_without_core;
}

static void say_without_core(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    if (!lacks_cores(im) || im->mean.ready < im->mean.elapsed / 100)
        return;
    if (im->matrix.population.count < 2) {
        pc_buffer_printf(s->out, " The busiest had work but no core for %s of the run.",
                         pc_figure_percent(im->mean.ready, im->mean.elapsed).text);
        return;
    }
    say_share(s, " Ranks have work but no core for ", im->mean.ready);
    pc_buffer_add_text(s->out, ", which counts as neither work nor waiting.");
}

static void say_idle(const sentence_writer *s) {
    const pc_rankset *idle = &s->imbalance->idle;
    if (!idle->len || !s->is_clock)
        return;
    pc_buffer_add_text(s->out, " There is next to no work on ");
    pc_rankset_describe(idle, s->out);
    pc_buffer_add_byte(s->out, '.');
}

static void say_even_team(const sentence_writer *s) {
    const pc_job_times *times = &s->imbalance->matrix.times;
    const pc_team *team =
        times->workers.worst.members.len ? &times->workers.worst : &times->threads.worst;
    pc_buffer_printf(s->out,
                     "The job is balanced: none of its %zu %s stands out enough to matter. The "
                     "busiest works for ",
                     team->members.len, team == &times->workers.worst ? "workers" : "threads");
    say_amount(s, team->members.items[team->busiest].work);
    pc_buffer_add_text(s->out, ", and a typical one for ");
    say_amount(s, team->typical);
    pc_buffer_add_byte(s->out, '.');
}

/* Says so, if what costs most is no difference between the ranks but what they all do. */
static bool say_stalled(const sentence_writer *s) {
    const pc_time_split *mean = &s->imbalance->mean;
    double least = lacks_cores(s->imbalance) ? much_waiting_without_cores : much_waiting;
    bool is_blocked = mean->blocked > mean->waiting;
    /* Without clocks, a parent's wait for its busy workers would count. */
    if (s->imbalance->matrix.population.count < 2 &&
        !pc_clocks_are_known(&s->imbalance->matrix.times.clocks))
        return false;
    if (mean->elapsed <= 0 || mean->waiting + mean->blocked < least * mean->elapsed)
        return false;
    say_share(s,
              is_blocked                         ? "Ranks are blocked for "
              : s->imbalance->is_waiting_unknown ? "Ranks wait for at least "
                                                 : "Ranks wait for ",
              is_blocked ? mean->blocked : mean->waiting);
    say_longest_wait(s, is_blocked ? mean->blocked : mean->waiting, is_blocked);
    if (PC_MIN(mean->blocked, mean->waiting) > mean->elapsed / 100)
        say_share(s, is_blocked ? ", and wait for " : ", and are blocked for ",
                  is_blocked ? mean->waiting : mean->blocked);
    pc_buffer_add_text(s->out, s->imbalance->all_work.max < mean->elapsed / 100
                                   ? ". There is next to no work to compare."
                                   : ". No rank or function stands out as the cause.");
    return true;
}

static void say_balanced(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    const pc_distribution *work = &im->all_work;
    pc_buffer_add_text(
        s->out,
        im->has_roles
            ? "The job is balanced: groups of ranks run different functions, but for equally long."
            : "The job is balanced: no rank or function stands out enough to matter.");
    if (work->is_unknown)
        return;
    if (work->mean > 0)
        pc_buffer_printf(s->out, " The busiest rank %s %s more than the mean",
                         s->is_clock ? "works" : "has",
                         pc_figure_percent(work->max - work->mean, work->mean).text);
    if (work->mean > 0 && work->max - work->mean > work->mean / 20 &&
        work->max - work->mean <= work->noise)
        pc_buffer_add_text(s->out, ", which so few samples cannot tell from chance");
    if (work->mean > 0 && pc_imbalance_waiting_share(im) > 0)
        say_share(s, ", and ranks wait for ", im->mean.waiting);
    pc_buffer_add_text(s->out, work->mean > 0 ? "." : "");
}

/* Adds "rank 5 is WHAT" to a list of clauses. */
static void add_clause(pc_buffer *clauses, const pc_rankset *ranks, const char *what) {
    if (!ranks->len)
        return;
    pc_buffer_add_text(clauses, clauses->len ? "; " : "");
    pc_rankset_describe(ranks, clauses);
    pc_buffer_printf(clauses, " %s %s", pc_rankset_size(ranks) > 1 ? "are" : "is", what);
}

/* The slowest rank may be one that the verdict knows nothing of. */
static void say_left_out(const sentence_writer *s) {
    const pc_profile *profile = s->imbalance->matrix.profile;
    pc_rankset absent = {0};
    pc_rankset unread = {0};
    bool ok = pc_profile_absent_ranks(profile, &absent);
    for (size_t i = 0; ok && i < profile->rows.len; i++)
        if (!pc_rank_has_data(&profile->rows.items[i]))
            ok = pc_rankset_add(&unread, profile->rows.items[i].number);
    pc_buffer clauses = {0};
    pc_unknown_ranks_describe(profile, s->imbalance->matrix.metric, &clauses);
    add_clause(&clauses, &absent, "absent or not selected");
    add_clause(&clauses, &unread, "empty or unreadable");
    if (clauses.len)
        pc_buffer_printf(s->out, " Not compared: %s.", pc_buffer_text(&clauses));
    if (!ok || clauses.failure)
        s->out->failure = ENOMEM;
    pc_buffer_free(&clauses);
    pc_rankset_free(&absent);
    pc_rankset_free(&unread);
}

static sentence_writer writer_of(const pc_imbalance *imbalance, const pc_render_context *context,
                                 pc_buffer *out) {
    const pc_dictionary *dictionary = &context->profile->dictionary;
    return (sentence_writer){imbalance, context, dictionary,
                             pc_metric_is_clock(dictionary, context->metric), out};
}

void pc_imbalance_summary_write(const pc_imbalance *imbalance, const pc_render_context *context,
                                pc_buffer *out) {
    sentence_writer s = writer_of(imbalance, context, out);
    if (imbalance->findings.len)
        say_findings(&s);
    else if (!say_stalled(&s))
        (imbalance->matrix.population.count < 2 ? say_even_team : say_balanced)(&s);
    say_without_core(&s);
    say_idle(&s);
    say_left_out(&s);
}

static void say_span(const sentence_writer *s, const char *before, double span) {
    pc_buffer_add_text(s->out, before);
    if (s->imbalance->spans_are_durations)
        pc_buffer_add_text(s->out, pc_figure_seconds(span / (double)PC_SECOND).text);
    else
        say_amount(s, span);
}

static void say_wait_option(const sentence_writer *s, const pc_excess *row) {
    pc_buffer_add_text(s->out, "--wait-self='");
    pc_wait_pattern_write(s->dictionary, row->bucket->frame, s->out);
    pc_buffer_add_byte(s->out, '\'');
}

/* Only a profiler of Python's frames hides calls into C, and profconcat's own writers do not. */
static bool may_hide_mpi(const sentence_writer *s) {
    if (s->imbalance->sees_mpi || s->imbalance->matrix.population.count < 2 ||
        pc_rank_has_origin(s->imbalance->matrix.ranks[0].row, s->dictionary))
        return false;
    for (uint32_t frame = 0; frame < s->dictionary->frames.len; frame++)
        if (pc_bytes_ends(pc_frame_file(s->dictionary, frame), ".py"))
            return true;
    return false;
}

static void say_unseen_waiting(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    if (!im->hidden_waiting) {
        if (may_hide_mpi(s))
            pc_buffer_add_text(s->out, "Little waiting shows. " HIDDEN_CALLS
                                       " Name such callers with --wait-self REGEX.");
        return;
    }
    pc_buffer_add_text(s->out, "Little waiting shows: the other ranks spend that time");
    say_place(s, im->hidden_waiting);
    pc_buffer_add_text(s->out, may_hide_mpi(s) ? ". " HIDDEN_CALLS : ".");
    pc_buffer_add_text(s->out, " If that is where they wait, add ");
    say_wait_option(s, im->hidden_waiting);
    if (!im->first_finding->bucket->waits) {
        pc_buffer_add_text(s->out, ". If it is the other way round, add ");
        say_wait_option(s, im->first_finding);
    }
    pc_buffer_add_byte(s->out, '.');
}

/* The ways in which an imbalance can leave no finding. */
static void say_evened_out(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    const pc_job_times *times = &im->matrix.times;
    bool waits_much = im->mean.waiting > im->mean.elapsed / 4 && !lacks_cores(im) &&
                      im->matrix.population.count > 1 && im->mean.work > im->mean.waiting / 100;
    if (waits_much && times->all_are_timed)
        pc_buffer_printf(
            s->out,
            "So much waiting may be the cost of communication or of starting up, or come "
            "from an imbalance that moves from rank to rank within the intervals of %s. "
            "`profconcat timeline` shows when ranks wait.",
            pc_figure_seconds(times->grid.axis.width).text);
    else if (waits_much)
        pc_buffer_add_text(s->out,
                           "So much waiting may come from an imbalance that moves from rank "
                           "to rank, which evens out over the run.");
    else if (may_hide_mpi(s))
        pc_buffer_add_text(s->out,
                           "No MPI call shows, so waiting may pass for work. " HIDDEN_CALLS);
}

void pc_caveat_write(const pc_imbalance *imbalance, const pc_render_context *context,
                     pc_caveat caveat, pc_buffer *out) {
    sentence_writer s = writer_of(imbalance, context, out);
    if (caveat == PC_UNSEEN_WAITING && imbalance->is_unexplained) {
        say_unseen_waiting(&s);
    } else if (caveat == PC_LONE_WAIT && imbalance->delay && !imbalance->delay->is_finding) {
        say_lone_wait(&s);
    } else if (caveat == PC_EVENED_OUT && s.is_clock && pc_imbalance_is_balanced(imbalance)) {
        say_evened_out(&s);
    } else if (caveat == PC_UNEQUAL_SPANS && imbalance->odd_spans.len) {
        say_span(&s, "The dumps cover unequal spans of time, from ", imbalance->shortest_span);
        say_span(&s, " to ", imbalance->longest_span);
        pc_buffer_add_text(out, ", so the comparison may be unfair to ");
        pc_rankset_describe(&imbalance->odd_spans, out);
        say_span(&s, " (the median is ", imbalance->usual_span);
        pc_buffer_add_text(out, ").");
    } else if (caveat == PC_LOST_SPREADS && imbalance->lost) {
        pc_buffer_printf(
            out, "Not judged: %zu function%s %s.", imbalance->lost, pc_plural(imbalance->lost),
            imbalance->matrix.approximate ? "whose value in each rank the input does not keep"
                                          : "filtered or renamed after the ranks were added up");
    } else if (caveat == PC_APPROXIMATE && imbalance->matrix.approximate) {
        pc_buffer_add_text(out, PC_APPROXIMATE_NOTE);
        if (imbalance->matrix.metric == PC_TIME &&
            pc_profile_find_metric(imbalance->matrix.profile, "blocked:seconds") != PC_NONE)
            pc_buffer_add_text(out, " Without them wall time is compared, which includes time "
                                    "spent blocked or without a core.");
    }
}
