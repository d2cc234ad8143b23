#include "merge/lookup.h"

#include "base/lower_bound.h"
#include "base/text.h"
#include "merge/annotations.h"

pc_metric_label pc_metric_label_of(pc_bytes text) {
    const uint8_t *colon = text.len ? memrchr(text.data, ':', text.len) : NULL;
    size_t len = colon ? (size_t)(colon - text.data) : text.len;
    return (pc_metric_label){pc_bytes_slice(text, 0, len),
                             pc_bytes_slice(text, len + (colon != NULL), text.len)};
}

static bool is_called(const pc_dictionary *dictionary, uint32_t metric, pc_bytes wanted) {
    pc_metric_label label = pc_metric_label_of(wanted);
    return pc_bytes_equal(pc_metric_name(dictionary, metric), wanted) ||
           (pc_bytes_equal(pc_metric_name(dictionary, metric), label.name) &&
            pc_bytes_equal(pc_metric_unit(dictionary, metric), label.unit));
}

uint32_t pc_profile_find_metric(const pc_profile *profile, const char *name) {
    for (uint32_t metric = 0; metric < profile->dictionary.metrics.len; metric++)
        if (pc_values_have_metric(&profile->values, metric) &&
            is_called(&profile->dictionary, metric, pc_bytes_of(name)))
            return metric;
    return PC_NONE;
}

typedef struct {
    uint32_t metric;
    size_t unknown; /* how many ranks lack it */
} metric_choice;

/* Takes `metric` if the profile has it, and more ranks have it than the choice so far. */
static void consider_metric(const pc_profile *profile, uint32_t metric, metric_choice *best) {
    if (!best->unknown || metric == PC_NONE || !pc_values_have_metric(&profile->values, metric))
        return;
    size_t unknown = pc_profile_population(profile, metric).unknown;
    if (unknown < best->unknown)
        *best = (metric_choice){metric, unknown};
}

uint32_t pc_profile_default_metric(const pc_profile *profile) {
    const pc_dictionary *dictionary = &profile->dictionary;
    metric_choice best = {PC_TIME, SIZE_MAX};
    consider_metric(profile, PC_TIME, &best);
    for (uint32_t note = 0; best.unknown && note < dictionary->notes.len &&
                            dictionary->notes.items[note].node == PC_ROOT;
         note++) {
        if (!pc_profile_note_is(profile, note, PC_NOTE_DEFAULT_METRIC))
            continue;
        pc_bytes name = pc_note_text(dictionary, note);
        consider_metric(profile, pc_profile_find_metric(profile, (const char *)name.data), &best);
    }
    for (uint32_t metric = 0; metric < dictionary->metrics.len; metric++)
        consider_metric(profile, metric, &best);
    return best.metric;
}

bool pc_profile_choose_metric(const pc_profile *profile, const char *name, uint32_t *metric,
                              pc_error *err) {
    *metric = name ? pc_profile_find_metric(profile, name) : pc_profile_default_metric(profile);
    if (*metric != PC_NONE)
        return true;
    pc_buffer choices = {0};
    for (uint32_t id = 0; id < profile->dictionary.metrics.len; id++) {
        if (!pc_values_have_metric(&profile->values, id))
            continue;
        pc_buffer_add_text(&choices, choices.len ? ", " : "");
        pc_text_add_printable(&choices, pc_metric_name(&profile->dictionary, id));
        pc_buffer_add_text(&choices, " (");
        pc_text_add_printable(&choices, pc_metric_unit(&profile->dictionary, id));
        pc_buffer_add_text(&choices, ")");
    }
    pc_error_set(err, PC_ERR_USAGE, "the inputs have no metric '%s'; they have %s", name,
                 choices.len ? pc_buffer_text(&choices) : "none");
    pc_buffer_free(&choices);
    return false;
}

/* The first note of `node` or of a later one. */
static uint32_t notes_from(const pc_dictionary *dictionary, uint32_t node) {
    return (uint32_t)PC_LOWER_BOUND(dictionary->notes.len, i,
                                    dictionary->notes.items[i].node < node);
}

void pc_profile_notes_of(const pc_profile *profile, uint32_t node, uint32_t *first, uint32_t *end) {
    *first = notes_from(&profile->dictionary, node);
    *end = notes_from(&profile->dictionary, node + 1);
}

bool pc_profile_note_is(const pc_profile *profile, uint32_t note, const char *name) {
    return pc_bytes_is(
        pc_dictionary_text(&profile->dictionary, profile->dictionary.notes.items[note].name), name);
}

pc_value pc_profile_note_value(const pc_profile *profile, uint32_t note) {
    const pc_value *value = PC_FIND(&profile->values.notes, pc_value, note);
    return value ? *value : 0;
}

uint32_t pc_profile_find_note(const pc_profile *profile, uint32_t node, const char *name) {
    uint32_t note;
    uint32_t end;
    for (pc_profile_notes_of(profile, node, &note, &end); note < end; note++)
        if (pc_profile_note_is(profile, note, name))
            return note;
    return PC_NONE;
}

uint32_t pc_profile_least_note(const pc_profile *profile, const char *name) {
    uint32_t least = PC_NONE;
    for (uint32_t note = 0; note < profile->dictionary.notes.len; note++)
        if (pc_profile_note_is(profile, note, name) &&
            (least == PC_NONE ||
             pc_profile_note_value(profile, note) < pc_profile_note_value(profile, least)))
            least = note;
    return least;
}

bool pc_profile_had_format(const pc_profile *profile, const char *name) {
    uint32_t note;
    uint32_t end;
    for (pc_profile_notes_of(profile, PC_ROOT, &note, &end); note < end; note++)
        if (pc_profile_note_is(profile, note, PC_NOTE_FORMAT) &&
            pc_bytes_is(pc_note_text(&profile->dictionary, note), name))
            return true;
    return false;
}

uint32_t pc_profile_start_node(const pc_profile *profile) {
    uint32_t note = pc_profile_least_note(profile, PC_NOTE_START_FRAME);
    return note == PC_NONE ? PC_ROOT : profile->dictionary.notes.items[note].node;
}

bool pc_profile_has_estimated_paths(const pc_profile *profile) {
    return profile->values.traits & PC_ESTIMATED ||
           pc_profile_least_note(profile, PC_NOTE_ESTIMATED) != PC_NONE;
}

/* Beside stats, a metric such as a counter's has exact paths of its own. */
bool pc_metric_has_estimated_paths(const pc_profile *profile, uint32_t metric) {
    if (!pc_profile_has_estimated_paths(profile))
        return false;
    const pc_sparse_array *tree = pc_values_tree(&profile->values, metric);
    bool is_estimated =
        metric < PC_FIXED_METRICS || pc_profile_least_note(profile, PC_NOTE_ESTIMATED) == PC_NONE;
    for (size_t slot = 0; !is_estimated && slot < tree->len; slot++)
        is_estimated = pc_profile_find_note(profile, tree->ids[slot], PC_NOTE_ESTIMATED) != PC_NONE;
    return is_estimated;
}

static void mark_stacks(const pc_profile *profile, bool *nodes, bool *frames) {
    for (size_t metric = 0; metric < profile->values.trees.len; metric++) {
        const pc_sparse_array *tree = &profile->values.trees.items[metric];
        for (size_t slot = 0; slot < tree->len; slot++)
            nodes[tree->ids[slot]] = true;
    }
    for (size_t node = profile->dictionary.nodes.len - 1; node != PC_ROOT; node--) {
        pc_node key = profile->dictionary.nodes.items[node];
        nodes[key.parent] |= nodes[node];
        frames[key.frame] |= nodes[node];
    }
}

size_t pc_profile_function_count(const pc_profile *profile) {
    const pc_dictionary *dictionary = &profile->dictionary;
    bool *frames = PC_NEW_ARRAY(bool, dictionary->frames.len + dictionary->nodes.len);
    if (!frames)
        return dictionary->frames.len;
    mark_stacks(profile, frames + dictionary->frames.len, frames);
    for (size_t slot = 0; slot < profile->values.functions.len; slot++)
        frames[profile->values.functions.ids[slot]] = true;
    for (size_t edge = 0; edge < dictionary->edges.len; edge++)
        frames[dictionary->edges.items[edge].caller] =
            frames[dictionary->edges.items[edge].callee] = true;
    size_t count = 0;
    for (size_t frame = 0; frame < dictionary->frames.len; frame++)
        count += frames[frame];
    free(frames);
    return count;
}

bool pc_metric_is_clock(const pc_dictionary *dictionary, uint32_t metric) {
    pc_bytes name = pc_metric_name(dictionary, metric);
    return pc_bytes_is(pc_metric_unit(dictionary, metric), "seconds") ||
           pc_bytes_is(name, "samples") || pc_bytes_find(name, "cycles") ||
           pc_bytes_starts(name, "instructions") || pc_bytes_is(name, "Ir");
}
