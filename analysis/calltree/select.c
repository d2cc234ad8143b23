#include "analysis/calltree/select.h"

#include "base/cancel.h"
#include "base/priority_queue.h"
#include "merge/annotations.h"
#include "merge/tree_index.h"

/* Reversing takes a step for each frame of each stack, which in a deep tree is quadratic. */
enum { MAX_STEPS = 200000000 };

/* A child of a selected node. */
typedef struct {
    pc_value weight, offset;
    uint32_t parent, frame;
    uint32_t first, count; /* its node; in the reversed tree, its range of the stacks */
} candidate;

/* A stack that is being followed outwards. */
typedef struct {
    uint32_t leaf, next; /* nodes */
} stack;

typedef struct {
    pc_subtree *subtree;
    const pc_calltree *tree;
    const pc_subtree_options *options;
    double min_weights[PC_CALLTREE_METRICS];
    PC_VECTOR(candidate) children; /* of the node that was selected last */
    PC_VECTOR(candidate) queue;    /* a heap under max_nodes, and otherwise first in, first out */
    size_t queue_head;

    /* For the reversed tree. */
    stack *stacks, *spare;
    uint32_t *child_of; /* by frame: an index into `children` plus one, or 0 */
    size_t steps;
} selector;

static bool expand_node(selector *s, uint32_t node, pc_amounts *amounts) {
    const pc_calltree *tree = s->tree;
    for (size_t i = 0; i < tree->columns; i++)
        amounts[i] = (pc_amounts){tree->inclusive[i][node], pc_calltree_self(tree, i, node)};
    for (uint32_t child = tree->links[node].first_child; child;
         child = tree->links[child].next_sibling)
        if (!PC_PUSH(s->children, (candidate){tree->weights[0][child],
                                              .frame = tree->nodes[child].frame, .first = child}))
            return false;
    return true;
}

static int compare_frames(const void *left, const void *right) {
    return PC_ORDER(((const candidate *)left)->frame, ((const candidate *)right)->frame);
}

/* Gives each child its range of the parent's stacks, and moves those a frame outwards. Children
 * without weight are dropped. */
static void partition_stacks(selector *s, const candidate *parent) {
    const pc_node *nodes = s->tree->nodes;
    candidate *children = s->children.items;
    PC_SORT(s->children, compare_frames);
    uint32_t end = parent->first;
    for (uint32_t i = 0; i < s->children.len; i++) {
        children[i].first = end += children[i].count;
        s->child_of[children[i].frame] = i + 1;
    }
    for (uint32_t i = parent->first + parent->count; i-- > parent->first;) {
        stack here = s->stacks[i];
        if (here.next == PC_ROOT)
            continue;
        candidate *child = &children[s->child_of[nodes[here.next].frame] - 1];
        s->spare[--child->first] = (stack){here.leaf, nodes[here.next].parent};
    }
    memcpy(s->stacks + parent->first, s->spare + parent->first,
           (end - parent->first) * sizeof(stack));
    size_t kept = 0;
    for (size_t i = 0; i < s->children.len; i++) {
        s->child_of[children[i].frame] = 0;
        if (children[i].weight)
            children[kept++] = children[i];
    }
    s->children.len = kept;
}

static bool expand_stacks(selector *s, const candidate *parent, pc_amounts *amounts) {
    const pc_calltree *tree = s->tree;
    pc_value self[PC_CALLTREE_COLUMNS] = {0};
    s->steps += parent->count;
    for (uint32_t at = parent->first; at < parent->first + parent->count; at++) {
        stack here = s->stacks[at];
        for (size_t i = 0; i < tree->columns; i++) {
            self[i] = pc_calltree_self(tree, i, here.leaf);
            amounts[i].inclusive += self[i];
            if (here.next == PC_ROOT)
                amounts[i].self += self[i];
        }
        if (here.next == PC_ROOT)
            continue;
        uint32_t frame = tree->nodes[here.next].frame;
        if (!s->child_of[frame]) {
            if (!PC_PUSH(s->children, (candidate){.frame = frame}))
                return false;
            s->child_of[frame] = (uint32_t)s->children.len;
        }
        candidate *child = &s->children.items[s->child_of[frame] - 1];
        child->weight += pc_calltree_width(tree, self);
        child->count++;
    }
    partition_stacks(s, parent);
    return true;
}

static bool is_estimated(const selector *s, pc_call_path path) {
    const pc_profile *profile = s->tree->profile;
    if (s->options->reversed) /* a function's self value is measured; its callers are not */
        return path.depth > 1 && profile->values.traits & PC_ESTIMATED;
    uint32_t source = pc_calltree_source_of(s->tree, path.node).node;
    return source != PC_ROOT && pc_profile_find_note(profile, source, PC_NOTE_ESTIMATED) != PC_NONE;
}

/* Selects a candidate, and lists its children. */
static bool add_node(selector *s, candidate chosen, uint32_t depth) {
    pc_subtree *subtree = s->subtree;
    uint32_t index = (uint32_t)subtree->nodes.len;
    if (!PC_EXTEND(subtree->amounts, (index + (size_t)1) * s->tree->columns))
        return false;
    pc_amounts *amounts = pc_subtree_amounts(subtree, index);
    bool reversed = s->options->reversed;
    pc_call_path path = {reversed && depth ? s->stacks[chosen.first].leaf : chosen.first, depth};
    s->children.len = 0;
    if (!(reversed ? expand_stacks(s, &chosen, amounts) : expand_node(s, chosen.first, amounts)))
        return false;
    pc_value offset = chosen.offset;
    for (size_t i = 0; i < s->children.len; i++) {
        s->children.items[i].parent = index;
        s->children.items[i].offset = offset;
        offset += s->children.items[i].weight;
    }
    return PC_PUSH(subtree->nodes,
                   (pc_subtree_node){chosen.weight, chosen.offset, path, chosen.parent,
                                     chosen.frame, (uint32_t)s->children.len,
                                     is_estimated(s, path)});
}

static bool add_root(selector *s) {
    const pc_calltree *tree = s->tree;
    uint32_t top = s->options->top;
    candidate root = {tree->weights[0][top], 0, PC_NONE, tree->nodes[top].frame, top};
    if (!s->options->reversed)
        return add_node(s, root, 0);
    s->stacks = PC_NEW_ARRAY(stack, tree->len);
    s->spare = PC_NEW_ARRAY(stack, tree->len);
    s->child_of = PC_NEW_ARRAY(uint32_t, tree->profile->dictionary.frames.len);
    if (!s->stacks || !s->spare || !s->child_of)
        return false;
    for (uint32_t node = 0; node < tree->len; node++)
        if (pc_calltree_self(tree, 0, node) ||
            (tree->options.metric_count > 1 && pc_calltree_self(tree, 1, node)))
            s->stacks[root.count++] = (stack){node, node};
    return add_node(s, root, 0);
}

static bool add_path_to_focus(selector *s) {
    pc_subtree *subtree = s->subtree;
    const pc_subtree_options *options = s->options;
    pc_ids frames = {0};
    bool ok = pc_path_between(s->tree->nodes, options->top, options->focus.node, &frames);
    size_t len = options->reversed ? PC_MIN(frames.len, options->focus.depth) : frames.len;
    for (size_t step = 0; ok && step < len && s->steps < MAX_STEPS; step++) {
        uint32_t frame = frames.items[options->reversed ? frames.len - 1 - step : step];
        size_t at = 0;
        while (at < s->children.len && s->children.items[at].frame != frame)
            at++;
        if (at == s->children.len)
            break;
        candidate chosen = s->children.items[at];
        if (len - step > PC_FOCUS_ANCESTORS) { /* it replaces its parent, beneath the root */
            subtree->nodes.len = 1;
            subtree->amounts.len = s->tree->columns;
            chosen.parent = 0;
        }
        ok = add_node(s, chosen, (uint32_t)step + 1);
    }
    free(frames.items);
    subtree->focus = (uint32_t)subtree->nodes.len - 1;
    return ok;
}

static bool is_heavy_enough(const selector *s, const candidate *child) {
    if (child->weight < s->options->min_weight)
        return false;
    for (size_t i = 0; i < s->tree->weight_count; i++) {
        pc_value weight = i ? s->tree->weights[i][child->first] : child->weight;
        if (weight && (!s->min_weights[i] || (double)weight >= s->min_weights[i]))
            return true;
    }
    return false;
}

static bool precedes(const candidate *a, const candidate *b) {
    return a->weight != b->weight ? a->weight > b->weight : a->first < b->first;
}

static bool enqueue_children(selector *s) {
    for (size_t i = 0; i < s->children.len; i++) {
        if (!is_heavy_enough(s, &s->children.items[i]))
            continue;
        if (!PC_PUSH(s->queue, s->children.items[i]))
            return false;
        if (s->options->max_nodes)
            PC_PRIORITY_JOIN(s->queue, s->queue.len - 1, precedes);
    }
    return true;
}

static bool add_descendants(selector *s) {
    pc_subtree *subtree = s->subtree;
    const pc_subtree_options *options = s->options;
    uint32_t focus_depth = subtree->nodes.items[subtree->focus].path.depth;
    uint32_t depth = focus_depth; /* of the node that was selected last */
    s->steps = 0;
    for (size_t count = 1; count != options->max_nodes; count++) {
        bool is_deepest = options->max_depth && depth - focus_depth == options->max_depth;
        if (!is_deepest && !enqueue_children(s))
            return false;
        if (s->queue_head == s->queue.len)
            break;
        subtree->is_cut = s->steps >= MAX_STEPS;
        if (subtree->is_cut)
            break;
        candidate chosen = options->max_nodes ? PC_PRIORITY_TAKE(s->queue, precedes)
                                              : s->queue.items[s->queue_head++];
        depth = subtree->nodes.items[chosen.parent].path.depth + 1;
        if (pc_is_cancelled(count - 1) || !add_node(s, chosen, depth))
            return false;
    }
    return true;
}

/* Takes the selected children off each node's `others` and `other`. */
static void count_others(pc_subtree *subtree) {
    for (size_t index = 0; index < subtree->nodes.len; index++) {
        uint32_t parent = subtree->nodes.items[index].parent;
        pc_amounts *amounts = pc_subtree_amounts(subtree, index);
        for (size_t i = 0; i < subtree->tree->columns; i++) {
            amounts[i].other = amounts[i].inclusive - amounts[i].self;
            if (index)
                pc_subtree_amounts(subtree, parent)[i].other -= amounts[i].inclusive;
        }
        if (index)
            subtree->nodes.items[parent].others--;
    }
}

/* Growing the lists for a whole, large tree would leave as much memory behind as they take. */
static bool reserve_if_whole(selector *s) {
    const pc_subtree_options *options = s->options;
    bool is_part = options->reversed || options->top || options->focus.node || options->max_nodes ||
                   options->max_depth || options->min_weight || options->min_share > 0;
    size_t len = s->tree->len;
    return is_part || (PC_RESERVE(s->subtree->nodes, len) && PC_RESERVE(s->queue, len) &&
                       PC_RESERVE(s->subtree->amounts, len * s->tree->columns));
}

bool pc_subtree_select(pc_subtree *subtree, const pc_calltree *tree,
                       const pc_subtree_options *options, pc_error *err) {
    static const double rounding = 1 - 1e-12; /* 28 of 100 is at least 28% */
    *subtree = (pc_subtree){tree, .is_reversed = options->reversed};
    selector s = {subtree, tree, options};
    for (size_t i = 0; i < tree->weight_count; i++)
        s.min_weights[i] = options->min_share * (double)tree->weights[i][options->whole] * rounding;
    bool ok = reserve_if_whole(&s) && add_root(&s) && add_path_to_focus(&s) && add_descendants(&s);
    free(s.children.items);
    free(s.queue.items);
    free(s.stacks);
    free(s.spare);
    free(s.child_of);
    if (!ok) {
        pc_subtree_free(subtree);
        return pc_fail_nomem(err);
    }
    count_others(subtree);
    return true;
}

void pc_subtree_free(pc_subtree *subtree) {
    free(subtree->nodes.items);
    free(subtree->amounts.items);
    *subtree = (pc_subtree){0};
}

bool pc_subtree_spread(const pc_subtree *subtree, size_t index, pc_spread_summary *spread) {
    const pc_calltree *tree = subtree->tree;
    pc_calltree_source source = pc_calltree_source_of(tree, subtree->nodes.items[index].path.node);
    if (subtree->is_reversed || source.is_joined || tree->options.timeline)
        return false;
    return pc_profile_spread(tree->profile, tree->population, tree->options.metrics[0], PC_BY_NODE,
                             source.node, pc_subtree_amounts(subtree, index)->inclusive, spread);
}
