/* Works out which of a trace's threads are main threads, and which are in worker processes. */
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

/* A parent begins before its workers and ends after them. Without one, all processes are peers. */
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

bool pc_chrome_flag_tracks(pc_trace *trace) {
    processes all = {0};
    uint32_t *process_of = PC_NEW_ARRAY(uint32_t, trace->tracks.len);
    bool ok = process_of;
    for (size_t i = 0; ok && i < trace->tracks.len; i++)
        if (trace->tracks.items[i].calls.len)
            ok = add_track(&all, trace, i, &process_of[i]);
    uint32_t parent = find_parent(&all);
    for (size_t i = 0; ok && i < trace->tracks.len; i++)
        trace->tracks.items[i].flags = process_of[i] == parent ? 0 : PC_UNIT_WORKER;
    for (size_t i = 0; ok && i < all.list.len; i++)
        trace->tracks.items[all.list.items[i].main_track].flags |= PC_UNIT_MAIN;
    free(process_of);
    PC_KEYS_FREE(all.ids);
    free(all.list.items);
    return ok;
}
