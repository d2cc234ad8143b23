/* Moves a tree into a dump, once the names of its ids are known. */
#include "proto/vmprof/sample_tree.h"
#include "proto/vmprof/sites.h"

#include <inttypes.h>
#include <stdio.h>

enum { PREFETCH_DISTANCE = 24 };

typedef struct {
    uint64_t id;
    uint32_t kind;
    bool is_shared; /* by several ids, as two comprehensions on one line are */
} frame_use;

typedef struct {
    PC_KEYS(pc_node) keys;
    pc_ids nodes; /* in the order of `keys` */
} duplicate_nodes;

static pc_value samples_of(pc_value weight, int64_t period) {
    return period ? pc_value_divide(weight * PC_ONE, period) : weight * PC_ONE;
}

static uint32_t frame_of(const pc_vmprof_sample_tree *tree, site node, pc_vmprof_names *names,
                         pc_builder *dump) {
    if (node.kind == THREAD) {
        char name[32];
        snprintf(name, sizeof name, "thread %" PRIu64, node.id);
        return pc_builder_frame(dump, pc_bytes_of(""), 0, pc_bytes_of(name));
    }
    site caller = tree->sites.items[node.parent];
    return pc_vmprof_frame(names, node.id, caller.kind == FUNCTION && caller.id == node.id, dump);
}

/* Sets `placed` to the frame of each node, and notes in `uses` which ids have that frame. */
static bool name_nodes(pc_vmprof_sample_tree *tree, pc_vmprof_names *names, pc_builder *dump,
                       pc_sparse_array *uses) {
    for (size_t id = PC_ROOT + 1; id < tree->sites.len; id++) {
        site node = tree->sites.items[id];
        if (node.kind < FUNCTION)
            continue;
        uint32_t frame = tree->placed[id] = frame_of(tree, node, names, dump);
        frame_use *use = frame == PC_NONE ? NULL : PC_TOUCH(uses, frame_use, frame);
        if (!use)
            return false;
        use->is_shared |= use->kind && (use->kind != node.kind || use->id != node.id);
        use->kind = node.kind;
        use->id = node.id;
    }
    return true;
}

/* Sites are distinct, so in an empty dictionary their nodes need no look-up, except at and below a
 * frame that several ids have. Those are looked up in `duplicates`, which stays small. */
static uint32_t add_to_empty(pc_dictionary *dictionary, pc_node key, duplicate_nodes *duplicates) {
    uint32_t id = (uint32_t)dictionary->nodes.len;
    if (duplicates) {
        uint32_t known = PC_INTERN(duplicates->keys, &key);
        if (known < duplicates->nodes.len)
            return duplicates->nodes.items[known];
        if (known == PC_NONE || !PC_PUSH(duplicates->nodes, id))
            return PC_NONE;
    }
    return PC_PUSH(dictionary->nodes, key) ? id : PC_NONE;
}

static bool place_nodes(pc_vmprof_sample_tree *tree, const pc_sparse_array *uses,
                        pc_dictionary *dictionary) {
    bool was_empty = tree->is_sole[PC_ROOT] = dictionary->nodes.len == 1;
    size_t count = tree->sites.len - tree->marks;
    duplicate_nodes duplicates = {0};
    bool ok = was_empty ? PC_RESERVE(dictionary->nodes, count)
                        : pc_hash_index_reserve(&dictionary->nodes.index, count);
    for (size_t id = PC_ROOT + 1; ok && id < tree->sites.len; id++) {
        site node = tree->sites.items[id];
        if (node.kind < FUNCTION)
            continue;
        pc_node key = {tree->placed[node.parent], tree->placed[id]};
        bool is_sole = tree->is_sole[id] =
            tree->is_sole[node.parent] && !PC_FIND(uses, frame_use, key.frame)->is_shared;
        tree->placed[id] = was_empty ? add_to_empty(dictionary, key, is_sole ? NULL : &duplicates)
                                     : pc_dictionary_node(dictionary, key.parent, key.frame);
        ok = tree->placed[id] != PC_NONE;
    }
    PC_KEYS_FREE(duplicates.keys);
    free(duplicates.nodes.items);
    return ok;
}

static bool note_first_frame(const pc_vmprof_sample_tree *tree, pc_builder *dump, pc_error *err) {
    for (size_t id = PC_ROOT + 1; id < tree->sites.len; id++)
        if (tree->sites.items[id].kind >= FUNCTION)
            return pc_vmprof_note_frame(dump, PC_NOTE_FIRST_FRAME,
                                        dump->dictionary->nodes.items[tree->placed[id]].frame,
                                        PC_SUM, err);
    return true;
}

static bool publish_nodes(pc_vmprof_sample_tree *tree, pc_vmprof_names *names, pc_builder *dump,
                          pc_error *err) {
    pc_sparse_array uses = {0};
    tree->placed = PC_NEW_ARRAY(uint32_t, tree->sites.len);
    tree->is_sole = PC_NEW_ARRAY(bool, tree->sites.len);
    bool ok = tree->placed && tree->is_sole && name_nodes(tree, names, dump, &uses) &&
              place_nodes(tree, &uses, dump->dictionary);
    pc_sparse_array_free(&uses);
    return ok ? note_first_frame(tree, dump, err) : pc_fail_nomem(err);
}

static bool publish_values(const pc_vmprof_sample_tree *tree, int64_t period, pc_builder *dump,
                           pc_error *err) {
    int64_t scale;
    uint32_t samples =
        pc_builder_metric(dump, pc_bytes_of("samples"), pc_bytes_of("count"), &scale);
    uint32_t time =
        period ? pc_builder_metric(dump, pc_bytes_of("time"), pc_bytes_of("ns"), &scale) : PC_TIME;
    if (samples == PC_NONE || time == PC_NONE)
        return pc_fail_nomem(err);
    size_t stacks = 0;
    for (size_t id = 0; id < tree->sites.len; id++)
        stacks += tree->weights.items[id] && tree->sites.items[id].kind >= FUNCTION;
    size_t nodes = dump->dictionary->nodes.len;
    if (!pc_values_reserve_tree(&dump->values, samples, stacks, nodes) ||
        (period && !pc_values_reserve_tree(&dump->values, time, stacks, nodes)))
        return pc_fail_nomem(err);
    for (size_t id = 0; id < tree->sites.len; id++) {
        pc_value weight = tree->weights.items[id];
        uint32_t node = tree->placed[id];
        if (!weight || tree->sites.items[id].kind < FUNCTION)
            continue;
        if (!pc_builder_add(dump, samples, node, samples_of(weight, period), err) ||
            (period && !pc_builder_add(dump, time, node, weight * scale, err)))
            return false;
    }
    return true;
}

static pc_note note_of(pc_dictionary *dictionary, const char *name, const char *text) {
    pc_note note = {.name = pc_dictionary_string(dictionary, pc_bytes_of(name)), .rule = PC_SUM};
    note.text = pc_dictionary_string(dictionary, pc_bytes_of(text));
    return note;
}

static pc_note place_note(const pc_vmprof_sample_tree *tree, site mark, pc_note note) {
    note.node = tree->placed[mark.parent];
    note.number = mark.kind == GC ? 0 : (int64_t)mark.id;
    return note;
}

/* Whether no note like this mark's can exist. */
static bool is_new(const pc_vmprof_sample_tree *tree, site mark) {
    return mark.parent != PC_ROOT && tree->is_sole[mark.parent] && mark.kind != GC;
}

/* With lines there are as many notes as nodes, and each would wait for its place in the index. */
__attribute__((always_inline)) static inline void prefetch_note(const pc_vmprof_sample_tree *tree,
                                                                size_t id, const pc_note *notes,
                                                                const pc_hash_index *index) {
    if (id >= tree->sites.len || tree->sites.items[id].kind >= FUNCTION)
        return;
    site mark = tree->sites.items[id];
    pc_note note = place_note(tree, mark, notes[mark.kind]);
    __builtin_prefetch(&index->buckets[pc_hash_key(&note, sizeof note) & index->mask]);
}

/* These come last, since the next look-up would hash them all. */
static bool append_new_marks(const pc_vmprof_sample_tree *tree, const pc_note *notes,
                             int64_t period, pc_builder *dump) {
    pc_dictionary *dictionary = dump->dictionary;
    for (size_t id = 0; id < tree->sites.len; id++) {
        site mark = tree->sites.items[id];
        pc_value weight = tree->weights.items[id];
        if (!weight || mark.kind >= FUNCTION || !is_new(tree, mark))
            continue;
        pc_note note = place_note(tree, mark, notes[mark.kind]);
        pc_value *cell = PC_TOUCH(&dump->values.notes, pc_value, (uint32_t)dictionary->notes.len);
        if (!cell || note.name == PC_NONE || note.text == PC_NONE ||
            !PC_PUSH(dictionary->notes, note))
            return false;
        *cell = samples_of(weight, period);
    }
    return true;
}

static bool publish_marks(const pc_vmprof_sample_tree *tree, pc_vmprof_names *names, int64_t period,
                          pc_builder *dump, pc_error *err) {
    pc_dictionary *dictionary = dump->dictionary;
    const pc_note major = note_of(dictionary, PC_NOTE_STATE, "gc:major");
    const pc_note notes[] = {
        [LINE] = note_of(dictionary, PC_NOTE_LINE, "samples"),
        [JITCODE] = note_of(dictionary, PC_NOTE_JITCODE, ""),
        [JIT] = note_of(dictionary, PC_NOTE_STATE, "jit"),
        [NATIVE] = note_of(dictionary, PC_NOTE_STATE, "native"),
        [TRACING] = note_of(dictionary, PC_NOTE_STATE, "tracing"),
        [BLACKHOLE] = note_of(dictionary, PC_NOTE_STATE, "blackhole"),
        [GC] = note_of(dictionary, PC_NOTE_STATE, "gc:minor"),
    };
    bool was_empty = tree->is_sole[PC_ROOT];
    if (!PC_RESERVE(dictionary->notes, tree->marks) ||
        !pc_sparse_array_reserve(&dump->values.notes, tree->marks, tree->marks, sizeof(pc_value)) ||
        !(was_empty || pc_hash_index_reserve(&dictionary->notes.index, tree->marks + 1)))
        return pc_fail_nomem(err);
    for (size_t id = 0; id < tree->sites.len; id++) {
        site mark = tree->sites.items[id];
        pc_value weight = tree->weights.items[id];
        if (!was_empty)
            prefetch_note(tree, id + PREFETCH_DISTANCE, notes, &dictionary->notes.index);
        if (!weight || mark.kind >= FUNCTION || is_new(tree, mark))
            continue;
        pc_note note = notes[mark.kind];
        if (mark.kind == GC) { /* one tag serves both kinds of collection */
            const pc_vmprof_name *name = pc_vmprof_name_of(names, mark.id);
            if (!name)
                return pc_fail_nomem(err);
            note = pc_bytes_find(name->text, "major") ? major : note;
        }
        note = place_note(tree, mark, note);
        if (!pc_values_add_note(&dump->values, dictionary, pc_dictionary_note(dictionary, note),
                                samples_of(weight, period)))
            return pc_fail_nomem(err);
    }
    return !was_empty || append_new_marks(tree, notes, period, dump) || pc_fail_nomem(err);
}

bool pc_vmprof_sample_tree_convert(pc_vmprof_sample_tree *tree, pc_vmprof_names *names,
                                   int64_t period, pc_builder *dump, pc_error *err) {
    pc_vmprof_sample_tree_settle(tree);
    return publish_nodes(tree, names, dump, err) && publish_values(tree, period, dump, err) &&
           publish_marks(tree, names, period, dump, err);
}

const uint32_t *pc_vmprof_sample_tree_nodes(const pc_vmprof_sample_tree *tree) {
    return tree->placed;
}

void pc_vmprof_sample_tree_place(const pc_vmprof_sample_tree *tree, pc_series *series) {
    for (size_t i = 0; i < series->points.len; i++)
        series->points.items[i].node = tree->placed[series->points.items[i].node];
}
