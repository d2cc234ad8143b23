/* Puts a trace's calls in the order in which they began. */
#include "proto/chrome/trace.h"

static int compare_events(const void *left, const void *right) {
    const pc_trace_event *a = left;
    const pc_trace_event *b = right;
    if (a->start != b->start)
        return PC_ORDER(a->start, b->start);
    return a->end != b->end ? PC_ORDER(b->end, a->end) : PC_ORDER(a->order, b->order);
}

static void sort_events(pc_trace_events *events) {
    size_t sorted = 1;
    while (sorted < events->len &&
           compare_events(&events->items[sorted - 1], &events->items[sorted]) < 0)
        sorted++;
    if (sorted < events->len)
        PC_SORT(*events, compare_events);
}

/* An end event need not have a name. If it has that of one of the innermost open calls, it ends
 * that call, and otherwise the innermost. */
static size_t find_ended(const pc_trace *trace, const pc_trace_event *events, const pc_ids *open,
                         const pc_trace_event *end) {
    enum { SEARCHED = 64 };
    uint32_t spelling = trace->function_keys.items[end->function].spelling;
    for (size_t at = open->len; at-- > 0 && open->len - at <= SEARCHED;)
        if (trace->function_keys.items[events[open->items[at]].function].spelling == spelling)
            return at;
    return open->len - 1;
}

/* A call that nothing ends lasts until the trace does. */
static bool pair_begin_end(pc_trace *trace, pc_trace_events *calls) {
    pc_ids open = {0};
    uint32_t kept = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < calls->len; i++) {
        pc_trace_event event = calls->items[i];
        if (event.phase == 'B') {
            event.end = trace->last;
            ok = PC_PUSH(open, kept);
        }
        if (event.phase != 'E') {
            calls->items[kept++] = event;
        } else if (open.len) {
            size_t at = find_ended(trace, calls->items, &open, &event);
            calls->items[open.items[at]].end = event.start;
            open.len--;
            memmove(open.items + at, open.items + at + 1, (open.len - at) * sizeof *open.items);
        } else {
            trace->unpaired++;
        }
    }
    calls->len = kept;
    trace->unfinished += open.len;
    free(open.items);
    return ok;
}

/* Of two calls with the same times, the first in the file is the caller, unless the tracer writes
 * each call as it returns. */
static bool is_written_on_return(const pc_trace_events *calls) {
    bool has_late_caller = false;
    for (size_t i = 1; i < calls->len; i++) {
        if (calls->items[i].end < calls->items[i - 1].end)
            return false;
        has_late_caller |= calls->items[i].start < calls->items[i - 1].start;
    }
    return has_late_caller;
}

bool pc_trace_sort(pc_trace *trace) {
    for (size_t i = 0; i < trace->tracks.len; i++) {
        pc_trace_track *track = &trace->tracks.items[i];
        pc_trace_events *calls = &track->calls;
        if (track->has_begin_end) {
            sort_events(calls);
            if (!pair_begin_end(trace, calls))
                return false;
        } else if (is_written_on_return(calls)) {
            for (size_t at = 0; at < calls->len; at++)
                calls->items[at].order = (uint32_t)(calls->len - at);
        }
        sort_events(calls);
    }
    return true;
}
