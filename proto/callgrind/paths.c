#include "proto/callgrind/paths.h"

/* An amount is split in proportion if it is at least this part of the total. */
enum { SPLIT_PARTS = 10000 };
/* These bound the tree of one event, whatever the graph. */
enum { VISITS_PER_CALL = 32, VISITS_ALWAYS = 1 << 18 };

typedef struct pc_callgrind_outlet {
    uint32_t call, callee;
    uint64_t left;
} outlet;

typedef struct pc_callgrind_vertex {
    uint32_t first, end; /* its outlets, the heaviest first */
    uint32_t open;       /* those before this have nothing left */
    uint32_t branch;     /* of its calls from outside */
    bool is_on_path;
    uint64_t self_left;
    pc_value from_outside; /* what no recorded call accounts for */
} vertex;

/* A path that was taken. The events mostly take the same ones, and finding those among a few
 * siblings is much faster than in the dictionary. The first branch stands for none. */
typedef struct pc_callgrind_branch {
    uint32_t outlet, node;
    uint32_t first_child, sibling; /* in the order of their outlets */
} branch;

typedef struct pc_callgrind_visit {
    uint32_t function, node;
    uint32_t branch, last_child;
    uint32_t next;  /* outlet */
    uint32_t entry; /* the outlet that led here, or PC_NONE */
    uint64_t left;
    double share; /* of what each outlet has left, while it splits in proportion; else 0 */
} visit;

static uint64_t cost_of(const pc_callgrind_paths *p, const pc_callgrind_costs *costs, size_t item) {
    return costs->items[item * p->graph->metrics.len + p->event];
}

static int heaviest_first(const void *left, const void *right) {
    const outlet *a = left;
    const outlet *b = right;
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
            (outlet){call, edge.callee, cost_of(p, &graph->inclusive, call)};
    }
    for (const vertex *v = p->vertices; v < p->vertices + graph->functions.len; v++)
        qsort(p->outlets + v->first, v->end - v->first, sizeof(outlet), heaviest_first);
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
        if (!p->vertices[p->outlets[at].callee].is_on_path)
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
    v->is_on_path = true;
    while (v->open < v->end && !p->outlets[v->open].left)
        v->open++;
    at.next = v->open;
    at.share = at.left >= p->least_split ? share_of(p, v, at.left) : 0;
    if (!keep(p, &at, at.share > 0 ? part_of(v->self_left, at.share) : UINT64_MAX, err))
        return false;
    return PC_PUSH(p->stack, at) || pc_fail_nomem(err);
}

/* What found no way down goes back to the caller, which does not try that call again. */
static void leave(pc_callgrind_paths *p) {
    visit done = p->stack.items[--p->stack.len];
    p->vertices[done.function].is_on_path = false;
    if (done.left && done.entry != PC_NONE) {
        p->stack.items[p->stack.len - 1].left += done.left;
        p->outlets[done.entry].left = 0;
    }
}

/* How much of the visit's amount its next outlet gets. */
static uint64_t next_amount(const pc_callgrind_paths *p, const visit *at) {
    const outlet *out = &p->outlets[at->next];
    if (p->vertices[out->callee].is_on_path)
        return 0;
    uint64_t amount = at->share > 0 ? part_of(out->left, at->share) : out->left;
    return at->share > 0 && amount < p->least_split ? 0 : PC_MIN(amount, at->left);
}

/* A visit goes over its outlets twice: in proportion, and then with what that has left over. */
static bool step(pc_callgrind_paths *p, pc_error *err) {
    visit *at = &p->stack.items[p->stack.len - 1];
    const vertex *v = &p->vertices[at->function];
    while (at->left && at->next < v->end && p->visits_left) {
        uint64_t amount = next_amount(p, at);
        outlet *out = &p->outlets[at->next++];
        if (!amount)
            continue;
        at->left -= amount;
        out->left -= amount;
        p->visits_left--;
        visit next = {.function = out->callee, .entry = at->next - 1, .left = amount};
        next.branch = child_branch(p, at, next.entry);
        return enter(p, next, err);
    }
    if (at->share > 0) {
        at->share = 0;
        at->next = v->open;
        at->last_child = 0;
        return keep(p, at, UINT64_MAX, err);
    }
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
