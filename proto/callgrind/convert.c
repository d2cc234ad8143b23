#include "proto/callgrind/convert.h"

#include "merge/annotations.h"
#include "proto/callgrind/paths.h"

enum { LINE_BATCH = 256 };

static bool add_counts(const pc_callgrind_graph *graph, const pc_callgrind_paths *paths,
                       pc_builder *dump, pc_error *err) {
    for (size_t call = 0; call < graph->calls.len; call++)
        if (!pc_builder_add(dump, PC_CALLS, paths->of_call[call].node,
                            (pc_value)graph->counts.items[call] * PC_ONE, err))
            return false;
    return true;
}

/* Reports count the calls on the paths that have their metric, even at no cost. */
static bool mark_calls(const pc_callgrind_graph *graph, const pc_callgrind_paths *paths,
                       pc_builder *dump) {
    for (size_t event = 0; event < graph->metrics.len; event++)
        for (size_t call = 0; call < graph->calls.len; call++)
            if (!pc_values_add_self(&dump->values, graph->metrics.items[event],
                                    paths->of_call[call].node, 0))
                return false;
    return true;
}

/* Of the lines from `first` on, as many as make a batch, in which look-ups are faster. */
static bool add_line_batch(const pc_callgrind_graph *graph, const pc_callgrind_paths *paths,
                           pc_builder *dump, pc_note note, size_t event, size_t first) {
    pc_note notes[LINE_BATCH];
    uint64_t costs[LINE_BATCH];
    uint32_t ids[LINE_BATCH];
    size_t count = 0;
    for (size_t id = first; id < PC_MIN(first + LINE_BATCH, graph->lines.len); id++) {
        note.node = paths->of_function[graph->lines.items[id].function].node;
        note.number = graph->lines.items[id].line;
        notes[count] = note;
        costs[count] = graph->line_costs.items[id * graph->metrics.len + event];
        count += costs[count] > 0;
    }
    if (!PC_INTERN_ALL(dump->dictionary->notes, notes, count, ids))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!pc_column_add(&dump->values.notes, ids[i], (pc_value)costs[i] * PC_ONE))
            return false;
    return true;
}

static bool add_lines(const pc_callgrind_graph *graph, const pc_callgrind_paths *paths,
                      pc_builder *dump) {
    pc_dictionary *dictionary = dump->dictionary;
    pc_note note = {.name = pc_dictionary_string(dictionary, pc_bytes_of(PC_NOTE_LINE)),
                    .rule = PC_SUM};
    if (note.name == PC_NONE)
        return false;
    for (size_t event = 0; event < graph->metrics.len; event++) {
        note.text = dictionary->metrics.items[graph->metrics.items[event]].name;
        for (size_t first = 0; first < graph->lines.len; first += LINE_BATCH)
            if (!add_line_batch(graph, paths, dump, note, event, first))
                return false;
    }
    return true;
}

bool pc_callgrind_graph_add(pc_callgrind_graph *graph, pc_builder *dump, pc_error *err) {
    pc_callgrind_paths paths = {0};
    bool ok =
        pc_callgrind_paths_add(&paths, graph, dump, err) && add_counts(graph, &paths, dump, err);
    if (ok && !(mark_calls(graph, &paths, dump) && add_lines(graph, &paths, dump)))
        ok = pc_fail_nomem(err);
    pc_callgrind_paths_free(&paths);
    dump->values.traits |= graph->calls.len ? PC_ESTIMATED : 0U;
    return ok;
}
