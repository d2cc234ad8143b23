#include "analysis/functions/line_table.h"

#include "base/lower_bound.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/transform/merge_lines.h"

/* A metric that has line notes, the default one if it does; NULL if there are none. */
static const char *metric_with_lines(const pc_profile *profile) {
    const pc_dictionary *dictionary = &profile->dictionary;
    uint32_t preferred = dictionary->metrics.items[pc_profile_default_metric(profile)].name;
    const char *found = NULL;
    for (uint32_t note = 0; note < dictionary->notes.len; note++) {
        uint32_t name = dictionary->notes.items[note].text;
        const char *text = (const char *)pc_dictionary_text(dictionary, name).data;
        if ((!found || name == preferred) && pc_profile_note_is(profile, note, PC_NOTE_LINE) &&
            pc_profile_find_metric(profile, text) != PC_NONE)
            found = text;
    }
    return found;
}

static bool list_notes(pc_line_table *lines) {
    const pc_profile *profile = lines->functions.profile;
    const pc_dictionary *dictionary = &profile->dictionary;
    for (uint32_t id = 0; id < dictionary->notes.len; id++) {
        pc_note note = dictionary->notes.items[id];
        bool is_jitcode = pc_profile_note_is(profile, id, PC_NOTE_JITCODE);
        bool is_line = note.text == dictionary->metrics.items[lines->functions.metric].name &&
                       pc_profile_note_is(profile, id, PC_NOTE_LINE);
        if (note.node != PC_ROOT && (is_jitcode || is_line) &&
            !PC_PUSH(lines->list, (pc_line){dictionary->nodes.items[note.node].frame, is_jitcode,
                                            note.number, pc_profile_note_value(profile, id)}))
            return false;
    }
    return true;
}

static int heaviest_first(const void *left, const void *right) {
    const pc_function *a = left;
    const pc_function *b = right;
    int order = PC_ORDER(b->stat->cumulative, a->stat->cumulative);
    return order ? order : PC_ORDER(a->frame, b->frame);
}

/* Adding up the lines of a function would count a stack again at each level of recursion. */
static bool join_frames(pc_line_table *lines, pc_error *err) {
    const pc_profile *profile = lines->functions.profile;
    lines->joined = pc_joined_frames(&profile->dictionary);
    if (!lines->joined)
        return pc_fail_nomem(err);
    return pc_call_graph_init_joined(&lines->joined_graph, profile, lines->functions.metric,
                                     lines->joined, err);
}

/* The heaviest of the frames of one file and name stands for the function. */
static bool list_frames(pc_line_table *lines) {
    const pc_dictionary *dictionary = &lines->functions.profile->dictionary;
    pc_function_list *rows = &lines->functions.rows;
    PC_KEYS(pc_frame) names = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < rows->len; i++) {
        pc_function row = rows->items[i];
        pc_frame key = dictionary->frames.items[row.frame];
        int64_t line = key.line;
        key.line = 0;
        if (!line)
            continue;
        size_t known = names.len;
        uint32_t id = PC_INTERN(names, &key);
        if (id == known)
            rows->items[id] = (pc_function){row.frame, PC_FIND(lines->joined_graph.functions,
                                                               pc_stat, lines->joined[row.frame])};
        ok = id != PC_NONE && rows->items[id].stat &&
             PC_PUSH(lines->list,
                     (pc_line){rows->items[id].frame, false, line, row.stat->cumulative});
    }
    rows->len = ok ? names.len : 0;
    PC_SORT(*rows, heaviest_first);
    PC_KEYS_FREE(names);
    return ok;
}

static int compare_lines(const void *left, const void *right) {
    const pc_line *a = left;
    const pc_line *b = right;
    if (a->frame != b->frame)
        return PC_ORDER(a->frame, b->frame);
    return a->is_jitcode != b->is_jitcode ? PC_ORDER(a->is_jitcode, b->is_jitcode)
                                          : PC_ORDER(a->number, b->number);
}

static void tidy(pc_line_table *lines) {
    PC_SORT(lines->list, compare_lines);
    size_t len = 0;
    for (size_t i = 0; i < lines->list.len; i++) {
        if (len && compare_lines(&lines->list.items[len - 1], &lines->list.items[i]) == 0)
            lines->list.items[len - 1].value += lines->list.items[i].value;
        else
            lines->list.items[len++] = lines->list.items[i];
    }
    lines->list.len = len;

    pc_function_list *rows = &lines->functions.rows;
    len = 0;
    for (size_t i = 0; i < rows->len; i++) {
        size_t count;
        pc_line_table_of(lines, rows->items[i].frame, &count);
        if (count)
            rows->items[len++] = rows->items[i];
    }
    rows->len = len;
}

/* Notes count a line that recurses again at each level, and do not say which stacks they share. The
 * function's own value is the most that the line can have, and is close if the recursion is deep.
 */
static bool limit_recursive_lines(pc_line_table *lines) {
    const pc_function_list *rows = &lines->functions.rows;
    pc_sparse_array chosen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < rows->len; i++)
        ok = PC_TOUCH(&chosen, uint32_t, rows->items[i].frame);
    ok = ok && pc_recursion_find(&lines->recursion, &lines->functions.profile->dictionary, &chosen);
    pc_sparse_array_free(&chosen);
    for (size_t i = 0; ok && i < rows->len; i++) {
        pc_function row = rows->items[i];
        if (!PC_FIND(&lines->recursion.recursive, bool, row.frame))
            continue;
        size_t count;
        size_t first = (size_t)(pc_line_table_of(lines, row.frame, &count) - lines->list.items);
        for (pc_line *line = &lines->list.items[first]; count && !line->is_jitcode; line++, count--)
            line->value = PC_MIN(line->value, row.stat->cumulative);
    }
    return ok;
}

/* `noted` is the metric that has line notes, if any. */
static bool list_lines(pc_line_table *lines, const char *noted, pc_error *err) {
    bool by_frames = !noted && pc_frames_are_lines(lines->functions.profile);
    if (by_frames && !join_frames(lines, err))
        return false;
    if (!(by_frames ? list_frames(lines) : list_notes(lines)))
        return pc_fail_nomem(err);
    if (!by_frames && !lines->list.len)
        return noted
                   ? pc_fail(err, PC_ERR_USAGE,
                             "the inputs have no lines in that metric; they have them in %s", noted)
                   : pc_fail(err, PC_ERR_UNSUPPORTED,
                             "the inputs have no values by line; those come from --engine sample, "
                             "run with -g, vmprof --lines, "
                             "pyinstrument, py-spy, pprof, callgrind and memray");
    tidy(lines);
    return by_frames || limit_recursive_lines(lines) || pc_fail_nomem(err);
}

bool pc_line_table_find(pc_line_table *lines, const pc_profile *profile, const char *metric,
                        const char *pattern, pc_error *err) {
    *lines = (pc_line_table){0};
    const char *noted = metric_with_lines(profile);
    pc_selection selection = {.keys = {PC_BY_CUMULATIVE},
                              .key_count = 1,
                              .restrictions = {{PC_MATCHING, 0, pattern}},
                              .restriction_count = 1,
                              .skips_edges = true};
    if (!pc_function_table_select(&lines->functions, profile, metric ? metric : noted, &selection,
                                  false, err))
        return false;
    return list_lines(lines, noted, err);
}

bool pc_line_table_of_all(pc_line_table *lines, const pc_function_table *all, pc_error *err) {
    *lines = (pc_line_table){{all->profile, all->metric, all->graph}};
    lines->functions.graph.storage = NULL;
    for (size_t i = 0; i < all->rows.len; i++)
        if (!PC_PUSH(lines->functions.rows, all->rows.items[i]))
            return pc_fail_nomem(err);
    return list_lines(lines, metric_with_lines(all->profile), err);
}

void pc_line_table_free(pc_line_table *lines) {
    pc_function_table_free(&lines->functions);
    free(lines->list.items);
    pc_call_graph_free(&lines->joined_graph);
    free(lines->joined);
    pc_recursion_free(&lines->recursion);
    *lines = (pc_line_table){0};
}

const pc_line *pc_line_table_of(const pc_line_table *lines, uint32_t frame, size_t *count) {
    size_t first = PC_LOWER_BOUND(lines->list.len, i, lines->list.items[i].frame < frame);
    *count = 0;
    while (first + *count < lines->list.len && lines->list.items[first + *count].frame == frame)
        ++*count;
    return *count ? &lines->list.items[first] : NULL;
}
