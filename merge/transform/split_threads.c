#include "merge/transform/split_threads.h"

#include "base/buffer.h"
#include "merge/annotations_memory.h"
#include "merge/transform/merge_threads.h"

typedef struct {
    uint32_t unit, node;
} unit_node;

typedef struct {
    pc_dictionary *dictionary;
    uint32_t *tops; /* by unit: the node of its frame */
    PC_KEYS(unit_node) keys;
    pc_ids moved; /* by id in `keys`: the new node, or PC_ROOT until that is known */
    pc_ids path;
} splitter;

/* The units' frames */

typedef struct {
    pc_unit unit;
    uint32_t index;
} listed_unit;

static int compare_units(const void *left, const void *right) {
    const pc_unit *a = left;
    const pc_unit *b = right;
    if ((a->flags ^ b->flags) & PC_UNIT_WORKER)
        return a->flags & PC_UNIT_WORKER ? 1 : -1;
    if (a->process != b->process)
        return PC_ORDER(a->process, b->process);
    if ((a->flags ^ b->flags) & PC_UNIT_MAIN)
        return a->flags & PC_UNIT_MAIN ? -1 : 1;
    return PC_ORDER(a->thread, b->thread);
}

/* `worker` is 0 in the rank's own process. */
static uint32_t top_node(pc_dictionary *dictionary, uint32_t thread, uint32_t worker,
                         uint32_t name) {
    pc_buffer text = {0};
    pc_buffer_printf(&text, PC_THREAD_PREFIX "%u", thread);
    if (worker)
        pc_buffer_printf(&text, ": worker %u", worker);
    if (name != PC_EMPTY) {
        pc_buffer_add_text(&text, worker ? ", " : ": ");
        pc_buffer_add_bytes(&text, pc_dictionary_text(dictionary, name));
    }
    pc_frame frame = {.name = PC_NONE};
    if (!text.failure)
        frame.name = pc_dictionary_string(dictionary, pc_buffer_bytes(&text));
    pc_buffer_free(&text);
    return pc_dictionary_node(dictionary, PC_ROOT, pc_dictionary_frame(dictionary, frame));
}

static bool make_tops(splitter *s, const pc_units *units) {
    listed_unit *sorted = PC_NEW_ARRAY(listed_unit, units->len);
    if (!sorted)
        return false;
    for (uint32_t i = 0; i < units->len; i++)
        sorted[i] = (listed_unit){units->items[i], i};
    qsort(sorted, units->len, sizeof *sorted, compare_units);
    size_t first = 0; /* of the process at hand */
    uint32_t worker = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < units->len; i++) {
        const pc_unit *unit = &sorted[i].unit;
        if (unit->process != sorted[first].unit.process)
            first = i;
        worker += first == i && unit->flags & PC_UNIT_WORKER;
        /* A thread that was given no name has its program's. */
        uint32_t name = unit->name == sorted[first].unit.name ? PC_EMPTY : unit->name;
        uint32_t top = top_node(s->dictionary, (uint32_t)(i - first + 1), worker, name);
        s->tops[sorted[i].index] = top;
        ok = top != PC_NONE;
    }
    free(sorted);
    return ok;
}

/* Nodes */

/* PC_NONE if memory ran out. */
static uint32_t move_node(splitter *s, unit_node key) {
    uint32_t node = s->tops[key.unit];
    for (s->path.len = 0; key.node != PC_ROOT;) {
        uint32_t id = PC_INTERN(s->keys, &key);
        if (id == PC_NONE || !PC_EXTEND(s->moved, (size_t)id + 1))
            return PC_NONE;
        if (s->moved.items[id] != PC_ROOT) {
            node = s->moved.items[id];
            break;
        }
        pc_node old = s->dictionary->nodes.items[key.node];
        if (pc_node_is_thread(s->dictionary, old))
            node = PC_ROOT;
        if (!PC_PUSH(s->path, id))
            return PC_NONE;
        key.node = old.parent;
    }
    while (s->path.len && node != PC_NONE) {
        uint32_t id = s->path.items[--s->path.len];
        uint32_t frame = s->dictionary->nodes.items[s->keys.items[id].node].frame;
        node = pc_dictionary_node(s->dictionary, node, frame);
        s->moved.items[id] = node;
    }
    return node;
}

/* Values */

/* `rest` is left with what belongs to no unit. */
static bool move_cells(splitter *s, pc_values *rest, pc_values *split) {
    const pc_breakdown *old = &rest->breakdown;
    for (size_t i = 0; i < old->units.len; i++)
        if (pc_breakdown_unit(&split->breakdown, &old->units.items[i]) == PC_NONE)
            return false;
    for (size_t at = 0; at < old->values.len; at++) {
        pc_breakdown_key key = old->keys.items[at];
        pc_value value = old->values.items[at];
        pc_value whole = key.interval == PC_WHOLE_RUN && key.unit != PC_NONE ? value : 0;
        if (!pc_values_add_self(rest, key.metric, (uint32_t)key.node, -whole))
            return false;
        if (key.unit != PC_NONE)
            key.node = move_node(s, (unit_node){key.unit, (uint32_t)key.node});
        if (key.node == PC_NONE ||
            !pc_values_add_self(split, key.metric, (uint32_t)key.node, whole))
            return false;
        if (!pc_breakdown_add_cell(&split->breakdown, key, old->axis.level, value))
            return false;
    }
    return true;
}

/* A cell at the root keeps its metric present. */
static bool add_rest(pc_values *split, const pc_values *rest) {
    for (uint32_t metric = 0; metric < rest->trees.len; metric++) {
        const pc_sparse_array *tree = &rest->trees.items[metric];
        for (size_t slot = 0; slot < tree->len; slot++) {
            pc_value value = PC_CELLS(tree, pc_value)[slot];
            if (!pc_values_add_self(split, metric, value ? tree->ids[slot] : PC_ROOT, value))
                return false;
        }
    }
    return true;
}

bool pc_threads_split(pc_values *values, pc_dictionary *dictionary) {
    const pc_units *units = &values->breakdown.units;
    if (!units->len)
        return true;
    splitter s = {.dictionary = dictionary, .tops = PC_NEW_ARRAY(uint32_t, units->len)};
    pc_values split = {0};
    bool ok = s.tops && make_tops(&s, units) && move_cells(&s, values, &split) &&
              add_rest(&split, values);
    if (ok) {
        pc_values old = *values;
        values->trees = split.trees;
        values->breakdown = split.breakdown;
        split.trees = old.trees;
        split.breakdown = old.breakdown;
    }
    pc_values_free(&split);
    free(s.tops);
    PC_KEYS_FREE(s.keys);
    free(s.moved.items);
    free(s.path.items);
    return ok;
}
