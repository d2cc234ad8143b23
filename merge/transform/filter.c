#include "merge/transform/filter.h"

#include "base/regex.h"
#include "merge/annotations.h"
#include "merge/frame_name.h"
#include "merge/provenance.h"
#include "merge/transform/call_dag.h"
#include "merge/transform/filter_graph.h"

enum { FOCUS, IGNORE, HIDE, RULES }; /* 1 << rule is its flag in `matches` */

typedef struct {
    uint32_t node;    /* without the hidden frames */
    uint32_t matches; /* of any frame in it */
} stack;

struct pc_filter {
    pc_regex *rules[RULES];
    PC_VECTOR(uint8_t) matches; /* by frame */
    PC_VECTOR(stack) stacks;    /* by node */
    pc_buffer scratch;
};

/* For the notes that cover a whole subtree: one metric's inclusive pc_value by node. */
typedef struct {
    pc_sparse_array all, passing;
    bool is_known;
} subtrees;

pc_filter *pc_filter_create(const pc_filter_rules *rules, pc_error *err) {
    const char *patterns[RULES] = {rules->focus, rules->ignore, rules->hide};
    pc_filter *filter = calloc(1, sizeof *filter);
    if (!filter) {
        pc_error_set_nomem(err);
        return NULL;
    }
    for (int rule = 0; rule < RULES; rule++) {
        if (!patterns[rule] || !*patterns[rule]) /* to pprof, an empty one is none */
            continue;
        filter->rules[rule] = pc_regex_create(patterns[rule], err);
        if (!filter->rules[rule]) {
            pc_filter_destroy(filter);
            return NULL;
        }
    }
    return filter;
}

void pc_filter_destroy(pc_filter *filter) {
    if (!filter)
        return;
    for (int rule = 0; rule < RULES; rule++)
        pc_regex_destroy(filter->rules[rule]);
    free(filter->matches.items);
    free(filter->stacks.items);
    pc_buffer_free(&filter->scratch);
    free(filter);
}

static uint8_t match_frame(pc_filter *filter, const pc_dictionary *dictionary, uint32_t frame) {
    uint8_t matches = 0;
    for (int rule = 0; rule < RULES; rule++)
        if (filter->rules[rule] &&
            pc_frame_matches(filter->rules[rule], dictionary, frame, &filter->scratch))
            matches |= 1 << rule;
    return matches;
}

static stack stack_of(const pc_filter *filter, pc_dictionary *dictionary, uint32_t node) {
    if (node == PC_ROOT)
        return (stack){PC_ROOT, filter->rules[FOCUS] ? 0 : PC_FOCUSED};
    pc_node key = dictionary->nodes.items[node];
    stack here = filter->stacks.items[key.parent];
    here.matches |= filter->matches.items[key.frame];
    if (!(filter->matches.items[key.frame] & PC_HIDDEN))
        here.node =
            here.node == key.parent ? node : pc_dictionary_node(dictionary, here.node, key.frame);
    return here;
}

/* Judges the frames and nodes that are new since the last call. */
static bool match_new_ids(pc_filter *filter, pc_dictionary *dictionary, pc_error *err) {
    while (filter->matches.len < dictionary->frames.len)
        if (!PC_PUSH(filter->matches,
                     match_frame(filter, dictionary, (uint32_t)filter->matches.len)))
            return pc_fail_nomem(err);
    if (!pc_buffer_finish(&filter->scratch, err))
        return false;
    for (int rule = 0; rule < RULES; rule++)
        if (!pc_regex_check(filter->rules[rule], err))
            return false;
    while (filter->stacks.len < dictionary->nodes.len) {
        stack next = stack_of(filter, dictionary, (uint32_t)filter->stacks.len);
        if (next.node == PC_NONE || !PC_PUSH(filter->stacks, next))
            return pc_fail_nomem(err);
    }
    return true;
}

/* The node that a sample of `node` goes to, or PC_NONE. */
static uint32_t destination(const pc_filter *filter, uint32_t node) {
    stack here = filter->stacks.items[node];
    bool selected = (here.matches & (PC_FOCUSED | PC_IGNORED)) == PC_FOCUSED;
    return selected && (here.node != PC_ROOT || node == PC_ROOT) ? here.node : PC_NONE;
}

static uint32_t move_node(const void *filter, uint32_t node) {
    return destination(filter, node);
}

static bool filter_trees(const pc_filter *filter, const pc_values *values, pc_values *passed) {
    for (uint32_t metric = 0; metric < values->trees.len; metric++) {
        const pc_sparse_array *tree = &values->trees.items[metric];
        /* The metric stays, even if nothing of it does. */
        if (tree->len && !pc_values_add_self(passed, metric, PC_ROOT, 0))
            return false;
        for (size_t slot = 0; slot < tree->len; slot++) {
            uint32_t node = destination(filter, tree->ids[slot]);
            if (node != PC_NONE &&
                !pc_values_add_self(passed, metric, node, PC_CELLS(tree, pc_value)[slot]))
                return false;
        }
    }
    return true;
}

static bool sum_subtrees(const pc_filter *filter, const pc_dictionary *dictionary,
                         const pc_sparse_array *tree, subtrees *sums) {
    pc_sparse_array passing = {0};
    sums->is_known = true;
    bool ok = pc_values_inclusive(dictionary, tree, &sums->all);
    for (size_t slot = 0; ok && slot < tree->len; slot++)
        if (destination(filter, tree->ids[slot]) != PC_NONE)
            ok = pc_column_add(&passing, tree->ids[slot], PC_CELLS(tree, pc_value)[slot]);
    ok = ok && pc_values_inclusive(dictionary, &passing, &sums->passing);
    pc_sparse_array_free(&passing);
    return ok;
}

/* The metric of a note that covers its node's subtree; PC_NONE for one of the node's own samples.
 */
static uint32_t subtree_metric(const pc_dictionary *dictionary, const pc_values *values,
                               pc_note note) {
    pc_bytes name = pc_dictionary_text(dictionary, note.name);
    static const char *const in_time[] = {PC_NOTE_CLASS, PC_NOTE_HIDDEN, PC_NOTE_THREAD,
                                          PC_NOTE_START_FRAME, PC_NOTE_ESTIMATED};
    for (size_t i = 0; i < PC_COUNT(in_time); i++)
        if (pc_bytes_is(name, in_time[i]))
            return PC_TIME;
    bool is_line = pc_bytes_is(name, PC_NOTE_LINE) || pc_bytes_is(name, PC_NOTE_CALL_LINE);
    if (!is_line && !pc_bytes_is(name, PC_NOTE_JITCODE))
        return PC_NONE;
    pc_bytes wanted = is_line ? pc_dictionary_text(dictionary, note.text) : pc_bytes_of("samples");
    uint32_t found = PC_NONE;
    for (uint32_t metric = 0; metric < values->trees.len; metric++)
        if (values->trees.items[metric].len &&
            pc_bytes_equal(pc_metric_name(dictionary, metric), wanted) &&
            (found == PC_NONE || pc_bytes_compare(pc_metric_unit(dictionary, metric),
                                                  pc_metric_unit(dictionary, found)) < 0))
            found = metric;
    return found == PC_NONE ? PC_TIME : found;
}

static bool is_hidden(const pc_filter *filter, const pc_dictionary *dictionary, uint32_t node) {
    return node != PC_ROOT &&
           filter->matches.items[dictionary->nodes.items[node].frame] & PC_HIDDEN;
}

/* Such a note does not say which stacks it counts, so it shrinks as its subtree does. */
static uint32_t shrink_note(const pc_filter *filter, const pc_dictionary *dictionary,
                            const subtrees *sums, pc_note note, pc_value *value) {
    const pc_value *all = PC_FIND(&sums->all, pc_value, note.node);
    const pc_value *passing = PC_FIND(&sums->passing, pc_value, note.node);
    if (is_hidden(filter, dictionary, note.node))
        return PC_NONE;
    if (pc_bytes_is(pc_dictionary_text(dictionary, note.name), PC_NOTE_CALL_LINE) &&
        is_hidden(filter, dictionary, dictionary->nodes.items[note.node].parent))
        return PC_NONE; /* it is a line of the hidden caller */
    if (!all || !passing)
        return all ? PC_NONE : destination(filter, note.node);
    if (note.rule == PC_SUM && *passing != *all && *all > 0) {
        pc_value part = pc_call_dag_part(*value, (double)*passing / (double)*all);
        *value = *value % PC_ONE ? part : pc_value_divide(part, PC_ONE) * PC_ONE;
    }
    return *value || note.rule != PC_SUM ? filter->stacks.items[note.node].node : PC_NONE;
}

static bool filter_notes(const pc_filter *filter, pc_dictionary *dictionary,
                         const pc_values *values, pc_values *passed) {
    size_t metrics = PC_MAX(values->trees.len, PC_TIME + 1);
    subtrees *sums = PC_NEW_ARRAY(subtrees, metrics);
    bool ok = sums;
    for (size_t slot = 0; ok && slot < values->notes.len; slot++) {
        pc_note note = dictionary->notes.items[values->notes.ids[slot]];
        pc_value value = PC_CELLS(&values->notes, pc_value)[slot];
        uint32_t metric = note.node == PC_ROOT ? PC_NONE : subtree_metric(dictionary, values, note);
        if (metric != PC_NONE) {
            ok = sums[metric].is_known ||
                 sum_subtrees(filter, dictionary, pc_values_tree(values, metric), &sums[metric]);
            note.node = shrink_note(filter, dictionary, &sums[metric], note, &value);
        } else if (note.node != PC_ROOT) {
            note.node = destination(filter, note.node);
        }
        if (ok && note.node != PC_NONE)
            ok =
                pc_values_add_note(passed, dictionary, pc_dictionary_note(dictionary, note), value);
    }
    for (size_t metric = 0; sums && metric < metrics; metric++) {
        pc_sparse_array_free(&sums[metric].all);
        pc_sparse_array_free(&sums[metric].passing);
    }
    free(sums);
    return ok;
}

static bool filter_stats(const pc_filter *filter, pc_dictionary *dictionary,
                         const pc_values *values, pc_values *passed) {
    const uint8_t *matches = filter->matches.items;
    bool has_focus = filter->rules[FOCUS];
    if (!filter->rules[HIDE])
        return pc_stats_select(dictionary, matches, has_focus, values, passed);
    if (!has_focus && !filter->rules[IGNORE])
        return pc_stats_hide(dictionary, matches, values, passed);
    pc_values selected = {0};
    bool ok = pc_stats_select(dictionary, matches, has_focus, values, &selected) &&
              pc_stats_hide(dictionary, matches, &selected, passed);
    pc_values_free(&selected);
    return ok;
}

bool pc_filter_apply(pc_filter *filter, pc_dictionary *dictionary, const pc_values *values,
                     pc_values *passed, pc_error *err) {
    if (!match_new_ids(filter, dictionary, err))
        return false;
    passed->traits |= values->traits;
    if (!filter_trees(filter, values, passed) || !filter_notes(filter, dictionary, values, passed))
        return pc_fail_nomem(err);
    if (!pc_breakdown_add(&passed->breakdown, &values->breakdown, move_node, filter))
        return pc_fail_nomem(err);
    if (pc_values_lack_paths(values) && !filter_stats(filter, dictionary, values, passed))
        return pc_fail_nomem(err);
    if (filter->rules[FOCUS] || filter->rules[IGNORE])
        pc_values_note_filtered(passed, dictionary);
    return true;
}

bool pc_filter_series(pc_filter *filter, pc_dictionary *dictionary, pc_series_list *list,
                      pc_error *err) {
    if (!match_new_ids(filter, dictionary, err))
        return false;
    for (size_t i = 0; i < list->len; i++) {
        pc_series *series = &list->items[i];
        bool is_timeline =
            pc_bytes_is(pc_dictionary_text(dictionary, series->name), PC_SERIES_TIMELINE);
        size_t len = 0;
        for (size_t at = 0; at < series->points.len; at++) {
            pc_point point = series->points.items[at];
            point.node = destination(filter, point.node);
            if (point.node == PC_NONE && is_timeline)
                continue;
            point.node = point.node == PC_NONE ? PC_ROOT : point.node;
            series->points.items[len++] = point;
        }
        series->points.len = len;
    }
    return true;
}
