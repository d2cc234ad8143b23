/* A function takes its place once all its callers have theirs. Where a cycle allows none to, the
 * next is the one whose time is best explained by the callers placed so far; its other callers then
 * count as recursive. So heavy time never hangs from a light call.
 *
 * Python's exec shows why inner vertices are needed. It runs the script, and deep inside, every
 * imported module. With one vertex the modules would stand beside the script, not under import. */
#include "merge/transform/call_dag_toposort.h"

#include "base/priority_queue.h"

typedef struct {
    pc_call_dag_vertex vertex;
    uint32_t first_out, end_out; /* its edges */
    uint32_t twin;               /* its outer or inner visit, or PC_NONE */
    uint32_t position;           /* among the vertices, once it is placed */
    uint32_t waiting;            /* edges from callers that are not placed */
    bool is_placed, is_called, leads_to_cycle;
    pc_stat called, outside;           /* the sum of the function's edges, and its other calls */
    double needed, explained, pending; /* the weight of itself, and of placed and other callers */
} visit;

typedef struct {
    double merit;
    uint32_t visit;
} candidate;

typedef struct {
    pc_call_dag *flow;
    PC_VECTOR(visit) visits; /* the most time first, and then the inner ones */
    pc_call_dag_calls edges; /* by caller, the heaviest first */
    PC_VECTOR(candidate) heap;
    bool timed;
} search;

static int compare_visits(const void *left, const void *right, void *dictionary) {
    const pc_call_dag_vertex *a = &((const visit *)left)->vertex;
    const pc_call_dag_vertex *b = &((const visit *)right)->vertex;
    int order = PC_ORDER(b->stat.cumulative, a->stat.cumulative);
    return order ? order : pc_frame_compare(dictionary, a->frame, b->frame);
}

static int compare_edges(const void *left, const void *right) {
    const pc_call_dag_call *a = left;
    const pc_call_dag_call *b = right;
    int order = PC_ORDER(a->caller, b->caller);
    if (!order)
        order = PC_ORDER(b->stat.cumulative, a->stat.cumulative);
    return order ? order : PC_ORDER(a->callee, b->callee);
}

/* `index` gets each frame's place among the visits. A caller may have no stats of its own. */
static bool list_functions(search *s, const pc_dictionary *dictionary, const pc_values *values,
                           pc_sparse_array *index) {
    bool ok = true;
    for (size_t slot = 0; ok && slot < values->functions.len; slot++)
        ok = PC_TOUCH(index, uint32_t, values->functions.ids[slot]);
    for (size_t slot = 0; ok && slot < values->edges.len; slot++) {
        pc_edge key = dictionary->edges.items[values->edges.ids[slot]];
        ok = PC_TOUCH(index, uint32_t, key.caller) && PC_TOUCH(index, uint32_t, key.callee);
    }
    /* With room for the inner vertices, so that visits never move. */
    s->visits.items = PC_NEW_ARRAY(visit, 2 * index->len);
    if (!ok || !s->visits.items)
        return false;
    for (size_t slot = 0; slot < index->len; slot++) {
        const pc_stat *stat = PC_FIND(&values->functions, pc_stat, index->ids[slot]);
        s->visits.items[s->visits.len++] = (visit){
            {.frame = index->ids[slot], .stat = stat ? *stat : (pc_stat){0}}, .twin = PC_NONE};
    }
    qsort_r(s->visits.items, s->visits.len, sizeof(visit), compare_visits, (void *)dictionary);
    for (uint32_t i = 0; i < s->visits.len; i++) {
        uint32_t *place = PC_FIND(index, uint32_t, s->visits.items[i].vertex.frame);
        if (place)
            *place = i;
    }
    return true;
}

/* Time where there is any. The count is all that some edges have. */
static double weight(const pc_stat *stat) {
    return (double)PC_MAX(stat->cumulative, 0) + (double)PC_MAX(stat->primitive_calls, 1);
}

static bool list_edges(search *s, const pc_dictionary *dictionary, const pc_sparse_array *edges,
                       const pc_sparse_array *index) {
    for (size_t slot = 0; slot < edges->len; slot++) {
        pc_edge key = dictionary->edges.items[edges->ids[slot]];
        const uint32_t *caller = PC_FIND(index, uint32_t, key.caller);
        const uint32_t *callee = PC_FIND(index, uint32_t, key.callee);
        if (!caller || !callee ||
            !PC_PUSH(s->edges,
                     (pc_call_dag_call){*caller, *callee, PC_CELLS(edges, pc_stat)[slot]}))
            return false;
    }
    PC_SORT(s->edges, compare_edges);
    for (uint32_t id = 0, at = 0; id < s->visits.len; id++) {
        s->visits.items[id].first_out = at;
        for (; at < s->edges.len && s->edges.items[at].caller == id; at++) {
            const pc_call_dag_call *edge = &s->edges.items[at];
            visit *callee = &s->visits.items[edge->callee];
            pc_stat_add(&callee->called, &edge->stat);
            callee->waiting += edge->callee != id;
            callee->pending += edge->callee != id ? weight(&edge->stat) : 0;
        }
        s->visits.items[id].end_out = at;
    }
    return true;
}

/* Placing any other function early would lose callers and break no cycle. A depth-first search
 * finds them: those that call a function on its stack, or one of their own kind. */
static bool mark_cycles(search *s) {
    enum { UNSEEN, OPEN, DONE };
    uint8_t *states = PC_NEW_ARRAY(uint8_t, s->visits.len);
    uint32_t *followed = PC_NEW_ARRAY(uint32_t, s->visits.len);
    uint32_t *stack = PC_NEW_ARRAY(uint32_t, s->visits.len);
    bool ok = states && followed && stack;
    for (uint32_t start = 0; ok && start < s->visits.len; start++) {
        stack[0] = start;
        for (size_t len = states[start] == UNSEEN; len;) {
            uint32_t id = stack[len - 1];
            visit *v = &s->visits.items[id];
            states[id] = v->first_out + followed[id] < v->end_out ? OPEN : DONE;
            if (states[id] == DONE) {
                len--;
                continue;
            }
            uint32_t callee = s->edges.items[v->first_out + followed[id]].callee;
            if (states[callee] == UNSEEN) {
                stack[len++] = callee;
                continue;
            }
            v->leads_to_cycle |=
                callee != id && (states[callee] == OPEN || s->visits.items[callee].leads_to_cycle);
            followed[id]++;
        }
    }
    free(states);
    free(followed);
    free(stack);
    return ok;
}

static bool precedes(const candidate *a, const candidate *b) {
    return a->merit != b->merit ? a->merit > b->merit : a->visit < b->visit;
}

/* A visit's merit only rises, so its older entries in the heap do no harm. */
static bool nominate(search *s, uint32_t id) {
    const visit *v = &s->visits.items[id];
    if (v->waiting && !v->leads_to_cycle)
        return true;
    candidate entry = {v->waiting ? PC_MIN(v->explained / v->needed, 1) : 2, id};
    if (!PC_PUSH(s->heap, entry))
        return false;
    PC_PRIORITY_JOIN(s->heap, s->heap.len - 1, precedes);
    return true;
}

/* Gives an inner visit the callers that are still to come, and the edges that cannot have fitted
 * into the time of the outermost calls, provided that those callers have the time for them. */
static bool split(search *s, uint32_t id) {
    visit *outer = &s->visits.items[id];
    const pc_stat *stat = &outer->vertex.stat;
    if (outer->twin != PC_NONE || !outer->waiting || stat->calls <= stat->primitive_calls)
        return true;
    pc_value room = stat->cumulative - stat->self;
    uint32_t unfit = outer->first_out;
    for (; unfit < outer->end_out; unfit++) {
        const pc_call_dag_call *edge = &s->edges.items[unfit];
        pc_value time = edge->callee == id ? 0 : edge->stat.cumulative;
        if (time / 2 > room)
            break;
        room -= time;
    }
    visit inner = {outer->vertex,         unfit, outer->end_out, id, .waiting = outer->waiting,
                   .leads_to_cycle = true};
    double least = 0; /* nested edges overlap in all but their self time */
    for (uint32_t at = unfit; at < outer->end_out; at++) {
        inner.needed += weight(&s->edges.items[at].stat);
        least += (double)s->edges.items[at].stat.self;
    }
    if (unfit == outer->end_out ||
        outer->pending * 1.01 < PC_MAX(least, weight(&s->edges.items[unfit].stat)))
        return true;
    inner.needed = PC_MIN(inner.needed, outer->pending);
    inner.vertex.is_inner = true;
    outer->end_out = unfit;
    outer->twin = (uint32_t)s->visits.len;
    s->visits.items[s->visits.len++] = inner;
    return nominate(s, outer->twin);
}

/* Until the end, a call's callee is a visit. */
static bool follow(search *s, uint32_t caller, pc_call_dag_call call) {
    visit *callee = &s->visits.items[call.callee];
    if (callee->is_placed && callee->twin != PC_NONE && call.callee != call.caller &&
        !s->visits.items[callee->twin].is_placed)
        callee = &s->visits.items[call.callee = callee->twin];
    call.caller = caller;
    if (callee->is_placed)
        return PC_PUSH(s->flow->recursive, call);
    callee->waiting--;
    callee->is_called = true;
    callee->explained += weight(&call.stat);
    callee->pending -= weight(&call.stat);
    return PC_PUSH(s->flow->calls, call) && nominate(s, call.callee);
}

/* A guess at the time of calls from outside, for a recursive function: its edges overlap, so they
 * may seem to explain all of its time. */
static double unexplained_guess(const visit *v) {
    const pc_stat *all = &v->vertex.stat;
    if (!v->outside.calls || all->calls <= all->primitive_calls)
        return 0;
    return (double)PC_MAX(all->cumulative - v->outside.cumulative, 0) * (double)v->outside.calls /
           (double)PC_MAX(all->primitive_calls, v->outside.calls);
}

/* Calls from outside the profile have no edge, and are what the edges leave unexplained. Together
 * they hold all the time. */
static void find_outside_calls(search *s) {
    pc_value missing = 0;
    double guesses = 0;
    for (size_t id = 0; id < s->visits.len; id++) {
        visit *v = &s->visits.items[id];
        const pc_stat *all = &v->vertex.stat;
        pc_value calls = all->calls - v->called.calls;
        if (s->timed && calls > 0)
            v->outside = (pc_stat){calls, calls, all->self - v->called.self,
                                   PC_MAX(all->cumulative - v->called.cumulative, 0)};
        missing += all->self - v->outside.cumulative;
        guesses += unexplained_guess(v);
    }
    for (size_t id = 0; missing > 0 && guesses > 0 && id < s->visits.len; id++) {
        visit *v = &s->visits.items[id];
        pc_value more = pc_call_dag_part(missing, unexplained_guess(v) / guesses);
        v->outside.cumulative = PC_MIN(v->outside.cumulative + more, v->vertex.stat.cumulative);
    }
}

static bool place(search *s, uint32_t id) {
    visit *v = &s->visits.items[id];
    pc_call_dag *flow = s->flow;
    v->is_placed = true;
    if (v->vertex.is_inner && !v->is_called) { /* nothing re-entered it in time */
        v->position = s->visits.items[v->twin].position;
    } else {
        v->position = (uint32_t)flow->vertices.len;
        if (v->vertex.is_inner)
            flow->vertices.items[s->visits.items[v->twin].position].inner = v->position;
        pc_call_dag_call outside = {PC_NONE, id, v->outside};
        if (!PC_PUSH(flow->vertices, v->vertex) || !split(s, id) ||
            ((outside.stat.calls || !v->is_called) && !PC_PUSH(flow->calls, outside)))
            return false;
    }
    for (uint32_t at = v->first_out; at < v->end_out; at++)
        if (!follow(s, v->position, s->edges.items[at]))
            return false;
    return true;
}

static bool place_all(search *s) {
    find_outside_calls(s);
    for (uint32_t id = 0; id < s->visits.len; id++) {
        visit *v = &s->visits.items[id];
        v->needed = weight(&v->vertex.stat);
        v->explained = v->outside.calls ? weight(&v->outside) : 0;
        if (!nominate(s, id))
            return false;
    }
    while (s->heap.len) {
        uint32_t id = PC_PRIORITY_TAKE(s->heap, precedes).visit;
        if (!s->visits.items[id].is_placed && !place(s, id))
            return false;
    }
    return true;
}

static void settle_callees(const search *s, pc_call_dag_calls *calls) {
    for (size_t i = 0; i < calls->len; i++)
        calls->items[i].callee = s->visits.items[calls->items[i].callee].position;
}

bool pc_call_dag_toposort(pc_call_dag *flow, const pc_dictionary *dictionary,
                          const pc_values *values) {
    search s = {.flow = flow, .timed = values->traits & PC_TIMED_EDGES};
    pc_sparse_array index = {0};
    bool ok = list_functions(&s, dictionary, values, &index) &&
              list_edges(&s, dictionary, &values->edges, &index) && mark_cycles(&s) &&
              place_all(&s);
    if (ok) {
        settle_callees(&s, &flow->calls);
        settle_callees(&s, &flow->recursive);
    }
    pc_sparse_array_free(&index);
    free(s.visits.items);
    free(s.edges.items);
    free(s.heap.items);
    return ok;
}
