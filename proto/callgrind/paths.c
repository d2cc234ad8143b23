#include "proto/callgrind/paths.h"

#include "proto/callgrind/cycles.h"

/* An amount is split in proportion if it is at least this part of the total. */
enum { SPLIT_PARTS = 1000 };
/* These bound the tree of one event, whatever the graph. */
enum { VISITS_PER_CALL = 32, VISITS_ALWAYS = 1 << 18 };

/* A bit for each event. The events are independent of each other, but mostly take the same paths,
 * so one walk serves them all. */
typedef uint64_t event_set;

typedef struct {
    uint32_t call, callee;
    bool is_in_cycle, is_on_path;
    event_set events; /* of which it has something left */
    uint64_t first_cost;
} outgoing_call;

typedef struct {
    uint32_t first, end; /* its outgoing calls: those in a cycle first, and then the heaviest */
    uint32_t open;       /* those before this have nothing left */
} vertex;

/* A visit offers its amounts to the calls that can lead back to it, then to all in proportion, and
 * then what is left to any that takes it. */
typedef enum { CYCLES, SPLIT, REST } stage;

typedef struct {
    stage stage;
    uint32_t function, node;
    uint32_t next;    /* in `outgoing` */
    uint32_t entry;   /* the outgoing call that led here, or PC_NONE */
    event_set events; /* of which it has something left */
    event_set active; /* those that take part in this stage */
} visit;

/* A visit's amount of one event. */
typedef struct {
    uint64_t left;
    double share; /* of what each outgoing call has left, in the stage SPLIT */
} amount;

typedef struct {
    pc_callgrind_graph *graph; /* its costs are what is left to pass down */
    pc_builder *dump;
    pc_callgrind_paths *found;
    size_t event_count;
    uint64_t least_split[PC_CALLGRIND_EVENTS_MAX];
    size_t visits_left;
    vertex *vertices;        /* by function */
    pc_value *from_outside;  /* by function and event: what no recorded call accounts for */
    outgoing_call *outgoing; /* by caller */
    PC_VECTOR(visit) stack;
    PC_VECTOR(amount) amounts; /* by visit and event */
} walk;

static event_set only(size_t event) {
    return (event_set)1 << event;
}

static size_t first_of(event_set events) {
    return (size_t)__builtin_ctzll(events);
}

static uint64_t *left_of(const walk *w, const outgoing_call *out) {
    return &w->graph->inclusive.items[out->call * w->event_count];
}

static uint64_t *self_left_of(const walk *w, uint32_t function) {
    return &w->graph->self.items[function * w->event_count];
}

static amount *amounts_at(const walk *w, size_t depth) {
    return &w->amounts.items[depth * w->event_count];
}

static int compare_calls(const void *left, const void *right) {
    const outgoing_call *a = left;
    const outgoing_call *b = right;
    if (a->is_in_cycle != b->is_in_cycle)
        return PC_ORDER(b->is_in_cycle, a->is_in_cycle);
    return a->first_cost != b->first_cost ? PC_ORDER(b->first_cost, a->first_cost)
                                          : PC_ORDER(a->call, b->call);
}

static bool list_calls(walk *w) {
    const pc_callgrind_graph *graph = w->graph;
    uint32_t *cycles = pc_callgrind_cycles(graph);
    if (!cycles)
        return false;
    for (size_t call = 0; call < graph->calls.len; call++)
        w->vertices[graph->calls.items[call].caller].end++;
    for (uint32_t function = 0, first = 0; function < graph->functions.len; function++) {
        uint32_t count = w->vertices[function].end;
        w->vertices[function] = (vertex){first, first, first};
        first += count;
    }
    for (uint32_t call = 0; call < graph->calls.len; call++) {
        pc_edge edge = graph->calls.items[call];
        w->outgoing[w->vertices[edge.caller].end++] =
            (outgoing_call){.call = call,
                            .callee = edge.callee,
                            .is_in_cycle = cycles[edge.caller] == cycles[edge.callee],
                            .first_cost = graph->inclusive.items[call * w->event_count]};
    }
    free(cycles);
    for (const vertex *v = w->vertices; v < w->vertices + graph->functions.len; v++)
        if (v->end - v->first > 1)
            qsort(w->outgoing + v->first, v->end - v->first, sizeof(outgoing_call), compare_calls);
    return true;
}

static void load_costs(walk *w) {
    const pc_callgrind_graph *graph = w->graph;
    size_t count = w->event_count;
    for (size_t event = 0; event < count; event++) {
        pc_value total = 0;
        for (size_t at = event; at < graph->self.len; at += count) {
            w->from_outside[at] = graph->self.items[at];
            total += graph->self.items[at];
        }
        w->least_split[event] = (uint64_t)PC_MIN(total / SPLIT_PARTS + 1, INT64_MAX);
    }
    for (outgoing_call *out = w->outgoing; out < w->outgoing + graph->calls.len; out++) {
        uint32_t caller = graph->calls.items[out->call].caller;
        uint64_t *left = left_of(w, out);
        for (size_t event = 0; caller != out->callee && event < count; event++) {
            w->from_outside[caller * count + event] += left[event];
            w->from_outside[out->callee * count + event] -= left[event];
            out->events |= (event_set)(left[event] > 0) << event;
        }
    }
    w->visits_left = (VISITS_ALWAYS + VISITS_PER_CALL * graph->calls.len) * count;
}

/* Passing cost down */

static uint32_t node_of(const walk *w, uint32_t parent, uint32_t function) {
    return pc_dictionary_node(w->dump->dictionary, parent, w->graph->frames.items[function]);
}

static bool add_self(const walk *w, size_t event, uint32_t node, uint64_t cost, pc_error *err) {
    return !cost || pc_builder_add(w->dump, w->graph->metrics.items[event], node,
                                   (pc_value)cost * PC_ONE, err);
}

static uint64_t part_of(uint64_t cost, double share) {
    return share >= 1 ? cost : (uint64_t)((double)cost * share);
}

/* Gives the function itself its part of the visit's amounts. */
static bool take_self_cost(const walk *w, visit *at, amount *amounts, pc_error *err) {
    uint64_t *self_left = self_left_of(w, at->function);
    for (event_set rest = at->events & at->active; rest; rest &= rest - 1) {
        size_t event = first_of(rest);
        amount *own = &amounts[event];
        uint64_t most = at->stage == SPLIT ? part_of(self_left[event], own->share) : UINT64_MAX;
        uint64_t cost = PC_MIN(most, PC_MIN(own->left, self_left[event]));
        own->left -= cost;
        self_left[event] -= cost;
        at->events ^= (event_set)!own->left << event;
        if (!add_self(w, event, at->node, cost, err))
            return false;
    }
    return true;
}

static double share_of(const walk *w, uint32_t function, size_t event, uint64_t cost) {
    const vertex *v = &w->vertices[function];
    double left = (double)self_left_of(w, function)[event];
    for (const outgoing_call *out = w->outgoing + v->open; out < w->outgoing + v->end; out++)
        if (!out->is_in_cycle)
            left += (double)left_of(w, out)[event];
    return left > 0 ? (double)cost / left : 0;
}

static void note_place(pc_callgrind_place *place, uint32_t node, uint64_t cost) {
    if (cost > place->amount)
        *place = (pc_callgrind_place){node, cost};
}

/* Makes room for the amounts of the next visit. */
static bool make_room(walk *w) {
    return PC_EXTEND(w->amounts, (w->stack.len + 1) * w->event_count);
}

/* The visit's amounts are in their place already. */
static bool enter(walk *w, visit at, uint32_t parent, pc_error *err) {
    vertex *v = &w->vertices[at.function];
    at.node = node_of(w, parent, at.function);
    if (at.node == PC_NONE)
        return pc_fail_nomem(err);
    uint64_t first = at.events & only(0) ? amounts_at(w, w->stack.len)->left : 0;
    note_place(&w->found->of_function[at.function], at.node, first);
    if (at.entry != PC_NONE)
        note_place(&w->found->of_call[w->outgoing[at.entry].call], at.node, first);
    while (v->open < v->end && !w->outgoing[v->open].events)
        v->open++;
    at.next = v->open;
    at.active = at.events;
    return (PC_PUSH(w->stack, at) && make_room(w)) || pc_fail_nomem(err);
}

/* What found no way down goes back to the caller, which does not try that call again. */
static void leave(walk *w) {
    visit done = w->stack.items[--w->stack.len];
    if (done.entry == PC_NONE)
        return;
    outgoing_call *out = &w->outgoing[done.entry];
    out->is_on_path = false;
    out->events &= ~done.events;
    w->stack.items[w->stack.len - 1].events |= done.events;
    for (event_set rest = done.events; rest; rest &= rest - 1) {
        size_t event = first_of(rest);
        amounts_at(w, w->stack.len - 1)[event].left += amounts_at(w, w->stack.len)[event].left;
        left_of(w, out)[event] = 0;
    }
}

static bool next_stage(const walk *w, visit *at, amount *amounts, pc_error *err) {
    at->active = 0;
    for (event_set rest = at->stage == CYCLES ? at->events : 0; rest; rest &= rest - 1) {
        size_t event = first_of(rest);
        if (amounts[event].left < w->least_split[event])
            continue;
        at->active |= only(event);
        amounts[event].share = share_of(w, at->function, event, amounts[event].left);
    }
    at->stage = at->active ? SPLIT : REST;
    if (at->stage == REST) {
        at->active = at->events;
        at->next = w->vertices[at->function].open;
    }
    return take_self_cost(w, at, amounts, err);
}

/* Moves a call's part of the visit's amounts to the next visit. Returns the events that moved.
 */
static event_set pass_to_callee(const walk *w, visit *at, amount *amounts, outgoing_call *out) {
    uint64_t *left = left_of(w, out);
    event_set moved = 0;
    for (event_set rest = at->events & at->active & out->events; rest; rest &= rest - 1) {
        size_t event = first_of(rest);
        amount *own = &amounts[event];
        uint64_t cost = at->stage == SPLIT ? part_of(left[event], own->share) : left[event];
        if (at->stage == SPLIT && cost < w->least_split[event])
            continue;
        cost = PC_MIN(cost, own->left);
        own->left -= cost;
        left[event] -= cost;
        amounts[w->event_count + event].left = cost;
        at->events ^= (event_set)!own->left << event;
        out->events ^= (event_set)!left[event] << event;
        moved |= only(event);
    }
    return moved;
}

static bool step(walk *w, pc_error *err) {
    visit *at = &w->stack.items[w->stack.len - 1];
    amount *amounts = amounts_at(w, w->stack.len - 1);
    uint32_t end = w->vertices[at->function].end;
    while (at->events & at->active && at->next < end && w->visits_left) {
        outgoing_call *out = &w->outgoing[at->next];
        if (at->stage == CYCLES && !out->is_in_cycle)
            break;
        visit next = {.function = out->callee, .entry = at->next++};
        next.events = out->is_on_path ? 0 : pass_to_callee(w, at, amounts, out);
        if (!next.events)
            continue;
        out->is_on_path = true;
        w->visits_left--;
        return enter(w, next, at->node, err);
    }
    if (at->events && at->stage != REST)
        return next_stage(w, at, amounts, err);
    leave(w);
    return true;
}

static bool pass_down(walk *w, uint32_t function, pc_error *err) {
    const pc_value *costs = &w->from_outside[function * w->event_count];
    visit first = {.function = function, .entry = PC_NONE};
    for (size_t event = 0; event < w->event_count; event++) {
        if (costs[event] <= 0)
            continue;
        first.events |= only(event);
        amounts_at(w, 0)[event].left = (uint64_t)PC_MIN(costs[event], UINT64_MAX);
    }
    bool ok = !first.events || enter(w, first, PC_ROOT, err);
    while (ok && w->stack.len)
        ok = step(w, err);
    return ok;
}

/* What the first event did not reach */

static bool place_callees(const walk *w, pc_ids *queue) {
    for (size_t i = 0; i < queue->len; i++) {
        uint32_t caller = queue->items[i];
        for (uint32_t at = w->vertices[caller].first; at < w->vertices[caller].end; at++) {
            outgoing_call out = w->outgoing[at];
            uint32_t *node = &w->found->of_call[out.call].node;
            if (*node == PC_ROOT)
                *node = node_of(w, w->found->of_function[caller].node, out.callee);
            if (*node == PC_NONE)
                return false;
            if (w->found->of_function[out.callee].node != PC_ROOT)
                continue;
            w->found->of_function[out.callee].node = *node;
            if (!PC_PUSH(*queue, out.callee))
                return false;
        }
    }
    queue->len = 0;
    return true;
}

static bool place_the_rest(const walk *w) {
    size_t count = w->graph->functions.len;
    pc_ids queue = {0};
    bool ok = true;
    for (uint32_t function = 0; ok && function < count; function++)
        if (w->found->of_function[function].node != PC_ROOT)
            ok = PC_PUSH(queue, function);
    ok = ok && place_callees(w, &queue);
    for (uint32_t function = 0; ok && function < count; function++) {
        uint32_t *node = &w->found->of_function[function].node;
        if (*node != PC_ROOT)
            continue;
        *node = node_of(w, PC_ROOT, function);
        ok = *node != PC_NONE && PC_PUSH(queue, function) && place_callees(w, &queue);
    }
    free(queue.items);
    return ok;
}

static bool add_paths(walk *w, pc_error *err) {
    size_t count = w->graph->functions.len;
    load_costs(w);
    for (uint32_t function = 0; function < count; function++)
        if (!pass_down(w, function, err))
            return false;
    if (!place_the_rest(w))
        return pc_fail_nomem(err);
    for (uint32_t function = 0; function < count; function++)
        for (size_t event = 0; event < w->event_count; event++)
            if (!add_self(w, event, w->found->of_function[function].node,
                          self_left_of(w, function)[event], err))
                return false;
    return true;
}

bool pc_callgrind_paths_add(pc_callgrind_paths *paths, pc_callgrind_graph *graph, pc_builder *dump,
                            pc_error *err) {
    paths->of_function = PC_NEW_ARRAY(pc_callgrind_place, graph->functions.len);
    paths->of_call = PC_NEW_ARRAY(pc_callgrind_place, graph->calls.len);
    walk w = {.graph = graph,
              .dump = dump,
              .found = paths,
              .event_count = graph->metrics.len,
              .vertices = PC_NEW_ARRAY(vertex, graph->functions.len),
              .from_outside = PC_NEW_ARRAY(pc_value, graph->self.len),
              .outgoing = PC_NEW_ARRAY(outgoing_call, graph->calls.len)};
    bool is_ready = paths->of_function && paths->of_call && w.vertices && w.from_outside &&
                    w.outgoing && make_room(&w) && list_calls(&w);
    bool ok = is_ready ? add_paths(&w, err) : pc_fail_nomem(err);
    free(w.vertices);
    free(w.from_outside);
    free(w.outgoing);
    free(w.stack.items);
    free(w.amounts.items);
    return ok;
}

void pc_callgrind_paths_free(pc_callgrind_paths *paths) {
    free(paths->of_function);
    free(paths->of_call);
}
