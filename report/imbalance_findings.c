#include "report/imbalance_findings.h"

#include "base/text.h"
#include "report/where/verdict.h"

#include <ctype.h>
#include <inttypes.h>

typedef struct {
    const pc_imbalance *imbalance;
    const pc_finding *finding;
    const pc_render_context *context;
    bool is_clock, are_several;
    pc_buffer *out;
} sentence_writer;

void pc_amount_write(const pc_render_context *context, double value, pc_buffer *out) {
    pc_buffer_add_text(out, pc_render_context_figure(context, value).text);
    pc_bytes unit = pc_unit_word(context->dictionary, context->metric);
    pc_buffer_add_text(out, unit.len ? " " : "");
    pc_buffer_add_bytes(out, unit);
}

void pc_team_member_write(const pc_dictionary *dictionary, const pc_team *team, size_t index,
                          bool is_worker, pc_buffer *out) {
    const pc_unit *unit = team->members.items[index].unit;
    pc_bytes name = pc_dictionary_text(dictionary, unit->name);
    if (is_worker)
        pc_buffer_printf(out, "worker %zu (process %" PRId64 ")", index, unit->process);
    else if (name.len)
        pc_buffer_printf(out, "thread %zu (%.*s)", index, PC_BYTES_ARGS(name));
    else
        pc_buffer_printf(out, "thread %zu", index);
}

static void say(const sentence_writer *s, const char *text) {
    pc_buffer_add_text(s->out, text);
}

static void say_amount(const sentence_writer *s, const char *before, double value) {
    say(s, before);
    pc_amount_write(s->context, value, s->out);
}

/* "rank 37" or "ranks 8-15 (on node2)". */
static void say_ranks(const sentence_writer *s) {
    pc_rankset_describe(&s->finding->ranks, s->out);
    if (s->finding->host != PC_EMPTY)
        pc_buffer_printf(
            s->out, " (on %.*s)",
            PC_BYTES_ARGS(pc_dictionary_text(s->context->dictionary, s->finding->host)));
}

static void say_function(const sentence_writer *s, const char *before) {
    const pc_finding *finding = s->finding;
    if (finding->frame == PC_NONE)
        return;
    say(s, before);
    pc_label_briefly(s->out, &s->context->labels, finding->frame);
    if (finding->call == PC_NONE || finding->call == finding->frame)
        return;
    say(s, ", calling ");
    pc_label_name(s->out, s->context->dictionary, finding->call);
}

static void say_place(const sentence_writer *s) {
    say_function(s, " in ");
    if (s->finding->frame == PC_NONE)
        say(s, s->is_clock ? " on work" : " in all");
}

static void say_window(const sentence_writer *s) {
    pc_buffer_printf(s->out, " from %s to %s", pc_figure_seconds(s->finding->from).text,
                     pc_figure_seconds(s->finding->to).text);
}

static void say_typical(const sentence_writer *s) {
    const pc_finding *finding = s->finding;
    if (finding->distribution && finding->distribution->is_unknown) {
        say_amount(s, ", against a mean of ", finding->high - finding->excess);
        return;
    }
    say_amount(s, ", against ", finding->typical);
    say(s, " on a typical rank");
}

static void say_spread(const sentence_writer *s) {
    bool is_blocked = s->finding->kind == PC_FINDING_BLOCKED;
    say_amount(s,
               is_blocked    ? "ranks are held up unevenly: they are blocked for "
               : s->is_clock ? "the load is spread unevenly: ranks spend from "
                             : "the load is spread unevenly: ranks have from ",
               s->finding->low);
    say_amount(s, " to ", s->finding->high);
    say_place(s);
    say(s, ", most of all ");
    say_ranks(s);
}

/* With waiting that has no name, the ranks that stand out may be those who wait. */
static void say_state(const sentence_writer *s) {
    bool is_slow = s->is_clock && !s->imbalance->hidden_waiting && !s->finding->has_less_work;
    say_ranks(s);
    if (s->finding->kind == PC_FINDING_BLOCKED)
        say(s, s->are_several ? " are held up" : " is held up");
    else if (is_slow)
        say(s, s->are_several ? " are slow" : " is slow");
    else
        say(s, s->are_several ? " stand out" : " stands out");
}

static void say_apart(const sentence_writer *s) {
    static const char *const verbs[][2] = {
        {": it has ", ": they have up to "},
        {": it spends ", ": they spend up to "},
        {": it is blocked for ", ": they are blocked for up to "}};
    say_state(s);
    say_amount(s, verbs[s->is_clock + (s->finding->kind == PC_FINDING_BLOCKED)][s->are_several],
               s->finding->high);
    say_place(s);
    say_typical(s);
}

static void say_episode(const sentence_writer *s) {
    say_state(s);
    say_window(s);
    say_function(s, ", mostly in ");
    say_amount(s, s->are_several ? ": they take up to " : ": it takes ", s->finding->high);
    say(s, " then");
    say_typical(s);
}

static void say_sums(const sentence_writer *s) {
    bool has_range = s->finding->pattern == PC_WIDE && !s->finding->distribution->is_unknown;
    (has_range ? say_spread : say_apart)(s);
    if (s->finding->frame == PC_NONE)
        say(s, ", and no one function accounts for that");
    if (s->finding->has_less_work)
        say(s, ", though it has less work in all");
    if (!s->finding->has_window)
        return;
    say(s, ". Nearly all of the difference arises");
    say_window(s);
    say(s, " into the run");
}

static void say_moving(const sentence_writer *s) {
    say(s, "the slow rank changes over time: ");
    say_ranks(s);
    pc_buffer_printf(s->out, " take %zu turns", s->finding->turns);
    if (s->finding->has_window)
        say_window(s);
    say_function(s, ", mostly in ");
    say_amount(s, ". In its turn the slow rank takes ", s->finding->high);
    say(s, " in all");
    say_typical(s);
}

static void say_team(const sentence_writer *s) {
    const pc_finding *finding = s->finding;
    const pc_rank_matrix *matrix = &s->imbalance->matrix;
    const pc_team *team = &finding->teams->worst;
    bool is_worker = finding->kind == PC_FINDING_WORKERS;
    pc_buffer_printf(s->out, "the %s", is_worker ? "workers" : "threads");
    if (matrix->population.count > 1) {
        say(s, " of ");
        if (pc_rankset_size(&finding->ranks) == matrix->population.count)
            say(s, "every rank");
        else
            say_ranks(s);
    }
    say(s, " share their work unevenly: ");
    if (s->are_several)
        pc_buffer_printf(s->out, "on rank %" PRIu32 ", ",
                         matrix->ranks[finding->worst_at].row->number);
    pc_team_member_write(s->context->dictionary, team, team->busiest, is_worker, s->out);
    say_amount(s, " works for ", finding->high);
    say_amount(s, ", against ", finding->typical);
    pc_buffer_printf(s->out, " for a typical one of the %zu", team->members.len);
    say_function(s, ", and the difference is mostly in ");
    if (s->are_several && !finding->teams->busiest_varies)
        pc_buffer_printf(s->out, ". It is %s %zu on all those ranks",
                         is_worker ? "worker" : "thread", team->busiest);
}

static void say_starved(const sentence_writer *s) {
    say_ranks(s);
    say_amount(s,
               s->are_several ? " are starved: they are ready to run but have no core for up to "
                              : " is starved: it is ready to run but has no core for ",
               s->finding->high);
    say_typical(s);
    say(s, ". Check how ranks are bound to cores, and what else runs there");
}

static void say_gain(const sentence_writer *s) {
    const pc_imbalance *im = s->imbalance;
    const pc_finding *finding = s->finding;
    if (!s->is_clock) {
        say_amount(s, ". Balancing it would lower the maximum by ", finding->excess);
        return;
    }
    say_amount(s,
               finding->kind == PC_FINDING_STARVED ? ". A core for each rank would win up to "
                                                   : ". Balancing it would win up to ",
               finding->excess);
    /* Without clocks, a rank's time is the sum of its workers'. */
    if (!finding->teams || pc_clocks_are_known(&im->matrix.times.clocks))
        pc_buffer_printf(s->out, ", %s of the run",
                         pc_figure_percent(finding->excess, im->longest_run).text);
    if (finding->kind == PC_FINDING_WORK && finding->distribution && finding->bucket &&
        im->is_diffuse)
        say_amount(s, ", and balancing all work up to ", im->all_work.max - im->all_work.mean);
}

void pc_finding_write(const pc_imbalance *imbalance, const pc_finding *finding,
                      const pc_render_context *context, pc_buffer *out) {
    sentence_writer s = {imbalance,
                         finding,
                         context,
                         pc_metric_is_clock(context->dictionary, context->metric),
                         pc_rankset_size(&finding->ranks) > 1,
                         out};
    size_t start = out->len;
    switch (finding->kind) {
    case PC_FINDING_WORK:
    case PC_FINDING_BLOCKED:
        (finding->is_of_window ? say_episode : say_sums)(&s);
        break;
    case PC_FINDING_MOVING:
        say_moving(&s);
        break;
    case PC_FINDING_THREADS:
    case PC_FINDING_WORKERS:
        say_team(&s);
        break;
    case PC_FINDING_STARVED:
        say_starved(&s);
        break;
    case PC_FINDING_STUCK:
        pc_where_add_verdict(out, &imbalance->where, &context->labels);
        pc_buffer_add_text(out, " `profconcat where` shows the stacks");
        return;
    }
    say_gain(&s);
    if (out->len > start)
        out->data[start] = (uint8_t)toupper(out->data[start]);
}
