/* What vmprof's get_tree().as_json() gives: [name, "id", count, {state: count}, [children]]. */
#include "merge/lookup.h"
#include "merge/transform/collapse_recursion.h"
#include "proto/format.h"
#include "proto/io/json/writer.h"
#include "proto/vmprof/names.h"

typedef struct {
    const pc_profile *profile;
    pc_tree tree;
    pc_value *inclusive; /* by node */
    int64_t scale;
    uint32_t note; /* the first that is not yet behind */
    pc_json_writer json;
    pc_buffer labels; /* the JSON of each frame's name and id */
    size_t *label_at; /* by frame, and one more for the end */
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

static bool make_labels(writer *w, pc_error *err) {
    const pc_dictionary *dictionary = &w->profile->dictionary;
    pc_value *native = pc_vmprof_noted_frames(w->profile, PC_NOTE_NATIVE_FRAME);
    w->label_at = PC_NEW_ARRAY(size_t, dictionary->frames.len + 1);
    bool ok = (native && w->label_at) || pc_fail_nomem(err);
    pc_buffer name = {0};
    for (uint32_t frame = 0; ok && frame < dictionary->frames.len; frame++) {
        pc_json_writer label = {&w->labels, .ascii = true};
        pc_vmprof_add_name(&name, dictionary, frame, native[frame] != 0);
        pc_json_put_buffer(&label, NULL, &name);
        pc_value_format(&name, frame + 1, 1);
        pc_json_put_buffer(&label, NULL, &name);
        w->label_at[frame + 1] = w->labels.len;
    }
    pc_buffer_free(&name);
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
    pc_json_begin_object(&w->json, NULL);
    for (uint32_t note = w->note; note < len && notes[note].node == node; note++) {
        pc_json_put_key(&w->json, pc_note_text(&profile->dictionary, note));
        pc_json_put_exact(&w->json, NULL, pc_profile_note_value(profile, note), PC_ONE);
    }
    pc_json_end_object(&w->json);
}

/* All of a node up to its children. */
static void open_node(writer *w, uint32_t node) {
    uint32_t frame = w->tree.nodes[node].frame;
    pc_json_begin_array(&w->json, NULL);
    pc_json_begin_value(&w->json, NULL);
    pc_buffer_add(w->json.out, w->labels.data + w->label_at[frame],
                  w->label_at[frame + 1] - w->label_at[frame]);
    pc_json_put_exact(&w->json, NULL, w->inclusive[node], w->scale);
    add_states(w, node);
    pc_json_begin_array(&w->json, NULL);
}

static void close_node(writer *w) {
    pc_json_end_array(&w->json);
    pc_json_end_array(&w->json);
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
            close_node(w);
        open_node(w, node++);
        open++;
    }
    for (; open; open--)
        close_node(w);
}

/* `view` has one root, and no notes on nodes but states. */
static bool write_view(const pc_profile *view, uint32_t metric, pc_buffer *out, pc_error *err) {
    writer w = {.profile = view,
                .inclusive = pc_tree_inclusive(view, metric),
                .scale = pc_metric_scale(&view->dictionary, metric),
                .json = {out, .ascii = true}};
    bool ok = pc_tree_init(&w.tree, view, err) && (w.inclusive || pc_fail_nomem(err)) &&
              make_labels(&w, err);
    if (ok)
        add_subtree(&w, pc_find_top_node(view, &w.tree, w.inclusive, PC_ROOT + 1));
    pc_tree_free(&w.tree);
    free(w.inclusive);
    free(w.label_at);
    pc_buffer_free(&w.labels);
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
    if (root == PC_ROOT) {
        pc_buffer_add_text(out, "null\n");
        return true;
    }
    pc_profile view = {0};
    bool ok = make_view(&view, profile, root, err) && write_view(&view, options->metric, out, err);
    pc_profile_free(&view);
    return ok;
}

const pc_format pc_format_vmprof_json = {
    .name = "vmprof-json", .holds = PC_HOLDS_PATHS, .metric = "samples:count", .write = write_json};
