/* Orders the functions of a call graph, callers first.
 *
 * A function takes its place once all its callers have theirs. Where a cycle allows none to, the
 * next is the one whose time is best explained by the callers placed so far. So heavy time never
 * hangs from a light call. */
#include "merge/transform/call_dag.h"

#include "base/priority_queue.h"

typedef struct {
    pc_call_dag_vertex vertex;
    uint32_t first_out, end_out; /* its edges */
    uint32_t position;           /* among the vertices, once it is placed */
    uint32_t waiting;            /* edges from callers that are not placed */
    bool is_placed, is_called;
    pc_stat called, outside;    /* the sum of the function's edges, and its other calls */
    double needed, explained;   /* the weight of itself, and of its placed callers */
    double made;                /* the time of the edges from it to other functions */
    double unmeasured, guessed; /* for scale_guesses */
} visit;

typedef struct {
    double merit;
    uint32_t visit;
} candidate;

typedef struct {
    pc_call_dag *dag;
    PC_VECTOR(visit) visits; /* the most time first */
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
        order = PC_ORDER(b->edge_time, a->edge_time);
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
    s->visits.items = PC_NEW_ARRAY(visit, index->len);
    if (!ok || !s->visits.items)
        return false;
    for (size_t slot = 0; slot < index->len; slot++) {
        const pc_stat *stat = PC_FIND(&values->functions, pc_stat, index->ids[slot]);
        s->visits.items[s->visits.len++] =
            (visit){{.frame = index->ids[slot], .stat = stat ? *stat : (pc_stat){0}}};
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
    return (double)PC_MAX(stat->cumulative, 0) + (double)PC_MAX(pc_stat_primitive_calls(stat), 1);
}

/* Scales the guessed edges to each function, or else from it, so that they fill its time. A
 * recursive function's edges overlap, so they may come to more. */
static void scale_guesses(search *s, bool by_callee) {
    for (size_t id = 0; id < s->visits.len; id++) {
        visit *v = &s->visits.items[id];
        v->unmeasured = (double)(v->vertex.stat.cumulative - (by_callee ? 0 : v->vertex.stat.self));
        v->guessed = 0;
    }
    for (size_t i = 0; i < s->edges.len; i++) {
        const pc_call_dag_call *edge = &s->edges.items[i];
        visit *v = &s->visits.items[by_callee ? edge->callee : edge->caller];
        if (edge->caller != edge->callee && pc_call_dag_has_times(edge))
            v->unmeasured -= edge->edge_time;
        else if (edge->caller != edge->callee)
            v->guessed += edge->edge_time;
    }
    for (size_t i = 0; i < s->edges.len; i++) {
        pc_call_dag_call *edge = &s->edges.items[i];
        const visit *v = &s->visits.items[by_callee ? edge->callee : edge->caller];
        if (pc_call_dag_has_times(edge) || v->guessed <= 0 || edge->caller == edge->callee)
            continue;
        double scale = PC_MAX(v->unmeasured, 1) / v->guessed;
        edge->edge_time *= pc_call_dag_is_recursive(&v->vertex) ? PC_MAX(scale, 1) : scale;
    }
}

/* An edge that has only a count first gets that share of its callee's time. Such guesses are then
 * fitted to the callers and the callees in turn. */
static void guess_edge_times(search *s) {
    enum { ROUNDS = 20 };
    bool has_guesses = false;
    for (size_t i = 0; i < s->edges.len; i++) {
        pc_call_dag_call *edge = &s->edges.items[i];
        bool is_measured = s->timed && pc_stat_has_times(&edge->stat);
        edge->edge_time =
            is_measured ? (double)PC_MAX(edge->stat.cumulative, 0) : pc_call_dag_count_weight(edge);
        has_guesses |= !is_measured;
    }
    if (has_guesses)
        PC_SORT(s->edges, compare_edges); /* so that no sum depends on the order of ids */
    for (int round = 0; has_guesses && round < ROUNDS; round++) {
        scale_guesses(s, true);
        if (round + 1 < ROUNDS)
            scale_guesses(s, false);
    }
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
    guess_edge_times(s);
    PC_SORT(s->edges, compare_edges);
    for (uint32_t id = 0, at = 0; id < s->visits.len; id++) {
        s->visits.items[id].first_out = at;
        for (; at < s->edges.len && s->edges.items[at].caller == id; at++) {
            const pc_call_dag_call *edge = &s->edges.items[at];
            visit *callee = &s->visits.items[edge->callee];
            pc_stat_add(&callee->called, &edge->stat);
            callee->waiting += edge->callee != id;
            s->visits.items[id].made += edge->callee != id ? (double)edge->stat.cumulative : 0;
        }
        s->visits.items[id].end_out = at;
    }
    return true;
}

/* The state of Tarjan's search for one visit. */
typedef struct {
    uint32_t number;   /* from 1, in the order of discovery; PC_NONE once its component is known */
    uint32_t lowest;   /* the least number that it reaches */
    uint32_t followed; /* how many of its edges */
} search_mark;

/* Takes the component of `root` off the list of open visits. */
static void close_component(search *s, uint32_t root, search_mark *marks, pc_ids *open) {
    uint32_t cycle = open->items[open->len - 1] == root ? 0 : marks[root].number;
    uint32_t member;
    do {
        member = open->items[--open->len];
        marks[member].number = marks[member].lowest = PC_NONE;
        s->visits.items[member].vertex.cycle = cycle;
    } while (member != root);
}

/* Finds the strongly connected components. */
static bool mark_cycles(search *s) {
    search_mark *marks = PC_NEW_ARRAY(search_mark, s->visits.len);
    pc_ids path = {PC_NEW_ARRAY(uint32_t, s->visits.len)};
    pc_ids open = {PC_NEW_ARRAY(uint32_t, s->visits.len)};
    bool ok = marks && path.items && open.items;
    for (uint32_t start = 0, count = 0; ok && start < s->visits.len; start++) {
        if (!marks[start].number)
            path.items[path.len++] = start;
        while (path.len) {
            uint32_t id = path.items[path.len - 1];
            search_mark *mark = &marks[id];
            if (!mark->number) {
                mark->number = mark->lowest = ++count;
                open.items[open.len++] = id;
            }
            uint32_t edge = s->visits.items[id].first_out + mark->followed;
            if (edge == s->visits.items[id].end_out) {
                path.len--;
                if (mark->lowest == mark->number)
                    close_component(s, id, marks, &open);
            } else if (!marks[s->edges.items[edge].callee].number) {
                path.items[path.len++] = s->edges.items[edge].callee;
            } else {
                mark->lowest = PC_MIN(mark->lowest, marks[s->edges.items[edge].callee].lowest);
                mark->followed++;
            }
        }
    }
    free(marks);
    free(path.items);
    free(open.items);
    return ok;
}

static bool precedes(const candidate *a, const candidate *b) {
    return a->merit != b->merit ? a->merit > b->merit : a->visit < b->visit;
}

/* A visit's merit only rises, so its older entries in the heap do no harm. */
static bool nominate(search *s, uint32_t id) {
    const visit *v = &s->visits.items[id];
    if (v->waiting && !v->vertex.cycle) /* placing it early would break no cycle */
        return true;
    candidate entry = {v->waiting ? PC_MIN(v->explained / v->needed, 1) : 2, id};
    if (!PC_PUSH(s->heap, entry))
        return false;
    PC_PRIORITY_JOIN(s->heap, s->heap.len - 1, precedes);
    return true;
}

/* Until the end, a call's callee is a visit. */
static bool follow(search *s, uint32_t caller, pc_call_dag_call call) {
    visit *callee = &s->visits.items[call.callee];
    bool is_direct = call.caller == call.callee;
    call.caller = caller;
    if (is_direct)
        return PC_PUSH(s->dag->recursive, call);
    if (!PC_PUSH(s->dag->calls, call))
        return false;
    if (callee->is_placed)
        return true;
    callee->waiting--;
    callee->is_called = true;
    callee->explained += call.edge_time + pc_call_dag_count_weight(&call);
    return nominate(s, call.callee);
}

/* A guess at the time of calls from outside, for a recursive function: its edges overlap, so they
 * may seem to explain all of its time. */
static double unexplained_guess(const visit *v) {
    const pc_stat *all = &v->vertex.stat;
    if (!v->outside.calls || all->calls <= pc_stat_primitive_calls(all))
        return 0;
    return (double)PC_MAX(all->cumulative - v->outside.cumulative, 0) * (double)v->outside.calls /
           (double)PC_MAX(pc_stat_primitive_calls(all), v->outside.calls);
}

/* Of several functions with one name, such as the code that exec runs from strings, cProfile keeps
 * the stats and callers of one, but the callees of all. The lost callers count as outside ones. */
static bool was_overwritten(const visit *v) {
    return v->vertex.stat.calls && !pc_call_dag_is_recursive(&v->vertex) &&
           v->made > 2 * (double)v->vertex.stat.cumulative;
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
        if (was_overwritten(v))
            v->outside = (pc_stat){1, 1, 0, (pc_value)v->made - all->cumulative};
        missing += all->self - v->outside.cumulative;
        guesses += unexplained_guess(v);
    }
    for (size_t id = 0; missing > 0 && guesses > 0 && id < s->visits.len; id++) {
        visit *v = &s->visits.items[id];
        pc_value more = pc_call_dag_part(missing, unexplained_guess(v) / guesses);
        if (more > 0)
            v->outside.cumulative = PC_MIN(v->outside.cumulative + more, v->vertex.stat.cumulative);
    }
}

static bool place(search *s, uint32_t id) {
    visit *v = &s->visits.items[id];
    pc_call_dag *dag = s->dag;
    v->is_placed = true;
    v->position = (uint32_t)dag->vertices.len;
    if (!PC_PUSH(dag->vertices, v->vertex))
        return false;
    if ((v->outside.calls || !v->is_called) &&
        !PC_PUSH(dag->calls, (pc_call_dag_call){PC_NONE, id, v->outside,
                                                .edge_time = (double)v->outside.cumulative}))
        return false;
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

/* Turns the callees of `calls` from visits into vertices. */
static void renumber_callees(const search *s, pc_call_dag_calls *calls) {
    for (size_t i = 0; i < calls->len; i++)
        calls->items[i].callee = s->visits.items[calls->items[i].callee].position;
}

static bool order_functions(search *s) {
    if (!mark_cycles(s) || !place_all(s))
        return false;
    renumber_callees(s, &s->dag->calls);
    renumber_callees(s, &s->dag->recursive);
    return true;
}

bool pc_call_dag_toposort(pc_call_dag *graph, const pc_dictionary *dictionary,
                          const pc_values *values) {
    search s = {.dag = graph, .timed = values->traits & PC_TIMED_EDGES};
    pc_sparse_array index = {0};
    bool ok = list_functions(&s, dictionary, values, &index) &&
              list_edges(&s, dictionary, &values->edges, &index);
    pc_sparse_array_free(&index);
    ok = ok && order_functions(&s);
    free(s.visits.items);
    free(s.edges.items);
    free(s.heap.items);
    return ok;
}
