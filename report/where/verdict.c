#include "report/where/verdict.h"

#include "merge/frame_name.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

enum { RANGES_SHOWN = 4, GROUPS_NAMED = 2 };

typedef struct {
    pc_buffer *out;
    size_t start; /* of the verdict in `out` */
    const pc_where *where;
    const pc_labels *labels;
} writer;

pc_figure pc_figure_duration(double seconds) {
    enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    pc_figure figure;
    if (seconds >= 2 * DAY)
        snprintf(figure.text, sizeof figure.text, "%.0f days", seconds / DAY);
    else if (seconds >= 2 * HOUR)
        snprintf(figure.text, sizeof figure.text, "%.1f h", seconds / HOUR);
    else if (seconds >= 3 * MINUTE)
        snprintf(figure.text, sizeof figure.text, "%.0f min", seconds / MINUTE);
    else
        snprintf(figure.text, sizeof figure.text, "%.*f s", seconds < 9.95, seconds);
    return figure;
}

void pc_where_add_ranks(pc_buffer *out, const pc_rankset *ranks) {
    pc_rankset shown = pc_rankset_head(ranks, RANGES_SHOWN);
    pc_rankset_format(&shown, out);
    if (shown.len < ranks->len)
        pc_buffer_printf(out, ",... (%zu in all)", pc_rankset_size(ranks));
}

bool pc_where_add_peer(pc_buffer *out, const pc_stack_group *group) {
    pc_call_kind kind = group->place.kind;
    if (group->peer < 0 || kind < PC_CALL_COMPLETE)
        return false;
    const char *verb = kind == PC_CALL_SEND ? "sending to" : "waiting for";
    pc_buffer_printf(out, "%s rank %d", kind == PC_CALL_RECEIVE ? "receiving from" : verb,
                     group->peer);
    return true;
}

static void begin_sentence(const writer *w, const char *words) {
    pc_buffer_printf(w->out, "%s%s", w->out->len > w->start ? " " : "", words);
}

/* "Rank 2 has" or "Ranks 0-1 have". */
static void begin_with_ranks(const writer *w, const pc_rankset *ranks, const char *singular,
                             const char *plural) {
    bool is_one = pc_rankset_size(ranks) == 1;
    begin_sentence(w, is_one ? "Rank " : "Ranks ");
    pc_where_add_ranks(w->out, ranks);
    pc_buffer_printf(w->out, " %s", is_one ? singular : plural);
}

static uint32_t call_frame(const writer *w, const pc_place *place) {
    return w->labels->dictionary->nodes.items[place->call].frame;
}

/* The methods of mpi4py's communicators and requests go by the names of the standard. */
static void add_call(const writer *w, const pc_place *place) {
    pc_builtin method =
        pc_builtin_parse(pc_frame_name(w->labels->dictionary, call_frame(w, place)));
    /* Comm, Intracomm, Request, Prequest and their like. */
    bool is_standard = pc_bytes_ends(method.owner, "omm") || pc_bytes_ends(method.owner, "equest");
    if (place->kind >= PC_CALL_POLL && is_standard && method.name.len)
        pc_buffer_printf(w->out, "MPI_%c%.*s", toupper(*method.name.data),
                         PC_BYTES_ARGS(pc_bytes_slice(method.name, 1, method.name.len)));
    else
        pc_label_name(w->out, w->labels->dictionary, call_frame(w, place));
}

static bool has_distinct_caller(const writer *w, const pc_place *place) {
    uint32_t call = call_frame(w, place);
    bool is_nameless = pc_bytes_find(pc_frame_name(w->labels->dictionary, call), "+0x");
    return place->caller != PC_NONE && place->caller != call && !is_nameless;
}

/* "checkpoint (solver.py:26)". */
static void add_function(const writer *w, const pc_place *place) {
    if (place->caller == PC_NONE)
        add_call(w, place);
    else
        pc_label_frame(w->out, w->labels, place->caller);
}

/* "Ranks 0-1,3 have waited 34 s in MPI_Allreduce (residual, solver.py:30)." */
static void add_waiting(const writer *w, const pc_stack_group *group) {
    const pc_rankset *ranks = &group->ranks;
    const pc_place *place = &group->place;
    begin_with_ranks(w, ranks, "has", "have");
    pc_buffer_printf(w->out, " waited %s in ", pc_figure_duration(group->seconds).text);
    if (has_distinct_caller(w, place)) {
        add_call(w, place);
        pc_buffer_add_text(w->out, " (");
        pc_label_name(w->out, w->labels->dictionary, place->caller);
        pc_buffer_add_text(w->out,
                           pc_frame_file(w->labels->dictionary, place->caller).len ? ", " : "");
        pc_label_place(w->out, w->labels, place->caller);
        pc_buffer_add_byte(w->out, ')');
    } else {
        add_function(w, place);
    }
    pc_buffer_add_byte(w->out, '.');
}

/* "Rank 2 has been in checkpoint (solver.py:26) for 34 s, receiving from rank 0." */
static void add_still(const writer *w, const pc_stack_group *group) {
    const pc_rankset *ranks = &group->ranks;
    begin_with_ranks(w, ranks, "has been in ", "have been in ");
    add_function(w, &group->place);
    pc_buffer_printf(w->out, " for %s, ", pc_figure_duration(group->seconds).text);
    if (!pc_where_add_peer(w->out, group)) {
        pc_buffer_add_text(w->out, pc_activity_name(group->activity));
        if (has_distinct_caller(w, &group->place)) {
            pc_buffer_add_text(w->out, " in ");
            add_call(w, &group->place);
        }
    }
    pc_buffer_add_byte(w->out, '.');
}

static void add_suspect(const writer *w, const pc_stack_group *group) {
    const pc_rankset *ranks = &group->ranks;
    if (group->is_silent) {
        begin_with_ranks(w, ranks, "has", "have");
        pc_buffer_printf(w->out,
                         " stopped dumping for %s, and may be dead or frozen; last seen in ",
                         pc_figure_duration(group->lag).text);
    } else if (group->activity == PC_IS_STOPPED) {
        begin_with_ranks(w, ranks, "is stopped by a signal, in ", "are stopped by a signal, in ");
    } else if (!group->is_long) {
        begin_with_ranks(w, ranks, "is", "are");
        pc_buffer_add_text(w->out, " running while the others wait, in ");
    } else {
        add_still(w, group);
        return;
    }
    add_function(w, &group->place);
    pc_buffer_add_byte(w->out, '.');
}

/* Sets `ranks` to those of a group that are suspects, or else that wait long and are none. */
static bool select_ranks(const pc_where *where, const pc_stack_group *group, bool wants_suspects,
                         pc_rankset *ranks) {
    ranks->len = 0;
    if (group->role != PC_LEADING_THREAD)
        return true;
    if (!wants_suspects)
        return !group->is_long || pc_rankset_difference(ranks, &group->ranks, &where->suspects);
    pc_rankset others = {0};
    bool ok = pc_rankset_difference(&others, &group->ranks, &where->suspects) &&
              pc_rankset_difference(ranks, &group->ranks, &others);
    pc_rankset_free(&others);
    return ok;
}

/* Adds the ranks of a group to a sentence. One call of mpi4py is several of MPI, so ranks that wait
 * in different calls from one line are said to wait in that line. */
static bool join_sentence(pc_stack_group *sentence, const pc_stack_group *group,
                          const pc_rankset *ranks) {
    if (!sentence->ranks.len) {
        *sentence = *group;
        sentence->ranks = (pc_rankset){0};
    }
    if (sentence->place.call != group->place.call) {
        sentence->place.call = group->place.site;
        sentence->place.kind = PC_CALL_OTHER;
    }
    sentence->seconds = PC_MIN(sentence->seconds, group->seconds);
    return pc_rankset_unite(&sentence->ranks, ranks);
}

/* Fills `sentences` with a pc_stack_group for each group of suspects, or for each site at which
 * other ranks wait. */
static bool gather_sentences(const pc_where *where, bool of_suspects, pc_sparse_array *sentences) {
    pc_rankset ranks = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < where->groups.list.len; i++) {
        const pc_stack_group *group = &where->groups.list.items[i];
        ok = select_ranks(where, group, of_suspects, &ranks);
        if (!ok || !ranks.len)
            continue;
        pc_stack_group *sentence =
            PC_TOUCH(sentences, pc_stack_group, of_suspects ? i : group->place.site);
        ok = sentence && join_sentence(sentence, group, &ranks);
    }
    pc_rankset_free(&ranks);
    return ok;
}

static int most_ranks_first(const void *left, const void *right) {
    const pc_rankset *a = &((const pc_stack_group *)left)->ranks;
    const pc_rankset *b = &((const pc_stack_group *)right)->ranks;
    int order = PC_ORDER(pc_rankset_size(b), pc_rankset_size(a));
    return order ? order : PC_ORDER(a->items[0].first, b->items[0].first);
}

/* Gives the largest groups a sentence each, and the rest one together. */
static void add_groups(const writer *w, bool of_suspects) {
    pc_sparse_array gathered = {0};
    pc_rankset rest = {0};
    bool ok = gather_sentences(w->where, of_suspects, &gathered);
    pc_stack_group *sentences = PC_CELLS(&gathered, pc_stack_group);
    if (ok && gathered.len)
        qsort(sentences, gathered.len, sizeof *sentences, most_ranks_first);
    for (size_t i = 0; ok && i < gathered.len; i++) {
        if (i < GROUPS_NAMED)
            (of_suspects ? add_suspect : add_waiting)(w, &sentences[i]);
        else
            ok = pc_rankset_unite(&rest, &sentences[i].ranks);
    }
    if (rest.len && of_suspects)
        begin_with_ranks(w, &rest, "is a suspect too.", "are suspects too.");
    else if (rest.len)
        begin_with_ranks(w, &rest, "waits elsewhere.", "wait elsewhere.");
    if (!ok)
        w->out->failure = ENOMEM;
    for (size_t i = 0; i < gathered.len; i++)
        pc_rankset_free(&sentences[i].ranks);
    pc_sparse_array_free(&gathered);
    pc_rankset_free(&rest);
}

static const char *conclusion_of(const pc_where *where) {
    if (where->state == PC_JOB_SLEEPING)
        return "Every rank is asleep, and none waits for another.";
    if (where->state == PC_JOB_HELD_UP)
        return "This may be a long computation, or an endless loop.";
    if (where->is_cycle)
        return "They wait for each other, so the job is stuck.";
    return where->suspects.len ? "The job is stuck."
                               : "The job is stuck with all ranks in one call: check its arguments "
                                 "and the network.";
}

void pc_where_add_verdict(pc_buffer *out, const pc_where *where, const pc_labels *labels) {
    const writer w = {out, out->len, where, labels};
    const pc_stack_groups *groups = &where->groups;
    if (where->state == PC_JOB_UNKNOWN) {
        begin_sentence(&w, "The inputs have no current stacks. Those are in the dumps that "
                           "`profconcat run` and `python -m profconcat` write before a job ends. "
                           "For any running job, give --attach NAME.");
        return;
    }
    if (where->state == PC_JOB_FINISHED) {
        begin_sentence(&w, "The job has finished: every rank has written its final dump.");
        return;
    }
    if (where->state == PC_JOB_PROGRESSING)
        begin_sentence(&w, "The job is making progress.");
    add_groups(&w, false);
    add_groups(&w, true);
    if (groups->finished.len)
        begin_with_ranks(&w, &groups->finished, "has finished.", "have finished.");
    if (groups->unknown.len)
        begin_with_ranks(&w, &groups->unknown, "has left no stack.", "have left no stack.");
    if (where->state > PC_JOB_PROGRESSING)
        begin_sentence(&w, conclusion_of(where));
}
