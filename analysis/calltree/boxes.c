#include "analysis/calltree/boxes.h"

#include "merge/lookup.h"

/* Reversing takes a step for each frame of each stack, which in a deep tree is quadratic. */
enum { REVERSE_STEPS = 200000000 };

static void add_size(pc_box_size *sum, const pc_box_size *more) {
    sum->weight += more->weight;
    sum->value += more->value;
    sum->baseline += more->baseline;
}

static pc_box_size own_size(const pc_profile *profile, const pc_box_options *options,
                            uint32_t node) {
    pc_value value = pc_profile_node_self(profile, options->metric, node);
    pc_value baseline = pc_profile_node_self(profile, options->baseline, node);
    return (pc_box_size){PC_MAX(PC_MAX(value, baseline), 0), value, baseline};
}

static bool add_box(pc_boxes *boxes, pc_box box) {
    boxes->max_depth = PC_MAX(boxes->max_depth, box.depth);
    return PC_PUSH(*boxes, box);
}

static pc_value least_weight(const pc_box_options *options, pc_value whole) {
    return PC_MAX((pc_value)((double)whole * options->narrowest), 1);
}

/* Nodes come in depth-first order, so a box is complete when the walk leaves it. */
static bool find_forward(pc_boxes *boxes, const pc_profile *profile,
                         const pc_box_options *options) {
    const pc_node *nodes = profile->dictionary.nodes.items;
    size_t len = profile->dictionary.nodes.len;
    pc_value *weights = PC_NEW_ARRAY(pc_value, len);
    if (!weights)
        return false;
    for (uint32_t node = 0; node < len; node++)
        weights[node] = own_size(profile, options, node).weight;
    pc_tree_accumulate(&profile->dictionary, weights);
    pc_value least = least_weight(options, weights[PC_ROOT]);
    pc_ids open = {0}; /* the boxes of the current stack; their sizes grow as it is walked */
    bool ok = add_box(boxes, (pc_box){own_size(profile, options, PC_ROOT), .frame = PC_NONE}) &&
              PC_PUSH(open, 0);
    pc_value passed = 0; /* the weight to the left of the next box */
    for (uint32_t node = PC_ROOT + 1; ok && node <= len; node++) {
        uint32_t parent = node < len ? nodes[node].parent : PC_ROOT;
        while (open.len > 1 && boxes->items[open.items[open.len - 1]].node > parent) {
            const pc_box *done = &boxes->items[open.items[--open.len]];
            add_size(&boxes->items[open.items[open.len - 1]].size, &done->size);
            passed = done->start + done->size.weight;
        }
        if (node == len)
            break;
        pc_box_size own = own_size(profile, options, node);
        if (weights[node] >= least) {
            pc_box box = {own, passed, nodes[node].frame, node, (uint32_t)open.len};
            ok = PC_PUSH(open, (uint32_t)boxes->len) && add_box(boxes, box);
        } else {
            add_size(&boxes->items[open.items[open.len - 1]].size, &own);
            passed += own.weight;
            boxes->is_thinned |= own.weight > 0;
        }
    }
    free(open.items);
    free(weights);
    return ok;
}

/* A stack that is being followed outwards. */
typedef struct {
    uint32_t leaf, at; /* nodes */
    uint32_t box;      /* that holds the frames before `at`; the list is ordered by it */
} climber;

typedef struct {
    pc_box_size size;
    uint32_t count;
    uint32_t box, next; /* its box or PC_NONE, and the place for its next climber */
} branch;

typedef struct {
    const pc_profile *profile;
    const pc_box_options *options;
    pc_boxes *boxes;
    PC_VECTOR(climber) row, next_row;
    pc_sparse_array branches; /* of one box, by frame */
    pc_value least;
} reversal;

static bool add_branches(reversal *r, uint32_t parent) {
    if (!pc_sparse_array_sort(&r->branches, sizeof(branch)))
        return false;
    pc_value start = r->boxes->items[parent].start;
    uint32_t depth = r->boxes->items[parent].depth + 1;
    for (size_t slot = 0; slot < r->branches.len; slot++) {
        branch *b = &PC_CELLS(&r->branches, branch)[slot];
        b->box = b->size.weight < r->least ? PC_NONE : (uint32_t)r->boxes->len;
        r->boxes->is_thinned |= b->box == PC_NONE && b->size.weight > 0;
        if (b->box != PC_NONE) {
            b->next = (uint32_t)r->next_row.len;
            r->next_row.len += b->count;
            if (!add_box(r->boxes, (pc_box){b->size, start, r->branches.ids[slot], PC_NONE, depth}))
                return false;
        }
        start += b->size.weight;
    }
    return true;
}

/* Moves the climbers of one box a frame outwards, into its children. */
static bool climb(reversal *r, const climber *climbers, size_t count) {
    const pc_node *nodes = r->profile->dictionary.nodes.items;
    pc_sparse_array_clear(&r->branches);
    for (size_t i = 0; i < count; i++) {
        if (climbers[i].at == PC_ROOT)
            continue;
        branch *b = PC_TOUCH(&r->branches, branch, nodes[climbers[i].at].frame);
        if (!b)
            return false;
        pc_box_size size = own_size(r->profile, r->options, climbers[i].leaf);
        add_size(&b->size, &size);
        b->count++;
    }
    if (!add_branches(r, climbers->box))
        return false;
    for (size_t i = 0; i < count; i++) {
        pc_node node = nodes[climbers[i].at];
        branch *b = PC_FIND(&r->branches, branch, node.frame);
        if (b && b->box != PC_NONE)
            r->next_row.items[b->next++] = (climber){climbers[i].leaf, node.parent, b->box};
    }
    return true;
}

static bool climb_row(reversal *r) {
    r->next_row.len = 0;
    for (size_t first = 0, end = 0; first < r->row.len; first = end) {
        while (end < r->row.len && r->row.items[end].box == r->row.items[first].box)
            end++;
        if (!climb(r, r->row.items + first, end - first))
            return false;
    }
    __typeof__(r->row) done = r->row;
    r->row = r->next_row;
    r->next_row = done;
    return true;
}

static bool find_reversed(pc_boxes *boxes, const pc_profile *profile,
                          const pc_box_options *options) {
    reversal r = {profile, options, boxes};
    pc_box root = {.frame = PC_NONE, .node = PC_NONE};
    bool ok = true;
    for (uint32_t node = 0; ok && node < profile->dictionary.nodes.len; node++) {
        pc_box_size size = own_size(profile, options, node);
        add_size(&root.size, &size);
        ok = !(size.value || size.baseline) || PC_PUSH(r.row, (climber){node, node, 0});
    }
    r.least = least_weight(options, root.size.weight);
    ok = ok && add_box(boxes, root) && PC_RESERVE(r.next_row, r.row.len + 1);
    for (size_t steps = 0; ok && r.row.len && steps < REVERSE_STEPS; steps += r.row.len)
        ok = climb_row(&r);
    boxes->is_cut = r.row.len;
    free(r.row.items);
    free(r.next_row.items);
    pc_sparse_array_free(&r.branches);
    return ok;
}

bool pc_boxes_find(pc_boxes *boxes, const pc_profile *profile, const pc_box_options *options,
                   pc_error *err) {
    return (options->reverse ? find_reversed : find_forward)(boxes, profile, options) ||
           pc_fail_nomem(err);
}
