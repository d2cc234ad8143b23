#include "proto/callgrind/paths.h"

#include "proto/callgrind/cycles.h"

/* An amount is split in proportion if it is at least this part of the total. */
enum { SPLIT_PARTS = 1000 };
/* These bound the tree of one event, whatever the graph. */
enum { VISITS_PER_CALL = 32, VISITS_ALWAYS = 1 << 18 };

typedef struct pc_callgrind_outlet {
    uint32_t call, callee;
    bool is_in_cycle, is_on_path;
    uint64_t left;
} outlet;

typedef struct pc_callgrind_vertex {
    uint32_t first, end; /* its outlets: those in a cycle first, and then the heaviest */
    uint32_t open;       /* those before this have nothing left */
    uint32_t branch;     /* of its calls from outside */
    uint64_t self_left;
    pc_value from_outside; /* what no recorded call accounts for */
} vertex;

/* A path that was taken. The events mostly take the same ones, and finding those among a few
 * siblings is much faster than in the dictionary. The first branch stands for none. */
typedef struct pc_callgrind_branch {
    uint32_t outlet, node;
    uint32_t first_child, sibling; /* in the order of their outlets */
} branch;

/* A visit offers its amount to the calls that can lead back to it, then to all in proportion, and
 * then what is left to any that takes it. */
typedef enum { CYCLES, SPLIT, REST } stage;

typedef struct pc_callgrind_visit {
    stage stage;
    uint32_t function, node;
    uint32_t branch, last_child;
    uint32_t next;  /* outlet */
    uint32_t entry; /* the outlet that led here, or PC_NONE */
    uint64_t left;
    double share; /* of what each outlet has left, in the stage SPLIT */
} visit;

static uint64_t cost_of(const pc_callgrind_paths *p, const pc_callgrind_costs *costs, size_t item) {
    return costs->items[item * p->graph->metrics.len + p->event];
}

static int compare_outlets(const void *left, const void *right) {
    const outlet *a = left;
    const outlet *b = right;
    if (a->is_in_cycle != b->is_in_cycle)
        return PC_ORDER(b->is_in_cycle, a->is_in_cycle);
    return a->left != b->left ? PC_ORDER(b->left, a->left) : PC_ORDER(a->call, b->call);
}

bool pc_callgrind_paths_init(pc_callgrind_paths *p) {
    const pc_callgrind_graph *graph = p->graph;
    p->of_function = PC_NEW_ARRAY(pc_callgrind_place, graph->functions.len);
    p->of_call = PC_NEW_ARRAY(pc_callgrind_place, graph->calls.len);
    p->vertices = PC_NEW_ARRAY(vertex, graph->functions.len);
    p->outlets = PC_NEW_ARRAY(outlet, graph->calls.len);
    if (!p->of_function || !p->of_call || !p->vertices || !p->outlets || !PC_EXTEND(p->branches, 1))
        return false;
    uint32_t *cycles = pc_callgrind_cycles(graph);
    if (!cycles)
        return false;
    for (size_t call = 0; call < graph->calls.len; call++)
        p->vertices[graph->calls.items[call].caller].end++;
    for (uint32_t function = 0, first = 0; function < graph->functions.len; function++) {
        vertex *v = &p->vertices[function];
        v->first = first;
        first += v->end;
        v->end = v->first;
    }
    for (uint32_t call = 0; call < graph->calls.len; call++) {
        pc_edge edge = graph->calls.items[call];
        p->outlets[p->vertices[edge.caller].end++] =
            (outlet){.call = call,
                     .callee = edge.callee,
                     .is_in_cycle = cycles[edge.caller] == cycles[edge.callee],
                     .left = cost_of(p, &graph->inclusive, call)};
    }
    free(cycles);
    for (const vertex *v = p->vertices; v < p->vertices + graph->functions.len; v++)
        qsort(p->outlets + v->first, v->end - v->first, sizeof(outlet), compare_outlets);
    return true;
}

void pc_callgrind_paths_free(pc_callgrind_paths *p) {
    free(p->of_function);
    free(p->of_call);
    free(p->vertices);
    free(p->outlets);
    free(p->stack.items);
    free(p->branches.items);
}

static void load_costs(pc_callgrind_paths *p) {
    const pc_callgrind_graph *graph = p->graph;
    pc_value total = 0;
    for (size_t function = 0; function < graph->functions.len; function++) {
        vertex *v = &p->vertices[function];
        v->open = v->first;
        v->self_left = cost_of(p, &graph->self, function);
        v->from_outside = v->self_left;
        total += v->self_left;
    }
    for (outlet *out = p->outlets; out < p->outlets + graph->calls.len; out++) {
        uint32_t caller = graph->calls.items[out->call].caller;
        out->left = caller == out->callee ? 0 : cost_of(p, &graph->inclusive, out->call);
        p->vertices[caller].from_outside += out->left;
        p->vertices[out->callee].from_outside -= out->left;
    }
    p->least_split = (uint64_t)PC_MIN(total / SPLIT_PARTS + 1, INT64_MAX);
    p->visits_left = VISITS_ALWAYS + VISITS_PER_CALL * graph->calls.len;
}

/* Passing cost down */

static uint32_t node_of(pc_callgrind_paths *p, uint32_t parent, uint32_t function) {
    return pc_dictionary_node(p->dump->dictionary, parent, p->graph->frames.items[function]);
}

/* 0 if memory ran out. */
static uint32_t add_branch(pc_callgrind_paths *p, uint32_t parent, uint32_t function,
                           branch added) {
    added.node = node_of(p, parent, function);
    return added.node != PC_NONE && PC_PUSH(p->branches, added) ? (uint32_t)p->branches.len - 1 : 0;
}

static uint32_t *link_after(pc_callgrind_paths *p, const visit *at) {
    return at->last_child ? &p->branches.items[at->last_child].sibling
                          : &p->branches.items[at->branch].first_child;
}

/* The branch of the outlet `entry`, which comes after those that the visit has taken. */
static uint32_t child_branch(pc_callgrind_paths *p, visit *at, uint32_t entry) {
    uint32_t id = *link_after(p, at);
    for (; id && p->branches.items[id].outlet < entry; id = p->branches.items[id].sibling)
        at->last_child = id;
    if (id && p->branches.items[id].outlet == entry)
        return id;
    id =
        add_branch(p, at->node, p->outlets[entry].callee, (branch){.outlet = entry, .sibling = id});
    if (id)
        *link_after(p, at) = id;
    return id;
}

static bool add_self(pc_callgrind_paths *p, uint32_t node, uint64_t cost, pc_error *err) {
    return !cost || pc_builder_add(p->dump, p->graph->metrics.items[p->event], node,
                                   (pc_value)cost * PC_ONE, err);
}

/* Gives the function itself as much of the visit's amount as it can take, up to `most`. */
static bool keep(pc_callgrind_paths *p, visit *at, uint64_t most, pc_error *err) {
    vertex *v = &p->vertices[at->function];
    uint64_t cost = PC_MIN(most, PC_MIN(at->left, v->self_left));
    at->left -= cost;
    v->self_left -= cost;
    return add_self(p, at->node, cost, err);
}

static uint64_t part_of(uint64_t cost, double share) {
    return share >= 1 ? cost : (uint64_t)((double)cost * share);
}

static double share_of(const pc_callgrind_paths *p, const vertex *v, uint64_t amount) {
    double left = (double)v->self_left;
    for (uint32_t at = v->open; at < v->end; at++)
        if (!p->outlets[at].is_in_cycle)
            left += (double)p->outlets[at].left;
    return left > 0 ? (double)amount / left : 0;
}

static void note_place(pc_callgrind_place *place, const visit *at) {
    if (at->left > place->amount)
        *place = (pc_callgrind_place){at->node, at->left};
}

static bool enter(pc_callgrind_paths *p, visit at, pc_error *err) {
    vertex *v = &p->vertices[at.function];
    if (!at.branch)
        return pc_fail_nomem(err);
    at.node = p->branches.items[at.branch].node;
    if (!p->event)
        note_place(&p->of_function[at.function], &at);
    if (!p->event && at.entry != PC_NONE)
        note_place(&p->of_call[p->outlets[at.entry].call], &at);
    while (v->open < v->end && !p->outlets[v->open].left)
        v->open++;
    at.next = v->open;
    return PC_PUSH(p->stack, at) || pc_fail_nomem(err);
}

/* What found no way down goes back to the caller, which does not try that call again. */
static void leave(pc_callgrind_paths *p) {
    visit done = p->stack.items[--p->stack.len];
    if (done.entry == PC_NONE)
        return;
    p->outlets[done.entry].is_on_path = false;
    if (done.left) {
        p->stack.items[p->stack.len - 1].left += done.left;
        p->outlets[done.entry].left = 0;
    }
}

static bool next_stage(pc_callgrind_paths *p, visit *at, pc_error *err) {
    const vertex *v = &p->vertices[at->function];
    if (at->stage == CYCLES && at->left >= p->least_split) {
        at->stage = SPLIT;
        at->share = share_of(p, v, at->left);
        return keep(p, at, part_of(v->self_left, at->share), err);
    }
    at->stage = REST;
    at->next = v->open;
    at->last_child = 0;
    return keep(p, at, UINT64_MAX, err);
}

/* How much of the visit's amount an outlet gets. */
static uint64_t amount_for(const pc_callgrind_paths *p, const visit *at, const outlet *out) {
    uint64_t amount = at->stage == SPLIT ? part_of(out->left, at->share) : out->left;
    if (out->is_on_path || (at->stage == SPLIT && amount < p->least_split))
        return 0;
    return PC_MIN(amount, at->left);
}

static bool step(pc_callgrind_paths *p, pc_error *err) {
    visit *at = &p->stack.items[p->stack.len - 1];
    const vertex *v = &p->vertices[at->function];
    while (at->left && at->next < v->end && p->visits_left) {
        outlet *out = &p->outlets[at->next];
        if (at->stage == CYCLES && !out->is_in_cycle)
            break;
        uint64_t amount = amount_for(p, at, out);
        at->next++;
        if (!amount)
            continue;
        at->left -= amount;
        out->left -= amount;
        out->is_on_path = true;
        p->visits_left--;
        visit next = {.function = out->callee, .entry = at->next - 1, .left = amount};
        next.branch = child_branch(p, at, next.entry);
        return enter(p, next, err);
    }
    if (at->left && at->stage != REST)
        return next_stage(p, at, err);
    leave(p);
    return true;
}

static bool pass_down(pc_callgrind_paths *p, uint32_t function, pc_error *err) {
    vertex *v = &p->vertices[function];
    if (v->from_outside <= 0)
        return true;
    if (!v->branch)
        v->branch = add_branch(p, PC_ROOT, function, (branch){0});
    visit first = {.function = function,
                   .branch = v->branch,
                   .entry = PC_NONE,
                   .left = (uint64_t)PC_MIN(v->from_outside, UINT64_MAX)};
    bool ok = enter(p, first, err);
    while (ok && p->stack.len)
        ok = step(p, err);
    return ok;
}

/* What the first event did not reach */

static bool place_callees(pc_callgrind_paths *p, pc_ids *queue) {
    for (size_t i = 0; i < queue->len; i++) {
        uint32_t caller = queue->items[i];
        for (uint32_t at = p->vertices[caller].first; at < p->vertices[caller].end; at++) {
            outlet out = p->outlets[at];
            uint32_t *node = &p->of_call[out.call].node;
            if (*node == PC_ROOT)
                *node = node_of(p, p->of_function[caller].node, out.callee);
            if (*node == PC_NONE)
                return false;
            if (p->of_function[out.callee].node != PC_ROOT)
                continue;
            p->of_function[out.callee].node = *node;
            if (!PC_PUSH(*queue, out.callee))
                return false;
        }
    }
    queue->len = 0;
    return true;
}

static bool place_the_rest(pc_callgrind_paths *p) {
    size_t count = p->graph->functions.len;
    pc_ids queue = {0};
    bool ok = true;
    for (uint32_t function = 0; ok && function < count; function++)
        if (p->of_function[function].node != PC_ROOT)
            ok = PC_PUSH(queue, function);
    ok = ok && place_callees(p, &queue);
    for (uint32_t function = 0; ok && function < count; function++) {
        uint32_t *node = &p->of_function[function].node;
        if (*node != PC_ROOT)
            continue;
        *node = node_of(p, PC_ROOT, function);
        ok = *node != PC_NONE && PC_PUSH(queue, function) && place_callees(p, &queue);
    }
    free(queue.items);
    return ok;
}

bool pc_callgrind_paths_add(pc_callgrind_paths *p, size_t event, pc_error *err) {
    size_t count = p->graph->functions.len;
    p->event = event;
    load_costs(p);
    for (uint32_t function = 0; function < count; function++)
        if (!pass_down(p, function, err))
            return false;
    if (!event && !place_the_rest(p))
        return pc_fail_nomem(err);
    for (size_t function = 0; function < count; function++)
        if (!add_self(p, p->of_function[function].node, p->vertices[function].self_left, err))
            return false;
    return true;
}
