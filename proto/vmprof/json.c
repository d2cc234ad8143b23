/* What vmprof's get_tree().as_json() gives: [name, "id", count, {state: count}, [children]]. */
#include "base/text.h"
#include "merge/lookup.h"
#include "merge/transform/collapse_recursion.h"
#include "proto/format.h"
#include "proto/io/json/escape.h"
#include "proto/vmprof/names.h"

#include <inttypes.h>

typedef struct {
    const pc_profile *profile;
    pc_tree tree;
    pc_value *inclusive; /* by node */
    int64_t scale;
    uint32_t note; /* the first that is not yet behind */
    pc_buffer *out;
    pc_buffer labels;        /* the start of a node, for each frame */
    size_t *label_at;        /* by frame, and one more for the end */
    pc_buffer plain, quoted; /* scratch */
} writer;

/* vmprof has one root, the frame that its first sample starts with. Of several files it is the one
 * that most start with, and failing that the heaviest. PC_ROOT if there is no stack. */
static bool choose_root(const pc_profile *profile, uint32_t metric, uint32_t *root, pc_error *err) {
    const pc_dictionary *dictionary = &profile->dictionary;
    pc_value *votes = pc_vmprof_noted_frames(profile, PC_NOTE_FIRST_FRAME);
    pc_value *inclusive = pc_tree_inclusive(profile, metric);
    bool ok = (votes && inclusive) || pc_fail_nomem(err);
    pc_value most = -1;
    *root = PC_ROOT;
    for (uint32_t node = PC_ROOT + 1; ok && node < dictionary->nodes.len; node++) {
        if (dictionary->nodes.items[node].parent != PC_ROOT || !inclusive[node])
            continue;
        pc_value own = votes[dictionary->nodes.items[node].frame];
        if (own > most || (own == most && inclusive[node] > inclusive[*root])) {
            most = own;
            *root = node;
        }
    }
    free(votes);
    free(inclusive);
    return ok;
}

/* A string as Python's json module writes it: in ASCII, with UTF-16 escapes. */
static void add_string(writer *w, pc_buffer *out, pc_bytes text) {
    w->quoted.len = 0;
    pc_text_add_json(&w->quoted, text);
    pc_bytes rest = pc_buffer_bytes(&w->quoted);
    if (pc_text_is_ascii(rest)) {
        pc_buffer_add_bytes(out, rest);
        return;
    }
    uint32_t code;
    for (size_t len; rest.len && (len = pc_utf8_decode(rest, &code));
         rest = pc_bytes_slice(rest, len, rest.len)) {
        if (code < 0x80)
            pc_buffer_add_byte(out, (uint8_t)code);
        else
            pc_json_add_escape(out, code);
    }
}

static bool make_labels(writer *w, pc_error *err) {
    const pc_dictionary *dictionary = &w->profile->dictionary;
    pc_value *native = pc_vmprof_noted_frames(w->profile, PC_NOTE_NATIVE_FRAME);
    w->label_at = PC_NEW_ARRAY(size_t, dictionary->frames.len + 1);
    bool ok = (native && w->label_at) || pc_fail_nomem(err);
    for (uint32_t frame = 0; ok && frame < dictionary->frames.len; frame++) {
        w->plain.len = 0;
        pc_vmprof_add_name(&w->plain, dictionary, frame, native[frame] != 0);
        pc_buffer_add_text(&w->labels, "[");
        add_string(w, &w->labels, pc_buffer_bytes(&w->plain));
        pc_buffer_printf(&w->labels, ", \"%" PRIu32 "\", ", frame + 1);
        w->label_at[frame + 1] = w->labels.len;
    }
    free(native);
    return ok && pc_buffer_finish(&w->labels, err);
}

/* Nodes come in the order of their notes, so one pass over those serves all. */
static void add_states(writer *w, uint32_t node) {
    const pc_profile *profile = w->profile;
    const pc_note *notes = profile->dictionary.notes.items;
    size_t len = profile->dictionary.notes.len;
    while (w->note < len && notes[w->note].node < node)
        w->note++;
    const char *separator = "";
    for (uint32_t note = w->note; note < len && notes[note].node == node; note++) {
        pc_buffer_add_text(w->out, separator);
        add_string(w, w->out, pc_dictionary_text(&profile->dictionary, notes[note].text));
        pc_buffer_add_text(w->out, ": ");
        pc_value_format(w->out, pc_profile_note_value(profile, note), PC_ONE);
        separator = ", ";
    }
}

/* All of a node up to its children. */
static void open_node(writer *w, uint32_t node) {
    uint32_t frame = w->tree.nodes[node].frame;
    pc_buffer_add(w->out, w->labels.data + w->label_at[frame],
                  w->label_at[frame + 1] - w->label_at[frame]);
    pc_value_format(w->out, w->inclusive[node], w->scale);
    pc_buffer_add_text(w->out, ", {");
    add_states(w, node);
    pc_buffer_add_text(w->out, "}, [");
}

static void add_subtree(writer *w, uint32_t top) {
    const pc_tree *tree = &w->tree;
    uint32_t open = 0;
    for (uint32_t node = top; node < tree->end[top];) {
        if (node != top && !w->inclusive[node]) { /* it belongs to another metric */
            node = tree->end[node];
            continue;
        }
        uint32_t level = tree->depth[node] - tree->depth[top];
        for (; open > level; open--)
            pc_buffer_add_text(w->out, open == level + 1 ? "]], " : "]]");
        open_node(w, node++);
        open++;
    }
    for (; open; open--)
        pc_buffer_add_text(w->out, "]]");
}

/* `view` has one root, and no notes on nodes but states. */
static bool write_view(const pc_profile *view, uint32_t metric, pc_buffer *out, pc_error *err) {
    writer w = {.profile = view,
                .inclusive = pc_tree_inclusive(view, metric),
                .scale = pc_metric_scale(&view->dictionary, metric),
                .out = out};
    bool ok = pc_tree_init(&w.tree, view, err) && (w.inclusive || pc_fail_nomem(err)) &&
              make_labels(&w, err);
    if (ok)
        add_subtree(&w, pc_find_top_node(view, &w.tree, w.inclusive, PC_ROOT + 1));
    ok = ok && pc_buffer_finish(&w.plain, err) && pc_buffer_finish(&w.quoted, err);
    pc_tree_free(&w.tree);
    free(w.inclusive);
    free(w.label_at);
    pc_buffer_free(&w.labels);
    pc_buffer_free(&w.plain);
    pc_buffer_free(&w.quoted);
    return ok;
}

static bool is_written(const pc_profile *profile, uint32_t note) {
    uint32_t node = profile->dictionary.notes.items[note].node;
    /* vmprof counts no states in line mode. */
    return node == PC_ROOT || (pc_profile_note_is(profile, note, PC_NOTE_STATE) &&
                               pc_profile_find_note(profile, node, PC_NOTE_LINE) == PC_NONE);
}

/* Collapses only what will be written: lines and ranks can be most of a profile. */
static bool make_view(pc_profile *view, const pc_profile *profile, uint32_t root, pc_error *err) {
    pc_profile bare = {.dictionary = profile->dictionary};
    memset(&bare.dictionary.notes, 0, sizeof bare.dictionary.notes);
    bare.values.trees = profile->values.trees;
    bool ok = true;
    for (uint32_t note = 0; ok && note < profile->dictionary.notes.len; note++)
        ok = !is_written(profile, note) ||
             pc_values_add_note(
                 &bare.values, &bare.dictionary,
                 pc_dictionary_note(&bare.dictionary, profile->dictionary.notes.items[note]),
                 pc_profile_note_value(profile, note));
    ok = ok ? pc_collapse_recursion(view, &bare, root, err) : pc_fail_nomem(err);
    PC_KEYS_FREE(bare.dictionary.notes);
    pc_sparse_array_free(&bare.values.notes);
    return ok;
}

static bool write_json(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                       pc_error *err) {
    uint32_t root;
    if (!choose_root(profile, options->metric, &root, err))
        return false;
    pc_profile view = {0};
    bool ok = true;
    if (root == PC_ROOT)
        pc_buffer_add_text(out, "null");
    else
        ok = make_view(&view, profile, root, err) && write_view(&view, options->metric, out, err);
    pc_buffer_add_text(out, "\n");
    pc_profile_free(&view);
    return ok;
}

const pc_format pc_format_vmprof_json = {
    .name = "vmprof-json", .holds = PC_HOLDS_PATHS, .metric = "samples:count", .write = write_json};
