#include "job/input/remote_probe.h"

#include "job/input/probe.h"
#include "job/rpc/collective.h"

typedef struct {
    pc_candidate file;
    uint32_t index; /* in rank 0's list */
    uint32_t owner; /* the position of the process that probes it */
} task;

typedef struct {
    const pc_topology *topology;
    bool thorough;
    PC_VECTOR(task) tasks; /* of the subtree, this process's first */
    pc_arena *arena;
} probing;

static void pack_tasks(const probing *p, uint32_t first, uint32_t end, pc_buffer *out) {
    for (size_t i = 0; i < p->tasks.len; i++) {
        const task *t = &p->tasks.items[i];
        if (t->owner < first || t->owner >= end)
            continue;
        pc_candidate_pack(&t->file, out);
        pc_pack_uint(out, t->index);
        pc_pack_uint(out, t->owner);
    }
    pc_pack_nil(out);
}

static void unpack_tasks(probing *p, pc_unpacker *in) {
    while (!in->failure && !pc_unpack_nil(in)) {
        task t = {pc_candidate_unpack(in, p->arena)};
        t.index = pc_unpack_below(in, PC_NONE);
        t.owner = pc_unpack_below(in, PC_NONE);
        pc_unpack_allocated(in, PC_PUSH(p->tasks, t));
    }
}

static void pack_request(const void *state, const pc_child *child, pc_buffer *out) {
    pc_pack_uint(out, ((const probing *)state)->thorough);
    pack_tasks(state, child->first, child->end, out);
}

static bool work(void *state, pc_error *err) {
    probing *p = state;
    size_t own = 0;
    for (; own < p->tasks.len && p->tasks.items[own].owner == p->topology->position; own++)
        if (!pc_probe(&p->tasks.items[own].file, p->thorough, p->arena, err))
            return false;
    p->tasks.len = own; /* the others come back from the children */
    return true;
}

static void pack_result(const void *state, pc_buffer *out) {
    pack_tasks(state, 0, PC_NONE, out);
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    unpack_tasks(state, in);
    return pc_unpack_finish(in, err);
}

static pc_collective step_of(probing *p) {
    return (pc_collective){PC_RPC_PROBE, p, pack_request, work, pack_result, absorb_result, NULL};
}

void pc_remote_probe_follow(pc_topology *topology, pc_unpacker *request) {
    pc_arena arena = {0};
    probing p = {topology, pc_unpack_uint(request), .arena = &arena};
    unpack_tasks(&p, request);
    pc_collective step = step_of(&p);
    pc_collective_follow(topology, &step, request);
    free(p.tasks.items);
    pc_arena_free(&arena);
}

static int compare_owners(const void *a, const void *b) {
    return PC_ORDER(((const task *)a)->owner, ((const task *)b)->owner);
}

bool pc_remote_probe(pc_topology *topology, pc_file_list *listing, const pc_ids *deferred,
                     bool thorough, pc_error *err) {
    if (!deferred->len)
        return true;
    probing p = {topology, thorough, .arena = &listing->arena};
    if (!PC_RESERVE(p.tasks, deferred->len))
        return pc_fail_nomem(err);
    pc_candidate *files = listing->files.items;
    for (size_t i = 0; i < deferred->len; i++) {
        uint32_t index = deferred->items[i];
        bool is_shared = listing->directories.items[files[index].directory].sightings >=
                         pc_topology_nodes(topology);
        size_t readers = is_shared ? (size_t)topology->size : pc_topology_neighbours(topology);
        p.tasks.items[p.tasks.len++] =
            (task){files[index], index, (uint32_t)(i * readers / deferred->len)};
    }
    PC_SORT(p.tasks, compare_owners);
    pc_collective step = step_of(&p);
    bool ok = pc_collective_run(topology, &step, err);
    for (size_t i = 0; ok && i < p.tasks.len; i++)
        files[p.tasks.items[i].index] = p.tasks.items[i].file;
    free(p.tasks.items);
    return ok;
}
