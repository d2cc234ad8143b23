#include "report/imbalance_summary.h"

#include "analysis/unknown_ranks.h"
#include "base/text.h"
#include "merge/lookup.h"

#include <ctype.h>
#include <errno.h>

#define HIDDEN_CALLS                                                                               \
    "A profiler may count MPI calls as their caller's own time, as cProfile does with mpi4py 4."

typedef struct {
    const pc_imbalance *imbalance;
    const pc_render_context *context;
    const pc_dictionary *dictionary;
    bool is_clock;
    pc_buffer *out;
} sentence_writer;

/* "9.15 s", or "1,200 samples". */
static void say_amount(const sentence_writer *s, double value) {
    pc_buffer_add_text(s->out, pc_render_context_figure(s->context, value).text);
    pc_bytes unit = pc_unit_word(s->dictionary, s->context->metric);
    pc_buffer_add_text(s->out, unit.len ? " " : "");
    pc_buffer_add_bytes(s->out, unit);
}

/* "rank 37" or "ranks 8-15 (on node2)", with a capital if it opens a sentence. */
static void say_ranks(const sentence_writer *s, const pc_distribution *d, bool opens) {
    pc_rankset ranks = {0};
    uint32_t host = PC_EMPTY;
    size_t start = s->out->len;
    if (!pc_imbalance_high_ranks(s->imbalance, d, &ranks, &host))
        s->out->failure = ENOMEM;
    pc_rankset_describe(&ranks, s->out);
    if (opens && s->out->len > start)
        s->out->data[start] = 'R';
    if (host != PC_EMPTY)
        pc_buffer_printf(s->out, " (on %.*s)",
                         PC_BYTES_ARGS(pc_dictionary_text(s->dictionary, host)));
    pc_rankset_free(&ranks);
}

static void say_place(const sentence_writer *s, const pc_excess *row) {
    pc_buffer_add_text(s->out, row ? " in " : s->is_clock ? " on work" : " in all");
    if (row)
        pc_label_frame(s->out, &s->context->labels, row->bucket->frame);
}

/* Who is high in `d`, which is the distribution of `row`, or of all work if that is NULL. */
static void say_finding(const sentence_writer *s, const pc_distribution *d, const pc_excess *row) {
    bool several = d->high_count > 1;
    if (d->pattern == PC_WIDE) {
        pc_buffer_printf(s->out, "The load is spread unevenly: ranks %s from ",
                         s->is_clock ? "spend" : "have");
        say_amount(s, d->min);
        pc_buffer_add_text(s->out, " to ");
        say_amount(s, d->max);
        say_place(s, row);
        pc_buffer_add_text(s->out, ", most of all ");
        say_ranks(s, d, false);
    } else {
        say_ranks(s, d, true);
        bool is_slow = s->is_clock && !s->imbalance->mirror; /* else they may be those who wait */
        pc_buffer_add_text(s->out, several   ? is_slow ? " are slow: " : " stand out: "
                                   : is_slow ? " is slow: "
                                             : " stands out: ");
        pc_buffer_add_text(s->out, several ? s->is_clock ? "they spend up to " : "they have up to "
                                   : s->is_clock ? "it spends "
                                                 : "it has ");
        say_amount(s, d->max);
        say_place(s, row);
        pc_buffer_add_text(s->out,
                           s->imbalance->matrix.approximate ? ", against roughly " : ", against ");
        say_amount(s, d->typical);
        pc_buffer_add_text(s->out, " on a typical rank");
    }
    pc_buffer_add_text(s->out, row ? ". " : ", and no one function accounts for that. ");
}

static void say_gain(const sentence_writer *s, double excess) {
    const pc_imbalance *im = s->imbalance;
    pc_buffer_printf(s->out, "Balancing it would %s ",
                     s->is_clock ? "win up to" : "lower the maximum by");
    say_amount(s, excess);
    if (!s->is_clock) {
        pc_buffer_add_byte(s->out, '.');
        return;
    }
    pc_buffer_printf(s->out, ", %s of the run", pc_figure_percent(excess, im->longest_run).text);
    if (im->first_finding && im->is_diffuse) {
        pc_buffer_add_text(s->out, ", and balancing all work up to ");
        say_amount(s, im->all_work.max - im->all_work.mean);
    }
    if (im->is_unexplained)
        pc_buffer_add_text(s->out, ", if the other ranks are waiting for it meanwhile.");
    else if (im->all_waiting.mean > 0)
        pc_buffer_printf(s->out, "; ranks wait for %s of their time.",
                         pc_figure_percent(im->mean_stall, im->mean_run).text);
    else
        pc_buffer_add_byte(s->out, '.');
}

static void say_delay(const sentence_writer *s) {
    const pc_excess *delay = s->imbalance->delay;
    bool several = delay->distribution.high_count > 1;
    say_ranks(s, &delay->distribution, true);
    pc_buffer_add_text(s->out,
                       several ? " are held up: they spend up to " : " is held up: it spends ");
    say_amount(s, delay->distribution.max);
    say_place(s, delay);
    pc_buffer_add_text(s->out, ", against ");
    say_amount(s, delay->distribution.typical);
    pc_buffer_add_text(s->out, " on a typical rank. Unless that is a wait for the other ranks, "
                               "they may be waiting for it.");
}

static void say_idle(const sentence_writer *s) {
    const pc_rankset *idle = &s->imbalance->idle;
    if (!idle->len || !s->is_clock)
        return;
    pc_buffer_add_text(s->out, " There is next to no work on ");
    pc_rankset_describe(idle, s->out);
    pc_buffer_add_byte(s->out, '.');
}

static void say_balanced(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    const pc_distribution *work = &im->all_work;
    if (im->all_waiting.mean > 0 && work->max < im->mean_run / 100) {
        pc_buffer_add_text(s->out, "The ranks do little but wait, so there is no work to compare.");
        return;
    }
    pc_buffer_add_text(
        s->out,
        im->has_roles
            ? "The job is balanced: groups of ranks run different functions, but for equally long."
            : "The job is balanced: no rank or function stands out enough to matter.");
    if (work->mean > 0)
        pc_buffer_printf(s->out, " The busiest rank %s %s more than the mean",
                         s->is_clock ? "works" : "has",
                         pc_figure_percent(work->max - work->mean, work->mean).text);
    if (work->mean > 0 && work->max - work->mean > work->mean / 20 &&
        work->max - work->mean <= work->noise)
        pc_buffer_add_text(s->out, ", which so few samples cannot tell from chance");
    if (work->mean > 0 && im->all_waiting.mean > 0)
        pc_buffer_printf(s->out, ", and ranks wait for %s of their time",
                         pc_figure_percent(im->mean_stall, im->mean_run).text);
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
    add_clause(&clauses, &absent, "absent");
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
    const pc_excess *first = imbalance->first_finding;
    if (first && first == imbalance->delay) {
        say_delay(&s);
    } else if (first) {
        say_finding(&s, &first->distribution, first);
        say_gain(&s, first->excess);
    } else if (imbalance->work_is_uneven) {
        say_finding(&s, &imbalance->all_work, NULL);
        say_gain(&s, imbalance->all_work.max - imbalance->all_work.mean);
    } else {
        say_balanced(&s);
    }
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

/* A pattern that is safe in a shell's quotes. */
static void say_wait_option(const sentence_writer *s, const pc_excess *row) {
    pc_bytes name = pc_frame_name(s->dictionary, row->bucket->frame);
    pc_buffer_add_text(s->out, "--wait-self='^");
    for (size_t i = 0; i < name.len; i++) {
        uint8_t c = name.data[i];
        bool is_plain = c >= 0x80 || isalnum(c) || c == '_' || c == '<' || c == '>';
        pc_buffer_add_byte(s->out, is_plain ? c : '.');
    }
    pc_buffer_add_text(s->out, "$'");
}

static void say_unseen_waiting(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    pc_buffer_add_text(s->out, "Little waiting shows");
    if (im->mirror) {
        pc_buffer_add_text(s->out, ": the other ranks spend that time");
        say_place(s, im->mirror);
    }
    pc_buffer_add_text(s->out, ". " HIDDEN_CALLS);
    if (!im->mirror) {
        pc_buffer_add_text(s->out, " Name such callers with --wait-self REGEX.");
        return;
    }
    pc_buffer_add_text(s->out, " If that is where they wait, add ");
    say_wait_option(s, im->mirror);
    if (!im->first_finding->bucket->waits) {
        pc_buffer_add_text(s->out, ". If it is the other way round, add ");
        say_wait_option(s, im->first_finding);
    }
    pc_buffer_add_byte(s->out, '.');
}

/* The ways in which an imbalance can leave no finding. */
static void say_evened_out(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    if (im->mean_stall > im->mean_run / 4)
        pc_buffer_add_text(s->out,
                           "So much waiting may come from an imbalance that moves from rank "
                           "to rank, which evens out over the run.");
    else if (!im->sees_mpi)
        pc_buffer_add_text(s->out,
                           "No MPI call shows, so waiting may pass for work. " HIDDEN_CALLS);
}

void pc_caveat_write(const pc_imbalance *imbalance, const pc_render_context *context,
                     pc_caveat caveat, pc_buffer *out) {
    sentence_writer s = writer_of(imbalance, context, out);
    if (caveat == PC_UNSEEN_WAITING && imbalance->is_unexplained) {
        say_unseen_waiting(&s);
    } else if (caveat == PC_LONE_WAIT && imbalance->delay && !imbalance->delay->is_finding) {
        say_delay(&s);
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
        pc_buffer_printf(out,
                         "Not judged: %zu function%s filtered or renamed after the ranks were "
                         "added up.",
                         imbalance->lost, pc_plural(imbalance->lost));
    } else if (caveat == PC_APPROXIMATE && imbalance->matrix.approximate) {
        pc_buffer_add_text(out, PC_APPROXIMATE_NOTE);
    }
}
