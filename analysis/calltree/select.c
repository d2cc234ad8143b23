#include "analysis/calltree/select.h"

#include "analysis/memory/resample.h"
#include "base/priority_queue.h"

/* Inverting takes a step for each frame of each stack, which in a deep tree is quadratic. */
enum { MOST_STEPS = 300000000 };

/* A child that may become a row. */
typedef struct {
    double weight;
    uint32_t parent, frame;
    uint32_t first, count; /* its node; in the inverse, a run of the stacks */
} bud;

/* A stack that is being followed outwards. */
typedef struct {
    uint32_t leaf, next; /* nodes */
} stack;

typedef struct {
    pc_sketch *sketch;
    const pc_terrain *terrain;
    bool inverted;
    PC_VECTOR(bud) buds;
    size_t heaped; /* so many of them are in heap order */
    stack *stacks, *spare;
    uint32_t *bud_of; /* by frame, while a row's stacks are shared out; 0 for none */
    size_t steps;
} drawing;

static bool precedes(const bud *a, const bud *b) {
    if (a->weight != b->weight)
        return a->weight > b->weight;
    return a->parent != b->parent ? a->parent < b->parent : a->frame < b->frame;
}

static bud take_heaviest(drawing *d) {
    for (; d->heaped < d->buds.len; d->heaped++)
        PC_PRIORITY_JOIN(d->buds, d->heaped, precedes);
    d->heaped--;
    return PC_PRIORITY_TAKE(d->buds, precedes);
}

static bool open_node(drawing *d, pc_sketch_row *row, uint32_t index, uint32_t node) {
    const pc_terrain *terrain = d->terrain;
    size_t measures = terrain->measures;
    row->place.node = node;
    row->self = terrain->self[node * measures + PC_VALUE];
    memcpy(row->sums, terrain->inclusive + node * measures, measures * sizeof(double));
    for (uint32_t child = node + 1; child < terrain->tree.end[node];
         child = terrain->tree.end[child]) {
        double weight = terrain->inclusive[child * measures + PC_WEIGHT];
        if (weight > 0 &&
            !PC_PUSH(d->buds, (bud){weight, index, terrain->tree.nodes[child].frame, child}))
            return false;
    }
    return true;
}

/* Orders a run of stacks by the buds from `first_bud` on, and moves each a frame outwards. */
static void share_out(drawing *d, bud run, size_t first_bud) {
    const pc_node *nodes = d->terrain->tree.nodes;
    uint32_t end = run.first;
    for (size_t i = first_bud; i < d->buds.len; i++)
        d->buds.items[i].first = end += d->buds.items[i].count;
    for (uint32_t i = run.first + run.count; i-- > run.first;) {
        stack here = d->stacks[i];
        if (here.next == PC_ROOT)
            continue;
        bud *to = &d->buds.items[d->bud_of[nodes[here.next].frame] - 1];
        d->spare[--to->first] = (stack){here.leaf, nodes[here.next].parent};
    }
    memcpy(d->stacks + run.first, d->spare + run.first, (end - run.first) * sizeof(stack));
    for (size_t i = first_bud; i < d->buds.len; i++)
        d->bud_of[d->buds.items[i].frame] = 0;
}

static bool open_stacks(drawing *d, pc_sketch_row *row, uint32_t index, bud run) {
    const pc_terrain *terrain = d->terrain;
    size_t first_bud = d->buds.len;
    row->place.node = row->place.depth ? d->stacks[run.first].leaf : PC_ROOT;
    d->steps += run.count;
    for (const stack *here = d->stacks + run.first; here < d->stacks + run.first + run.count;
         here++) {
        const double *own = terrain->self + here->leaf * terrain->measures;
        for (size_t i = 0; i < terrain->measures; i++)
            row->sums[i] += own[i];
        if (here->next == PC_ROOT) {
            row->self += own[PC_VALUE];
            continue;
        }
        uint32_t frame = terrain->tree.nodes[here->next].frame;
        if (!d->bud_of[frame]) {
            if (!PC_PUSH(d->buds, (bud){0, index, frame}))
                return false;
            d->bud_of[frame] = (uint32_t)d->buds.len;
        }
        d->buds.items[d->bud_of[frame] - 1].weight += own[PC_WEIGHT];
        d->buds.items[d->bud_of[frame] - 1].count++;
    }
    share_out(d, run, first_bud);
    return true;
}

/* Makes a row of a bud, and buds of its children. */
static bool unfold(drawing *d, bud chosen, uint32_t depth) {
    pc_sketch_row row = {chosen.parent, chosen.frame, {.depth = depth}};
    uint32_t index = (uint32_t)d->sketch->len;
    size_t before = d->buds.len;
    if (!(d->inverted ? open_stacks(d, &row, index, chosen)
                      : open_node(d, &row, index, chosen.first)))
        return false;
    row.more = (uint32_t)(d->buds.len - before);
    if (index)
        d->sketch->items[chosen.parent].more--;
    return PC_PUSH(*d->sketch, row);
}

static bool unfold_root(drawing *d) {
    const pc_terrain *terrain = d->terrain;
    bud root = {.parent = PC_NONE, .frame = PC_NONE};
    if (d->inverted) {
        d->stacks = PC_NEW_ARRAY(stack, terrain->tree.len);
        d->spare = PC_NEW_ARRAY(stack, terrain->tree.len);
        d->bud_of = PC_NEW_ARRAY(uint32_t, terrain->profile->dictionary.frames.len);
        if (!d->stacks || !d->spare || !d->bud_of)
            return false;
        for (uint32_t node = 0; node < terrain->tree.len; node++)
            if (terrain->self[node * terrain->measures + PC_WEIGHT] > 0)
                d->stacks[root.count++] = (stack){node, node};
    }
    return unfold(d, root, 0);
}

static bool descend(drawing *d, pc_place focus) {
    pc_ids path = {0};
    bool ok = pc_path_between(d->terrain->tree.nodes, PC_ROOT, focus.node, &path);
    size_t len = d->inverted ? PC_MIN(path.len, focus.depth) : path.len;
    for (size_t step = 0; ok && step < len && d->steps < MOST_STEPS; step++) {
        uint32_t frame = path.items[d->inverted ? path.len - 1 - step : step];
        size_t at = 0;
        while (at < d->buds.len && d->buds.items[at].frame != frame)
            at++;
        if (at == d->buds.len)
            break;
        bud chosen = d->buds.items[at];
        d->buds.len = 0;
        if (step && len - step > PC_SKETCH_ANCESTORS) { /* it takes its parent's row */
            d->sketch->len = 1;
            d->sketch->items[chosen.parent = 0].more++;
        }
        ok = unfold(d, chosen, (uint32_t)step + 1);
    }
    free(path.items);
    return ok;
}

static bool spread_out(drawing *d, uint32_t budget) {
    pc_sketch *sketch = d->sketch;
    sketch->focus = (uint32_t)sketch->len - 1;
    uint32_t deepest = sketch->items[sketch->focus].place.depth + PC_SKETCH_DEPTH;
    for (d->steps = 0; budget && d->buds.len && d->steps < MOST_STEPS; budget--) {
        bud chosen = take_heaviest(d);
        uint32_t depth = sketch->items[chosen.parent].place.depth + 1;
        if (!unfold(d, chosen, depth))
            return false;
        if (depth == deepest)
            d->buds.len = d->heaped;
    }
    return true;
}

bool pc_sketch_draw(pc_sketch *sketch, const pc_terrain *terrain, const pc_sketch_options *options,
                    pc_error *err) {
    drawing d = {sketch, terrain, options->inverted};
    bool ok = unfold_root(&d) && descend(&d, options->focus) && spread_out(&d, options->budget);
    free(d.buds.items);
    free(d.stacks);
    free(d.spare);
    free(d.bud_of);
    return ok || pc_fail_nomem(err);
}
