/* Turns each thread's calls into stacks, and finds where it waited for a collective. */
#include "base/lower_bound.h"
#include "proto/chrome/convert.h"
#include "proto/common/event_stack.h"

/* A time in which a process had a collective running. */
typedef struct {
    int64_t process, start, end;
} collective;

typedef struct {
    const pc_trace *trace;
    pc_builder *dump;
    pc_error *err;
    PC_VECTOR(collective) collectives; /* sorted, and joined where they overlap */
    uint32_t blocked;                  /* the metric, if there are collectives */
    const pc_trace_track *track;
} converter;

static int compare_collectives(const void *left, const void *right) {
    const collective *a = left;
    const collective *b = right;
    return a->process != b->process ? PC_ORDER(a->process, b->process)
                                    : PC_ORDER(a->start, b->start);
}

static bool list_collectives(converter *c) {
    const pc_trace *trace = c->trace;
    for (size_t i = 0; i < trace->tracks.len; i++) {
        const pc_trace_track *track = &trace->tracks.items[i];
        for (size_t at = 0; at < track->calls.len; at++) {
            const pc_trace_event *call = &track->calls.items[at];
            if (trace->functions.items[call->function].role == PC_EVENT_COLLECTIVE &&
                !PC_PUSH(c->collectives, (collective){track->process, call->start, call->end}))
                return pc_fail_nomem(c->err);
        }
    }
    PC_SORT(c->collectives, compare_collectives);
    collective *all = c->collectives.items;
    size_t kept = 0;
    for (size_t i = 0; i < c->collectives.len; i++) {
        if (kept && all[kept - 1].process == all[i].process && all[kept - 1].end >= all[i].start)
            all[kept - 1].end = PC_MAX(all[kept - 1].end, all[i].end);
        else
            all[kept++] = all[i];
    }
    c->collectives.len = kept;
    if (!kept)
        return true;
    int64_t scale;
    c->blocked = pc_builder_metric(c->dump, pc_bytes_of("blocked"), pc_bytes_of("seconds"), &scale);
    return c->blocked != PC_NONE || pc_fail_nomem(c->err);
}

/* gloo runs a collective on a thread of its own, and PyTorch records nothing for the thread that
 * waits for it. That wait shows as a pause in an annotation or a built-in, while the collective
 * runs. A short pause is only the interpreter going from one operator to the next. */
static bool add_blocked(converter *c, pc_event_role role, uint32_t node, int64_t from, int64_t to) {
    enum { SHORTEST_WAIT_NS = 100000 };
    if (role != PC_EVENT_COLLECTIVE && (role != PC_EVENT_OPAQUE || to - from < SHORTEST_WAIT_NS))
        return true;
    const collective *all = c->collectives.items;
    int64_t process = c->track->process;
    size_t at = PC_LOWER_BOUND(c->collectives.len, i,
                               all[i].process < process ||
                                   (all[i].process == process && all[i].end <= from));
    for (; at < c->collectives.len && all[at].process == process && all[at].start < to; at++)
        if (!pc_chrome_add_time(c->trace, c->blocked, node, PC_MAX(from, all[at].start),
                                PC_MIN(to, all[at].end), c->err))
            return false;
    return true;
}

/* The stack's frames are the trace's functions. */
static uint32_t find_child(void *state, uint32_t parent, uint32_t function) {
    converter *c = state;
    uint32_t frame = c->trace->functions.items[function].frame;
    uint32_t node = pc_dictionary_node(c->dump->dictionary, parent, frame);
    if (node == PC_NONE)
        pc_error_set_nomem(c->err);
    return node;
}

static bool add_time(void *state, const pc_open_call *call, pc_value from, pc_value to) {
    converter *c = state;
    pc_event_role role = c->trace->functions.items[call->frame].role;
    return pc_chrome_add_time(c->trace, PC_TIME, call->path, (int64_t)from, (int64_t)to, c->err) &&
           add_blocked(c, role, call->path, (int64_t)from, (int64_t)to);
}

static bool add_call(void *state, const pc_open_call *call) {
    converter *c = state;
    /* A call that took no time on this path must show beside the times all the same. */
    return pc_builder_add(c->dump, PC_TIME, call->path, 0, c->err) &&
           pc_builder_add(c->dump, PC_CALLS, call->path, PC_ONE, c->err);
}

static const pc_event_handlers handlers = {find_child, add_time, add_call};

static bool add_track(converter *c, uint32_t *launchers) {
    pc_event_stack stack = {&handlers, c, c->err, PC_ROOT};
    if (c->trace->rank_count && !pc_builder_begin_rank(c->dump, c->track->rank, c->err))
        return false;
    pc_unit unit = {c->track->process, c->track->thread, c->track->name, c->track->flags,
                    .stack = PC_NONE,  .peer = -1,       .tag = -1};
    bool ok = pc_builder_begin_unit(c->dump, &unit, c->err);
    for (size_t i = 0; ok && i < c->track->calls.len; i++) {
        const pc_trace_event *call = &c->track->calls.items[i];
        ok = pc_event_stack_begin(&stack, call->start, call->function, call->end);
        if (!ok || call->launch == PC_NONE || launchers[call->launch] != PC_ROOT)
            continue;
        uint32_t node = pc_event_stack_top(&stack)->path;
        launchers[call->launch] = c->dump->dictionary->nodes.items[node].parent;
    }
    ok = ok && pc_event_stack_advance(&stack, c->trace->last);
    free(stack.open.items);
    return ok;
}

bool pc_chrome_add_threads(const pc_trace *trace, uint32_t *launchers, pc_error *err) {
    converter c = {trace, trace->dump, err};
    bool ok = list_collectives(&c);
    for (size_t i = 0; ok && i < trace->tracks.len; i++) {
        c.track = &trace->tracks.items[i];
        if (c.track->calls.len)
            ok = add_track(&c, launchers);
    }
    free(c.collectives.items);
    return ok && pc_builder_begin_unit(c.dump, NULL, err);
}
