/* Works out which of a trace's threads are main threads, and which are in worker processes or
 * other ranks. */
#include "merge/annotations.h"
#include "proto/chrome/convert.h"

typedef struct {
    int64_t first, last; /* of its calls */
    size_t main_track;
} process;

typedef struct {
    PC_KEYS(int64_t) ids;
    PC_VECTOR(process) list;
} processes;

/* On Linux the main thread has the id of its process. Elsewhere the first thread stands for it. */
static bool add_track(processes *all, const pc_trace *trace, size_t index, uint32_t *id) {
    const pc_trace_track *track = &trace->tracks.items[index];
    *id = PC_INTERN(all->ids, &track->process);
    if (*id == PC_NONE)
        return false;
    if (*id == all->list.len && !PC_PUSH(all->list, (process){INT64_MAX, INT64_MIN, index}))
        return false;
    process *own = &all->list.items[*id];
    int64_t first = track->calls.items[0].start;
    bool has_main = trace->tracks.items[own->main_track].thread == track->process;
    if (track->thread == track->process || (!has_main && first < own->first))
        own->main_track = index;
    own->first = PC_MIN(own->first, first);
    for (size_t i = 0; i < track->calls.len; i++)
        own->last = PC_MAX(own->last, track->calls.items[i].end);
    return true;
}

/* A parent begins before its workers and ends after them. Without one, all count as workers. */
static uint32_t find_parent(const processes *all) {
    const process *list = all->list.items;
    uint32_t first = 0;
    int64_t last = INT64_MIN;
    for (uint32_t i = 0; i < all->list.len; i++) {
        first = list[i].first < list[first].first ? i : first;
        last = PC_MAX(last, list[i].last);
    }
    return all->list.len && list[first].last == last ? first : PC_NONE;
}

/* `viztracer --combine` joins the traces of separate programs, and those are the ranks of a job. */
static bool count_ranks(pc_trace *trace, const processes *all) {
    size_t programs = trace->main_processes.len;
    /* The table grows if a process with calls is not among the main ones. */
    for (size_t i = 0; programs > 1 && i < all->ids.len; i++)
        if (PC_INTERN(trace->main_processes, &all->ids.items[i]) == PC_NONE)
            return false;
    bool has_ranks = programs > 1 && trace->main_processes.len == programs && all->ids.len > 1;
    for (size_t i = 0; i < trace->tracks.len; i++)
        has_ranks &= !trace->tracks.items[i].kernels.len;
    trace->rank_count = has_ranks ? (uint32_t)all->ids.len : 0;
    return true;
}

static bool add_span(const pc_trace *trace, int64_t first, int64_t last, pc_error *err) {
    pc_builder *dump = trace->dump;
    pc_value start = (pc_value)(first + trace->offset) * PC_NANOSECOND;
    if (trace->has_unix_time && !pc_builder_fact(dump, PC_NOTE_START, PC_LEAST, start, err))
        return false;
    pc_value span = (pc_value)(last - first) * PC_NANOSECOND;
    return pc_builder_fact(dump, PC_NOTE_DURATION, PC_SUM, span, err);
}

static bool add_spans(const pc_trace *trace, const processes *all, pc_error *err) {
    if (!trace->rank_count)
        return add_span(trace, trace->first, trace->last, err);
    for (uint32_t rank = 0; rank < all->list.len; rank++)
        if (!pc_builder_begin_rank(trace->dump, rank, err) ||
            !add_span(trace, all->list.items[rank].first, all->list.items[rank].last, err))
            return false;
    return true;
}

bool pc_chrome_add_processes(pc_trace *trace, pc_error *err) {
    processes all = {0};
    pc_trace_track *tracks = trace->tracks.items;
    bool ok = true;
    for (size_t i = 0; ok && i < trace->tracks.len; i++)
        if (tracks[i].calls.len)
            ok = add_track(&all, trace, i, &tracks[i].rank);
    ok = (ok && count_ranks(trace, &all)) || pc_fail_nomem(err);
    uint32_t parent = find_parent(&all);
    for (size_t i = 0; i < trace->tracks.len; i++)
        tracks[i].flags = trace->rank_count || tracks[i].rank == parent ? 0 : PC_UNIT_WORKER;
    for (size_t i = 0; i < all.list.len; i++)
        tracks[all.list.items[i].main_track].flags |= PC_UNIT_MAIN;
    ok = ok && add_spans(trace, &all, err);
    PC_KEYS_FREE(all.ids);
    free(all.list.items);
    return ok;
}
