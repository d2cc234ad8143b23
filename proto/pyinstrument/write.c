/* Writes one session.
 *
 * A node knows how much of its inclusive time had each line, class and hidden mark, but not which
 * samples did. So those amounts are handed out to the records that pass through it, and a record is
 * split where one runs out. Reading the session back gives the same notes. */
#include "base/log.h"
#include "base/text.h"
#include "merge/lookup.h"
#include "proto/common/merged_marker.h"
#include "proto/common/sample_list.h"
#include "proto/io/json/writer.h"
#include "proto/pyinstrument/pyinstrument.h"

/* pyinstrument recurses over a stack, and Python allows 1,000 calls unless told otherwise. */
enum { SAFE_DEPTH = 900 };

static const struct {
    const char *note;
    char letter;
} attributes[] = {
    {PC_NOTE_CLASS, PC_PYINSTRUMENT_CLASS},
    {PC_NOTE_LINE, PC_PYINSTRUMENT_LINE},
    {PC_NOTE_HIDDEN, PC_PYINSTRUMENT_HIDDEN},
};

/* The note of one attribute that a node is handing out. */
typedef struct {
    pc_value left; /* 0 once there are no more */
    uint32_t note;
} share;

typedef struct {
    share shares[PC_COUNT(attributes)];
    pc_value samples;  /* not yet written */
    size_t records;    /* that end here and are not yet written */
    uint32_t identity; /* in `identities`: its escaped text, but for the attributes */
} node_state;

typedef struct {
    const pc_profile *profile;
    const pc_dictionary *dictionary;
    uint32_t metric;
    pc_json_writer json;
    node_state *nodes;
    pc_strings identities;
    pc_sample_list samples;
    pc_value sample_count;
    pc_ids path;
    size_t max_depth;
    pc_buffer raw, spelled; /* scratch */
} writer;

/* Strings. They are written in ASCII, since pyinstrument reads in the locale's encoding. */

static void add_escaped(pc_buffer *out, pc_bytes text) {
    size_t start = 0;
    for (size_t at = 0; at < text.len; at++) {
        if (text.data[at] > PC_PYINSTRUMENT_ATTRIBUTE)
            continue;
        /* These two bytes would split the frame, so they are spelled out. */
        pc_json_escape(out, pc_bytes_slice(text, start, at), true);
        pc_json_escape(out, pc_bytes_of(text.data[at] ? "\\x01" : "\\x00"), true);
        start = at + 1;
    }
    pc_json_escape(out, pc_bytes_slice(text, start, text.len), true);
}

static void write_string(writer *w, const char *key, pc_bytes text) {
    pc_json_begin_string(&w->json, key);
    add_escaped(w->json.out, text);
    pc_json_end_string(&w->json);
}

/* Nodes */

/* pyinstrument knows these by their bare names, and allows nothing below them. */
static bool is_synthetic_leaf(const pc_dictionary *dictionary, uint32_t node) {
    uint32_t frame = dictionary->nodes.items[node].frame;
    pc_bytes name = pc_frame_name(dictionary, frame);
    return (pc_bytes_is(name, "[await]") || pc_bytes_is(name, "[out-of-context]")) &&
           !pc_frame_file(dictionary, frame).len && !dictionary->frames.items[frame].line &&
           (node + 1 == dictionary->nodes.len || dictionary->nodes.items[node + 1].parent != node);
}

static uint32_t make_identity(writer *w, uint32_t node) {
    uint32_t frame = w->dictionary->nodes.items[node].frame;
    pc_bytes file = pc_frame_file(w->dictionary, frame);
    if (!file.len && pc_profile_find_note(w->profile, node, PC_NOTE_THREAD) != PC_NONE)
        file = pc_bytes_of(PC_PYINSTRUMENT_THREAD_FILE);
    pc_buffer *text = &w->spelled;
    text->len = 0;
    add_escaped(text, pc_frame_name(w->dictionary, frame));
    if (!is_synthetic_leaf(w->dictionary, node)) {
        pc_buffer_add_text(text, "\\u0000");
        add_escaped(text, file);
        pc_buffer_printf(text, "\\u0000%lld", (long long)w->dictionary->frames.items[frame].line);
    }
    return text->failure ? PC_NONE : pc_strings_intern(&w->identities, pc_buffer_bytes(text));
}

/* Lines are noted for each metric; classes and hidden marks only for time. */
static bool is_in_metric(const writer *w, size_t attribute, uint32_t note) {
    return attributes[attribute].letter == PC_PYINSTRUMENT_LINE
               ? pc_bytes_equal(pc_note_text(w->dictionary, note),
                                pc_metric_name(w->dictionary, w->metric))
               : w->metric == PC_TIME;
}

/* The node's first share of the attribute from `note` on. */
static share find_share(const writer *w, uint32_t node, size_t attribute, uint32_t note) {
    for (; note < w->dictionary->notes.len && w->dictionary->notes.items[note].node == node; note++)
        if (pc_profile_note_is(w->profile, note, attributes[attribute].note) &&
            is_in_metric(w, attribute, note) && pc_profile_note_value(w->profile, note) > 0)
            return (share){pc_profile_note_value(w->profile, note), note};
    return (share){0};
}

static bool prepare_nodes(writer *w) {
    w->nodes = PC_NEW_ARRAY(node_state, w->dictionary->nodes.len);
    if (!w->nodes || !pc_sample_list_collect(w->profile, w->metric, &w->samples))
        return false;
    for (uint32_t node = 1; node < w->dictionary->nodes.len; node++) {
        uint32_t first;
        uint32_t end;
        pc_profile_notes_of(w->profile, node, &first, &end);
        for (size_t i = 0; i < PC_COUNT(attributes); i++)
            w->nodes[node].shares[i] = find_share(w, node, i, first);
        if ((w->nodes[node].identity = make_identity(w, node)) == PC_NONE)
            return false;
    }
    for (size_t i = 0; i < w->samples.len; i++)
        w->nodes[w->samples.items[i].node].records++;
    return true;
}

/* Gives the nodes their counts. One that has a count but no value gets a record for it. */
static bool count_samples(writer *w) {
    uint32_t metric = pc_profile_find_metric(w->profile, "samples:count");
    const pc_sparse_array *counts = pc_values_tree(&w->profile->values, metric);
    for (size_t slot = 0; slot < counts->len; slot++) {
        node_state *node = &w->nodes[counts->ids[slot]];
        node->samples = pc_value_divide(PC_CELLS(counts, pc_value)[slot], PC_ONE);
        w->sample_count += node->samples;
        if (node->samples && !node->records) {
            node->records = 1;
            if (!PC_PUSH(w->samples, (pc_sample){0, counts->ids[slot]}))
                return false;
        }
    }
    return true;
}

/* Records */

static void write_attribute(writer *w, char letter, uint32_t note) {
    pc_buffer_add_text(w->json.out, "\\u0001");
    pc_buffer_add_byte(w->json.out, (uint8_t)letter);
    if (letter == PC_PYINSTRUMENT_CLASS)
        add_escaped(w->json.out, pc_note_text(w->dictionary, note));
    else
        pc_value_format(
            w->json.out,
            letter == PC_PYINSTRUMENT_LINE ? w->dictionary->notes.items[note].number : 1, 1);
}

/* Writes the text of the node's string, and takes `value` from its shares. */
static void write_frame(writer *w, uint32_t node, pc_value value) {
    pc_buffer_add_bytes(w->json.out, w->identities.items[w->nodes[node].identity]);
    for (size_t i = 0; value > 0 && i < PC_COUNT(attributes); i++) {
        share *s = &w->nodes[node].shares[i];
        if (!s->left)
            continue;
        write_attribute(w, attributes[i].letter, s->note);
        if (!(s->left -= value))
            *s = find_share(w, node, i, s->note + 1);
    }
}

/* Writes `path`, which `value` passes through as so many `samples`. */
static void write_stack(writer *w, const char *key, pc_value value, pc_value samples) {
    pc_json_begin_array(&w->json, key);
    pc_json_begin_string(&w->json, NULL);
    if (!w->path.len)
        pc_buffer_add_text(w->json.out, PC_PYINSTRUMENT_SELF);
    for (size_t depth = 0; depth < w->path.len; depth++) {
        if (depth) {
            pc_json_end_string(&w->json);
            pc_json_begin_string(&w->json, NULL);
        }
        write_frame(w, w->path.items[depth], value);
    }
    if (samples != 1) {
        pc_buffer_printf(w->json.out, "\\u0001%c", PC_PYINSTRUMENT_SAMPLES);
        pc_value_format(w->json.out, samples, 1);
    }
    pc_json_end_string(&w->json);
    pc_json_end_array(&w->json);
}

/* How much of `value` passes through `path` before a share runs out. */
static pc_value next_piece(const writer *w, pc_value value) {
    for (size_t depth = 0; depth < w->path.len; depth++) {
        for (size_t i = 0; i < PC_COUNT(attributes); i++) {
            pc_value left = w->nodes[w->path.items[depth]].shares[i].left;
            value = left && left < value ? left : value;
        }
    }
    return value;
}

static bool write_sample(writer *w, pc_sample sample) {
    if (!pc_sample_list_path(w->dictionary, sample.node, &w->path))
        return false;
    w->max_depth = PC_MAX(w->max_depth, w->path.len);
    node_state *leaf = &w->nodes[sample.node];
    pc_value samples = leaf->samples / (pc_value)leaf->records--;
    leaf->samples -= samples;
    do {
        pc_value piece = next_piece(w, sample.value);
        pc_json_newline(&w->json);
        pc_json_begin_array(&w->json, NULL);
        write_stack(w, NULL, piece, samples);
        pc_json_put_exact(&w->json, NULL, piece, pc_metric_scale(w->dictionary, w->metric));
        pc_json_end_array(&w->json);
        sample.value -= piece;
        samples = 0;
    } while (sample.value);
    return true;
}

/* The other keys */

static void write_times(writer *w) {
    for (const pc_pyinstrument_time *time = pc_pyinstrument_times; time->key; time++) {
        uint32_t note = pc_profile_find_note(w->profile, PC_ROOT, time->note);
        if (note == PC_NONE && strcmp(time->note, PC_NOTE_LEAST_PERIOD) == 0)
            note = pc_profile_find_note(w->profile, PC_ROOT, PC_NOTE_PERIOD);
        pc_value value = note == PC_NONE ? 0 : pc_profile_note_value(w->profile, note);
        if (note == PC_NONE && strcmp(time->note, PC_NOTE_DURATION) == 0)
            value = pc_values_total(&w->profile->values, PC_TIME);
        if (!value && strstr(time->key, "interval"))
            continue; /* pyinstrument has a default */
        pc_json_put_exact(&w->json, time->key, value, PC_SECOND);
        pc_json_newline(&w->json);
    }
}

static int compare_places(const void *a, const void *b, void *profile) {
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    int order =
        PC_ORDER(pc_profile_note_value(profile, left), pc_profile_note_value(profile, right));
    return order ? order : PC_ORDER(left, right);
}

/* Without the key, pyinstrument takes the paths of the interpreter that it runs in. */
static bool write_paths(writer *w, const char *key, const char *name) {
    pc_ids *notes = &w->path;
    notes->len = 0;
    uint32_t note;
    uint32_t end;
    for (pc_profile_notes_of(w->profile, PC_ROOT, &note, &end); note < end; note++)
        if (pc_profile_note_is(w->profile, note, name) && !PC_PUSH(*notes, note))
            return false;
    if (!notes->len)
        return true;
    qsort_r(notes->items, notes->len, sizeof *notes->items, compare_places, (void *)w->profile);
    pc_json_begin_array(&w->json, key);
    for (size_t i = 0; i < notes->len; i++)
        write_string(w, NULL, pc_note_text(w->dictionary, notes->items[i]));
    pc_json_end_array(&w->json);
    pc_json_newline(&w->json);
    return true;
}

static bool write_start_stack(writer *w) {
    if (!pc_sample_list_path(w->dictionary, pc_profile_start_node(w->profile), &w->path))
        return false;
    write_stack(w, "start_call_stack", 0, 1); /* never empty, which pyinstrument could not load */
    pc_json_newline(&w->json);
    return true;
}

static void write_member(writer *w, const char *key, pc_bytes text) {
    write_string(w, key, text);
    pc_json_newline(&w->json);
}

static void write_description(writer *w) {
    pc_bytes name = pc_metric_name(w->dictionary, w->metric);
    pc_bytes unit = pc_metric_unit(w->dictionary, w->metric);
    pc_sample_list_describe(w->profile, pc_metric_has_estimated_paths(w->profile, w->metric),
                            &w->raw);
    if (w->metric != PC_TIME) {
        write_member(w, PC_PYINSTRUMENT_METRIC, name);
        write_member(w, PC_PYINSTRUMENT_UNIT, unit);
        if (!pc_bytes_find(pc_buffer_bytes(&w->raw), " (the times shown are "))
            pc_buffer_printf(&w->raw, " (the times shown are %.*s: %.*s)", PC_BYTES_ARGS(name),
                             PC_BYTES_ARGS(unit));
    }
    write_member(w, "target_description", pc_buffer_bytes(&w->raw));
}

static bool write_session(writer *w) {
    pc_json_begin_object(&w->json, NULL);
    pc_merged_marker_add(&w->raw, w->profile, pc_metric_has_estimated_paths(w->profile, w->metric));
    pc_json_put_buffer(&w->json, PC_PYINSTRUMENT_MARKER_KEY, &w->raw);
    pc_json_newline(&w->json);
    write_description(w);
    write_times(w);
    pc_json_put_integer(&w->json, "sample_count", w->sample_count);
    pc_json_newline(&w->json);
    bool ok = write_start_stack(w) && write_paths(w, "sys_path", PC_NOTE_SEARCH_PATH) &&
              write_paths(w, "sys_prefixes", PC_NOTE_LIBRARY_PREFIX);
    pc_json_begin_array(&w->json, "frame_records");
    for (size_t i = 0; ok && i < w->samples.len && !w->json.out->failure; i++)
        ok = write_sample(w, w->samples.items[i]);
    pc_json_end_array(&w->json);
    pc_json_end_object(&w->json);
    return ok;
}

bool pc_pyinstrument_write(const pc_profile *profile, const pc_write_options *options,
                           pc_buffer *out, pc_error *err) {
    writer w = {.profile = profile,
                .dictionary = &profile->dictionary,
                .metric = options->metric,
                .json = {out, .ascii = true}};
    bool ok = prepare_nodes(&w) && count_samples(&w) && write_session(&w) && !w.raw.failure;
    if (ok && w.max_depth > SAFE_DEPTH)
        pc_log_warning("a stack is %zu frames deep; pyinstrument may need a higher "
                       "sys.setrecursionlimit() to show the session",
                       w.max_depth);
    free(w.nodes);
    pc_strings_free(&w.identities);
    free(w.samples.items);
    free(w.path.items);
    pc_buffer_free(&w.raw);
    pc_buffer_free(&w.spelled);
    return ok || pc_fail_nomem(err);
}
