#include "job/input/remote_stat.h"

#include "job/input/assign.h"
#include "job/input/probe.h"
#include "job/rpc/collective.h"

typedef struct {
    pc_topology *topology;
    pc_rpc_kind order;
    pc_input_files sources; /* of the subtree, in the order of their owners */
    pc_arena *arena;
    pc_file_statuses stamped;
} visit;

static void pack_order(const void *state, const pc_child *child, pc_buffer *out) {
    pc_input_files_pack_owned(&((const visit *)state)->sources, child->first, child->end, out);
}

static bool peek_own(void *state, pc_error *err) {
    visit *v = state;
    pc_input_files own = pc_input_files_owned(&v->sources, v->topology->position);
    v->sources.len = own.len; /* they are the first, and the others come back from the children */
    for (size_t i = 0; i < own.len; i++)
        if (!pc_probe_source(&own.items[i], v->arena, err))
            return false;
    return true;
}

static void pack_peeked(const void *state, pc_buffer *out) {
    pc_input_files_pack_owned(&((const visit *)state)->sources, 0, PC_NONE, out);
}

static bool absorb_peeked(void *state, pc_unpacker *in, pc_error *err) {
    visit *v = state;
    pc_input_files_unpack(&v->sources, v->arena, in);
    return pc_unpack_finish(in, err);
}

static bool stamp_own(void *state, pc_error *err) {
    visit *v = state;
    pc_input_files own = pc_input_files_owned(&v->sources, v->topology->position);
    for (size_t i = 0; i < own.len; i++) {
        pc_file_status file_status = {.index = own.items[i].index,
                                      .stamp = pc_file_id_at(own.items[i].real)};
        if (!pc_file_statuses_add(&v->stamped, file_status, err))
            return false;
    }
    return true;
}

static void pack_stamped(const void *state, pc_buffer *out) {
    pc_file_statuses_pack(&((const visit *)state)->stamped, out);
}

static bool absorb_stamped(void *state, pc_unpacker *in, pc_error *err) {
    return pc_file_statuses_absorb(&((visit *)state)->stamped, in, err);
}

static pc_collective step_of(visit *v) {
    if (v->order == PC_RPC_STAT)
        return (pc_collective){v->order,       v,   pack_order, stamp_own, pack_stamped,
                               absorb_stamped, NULL};
    return (pc_collective){v->order, v, pack_order, peek_own, pack_peeked, absorb_peeked, NULL};
}

static void free_visit(visit *v) {
    free(v->sources.items);
    pc_file_statuses_free(&v->stamped);
}

static void follow(pc_topology *topology, pc_rpc_kind kind, pc_unpacker *order) {
    pc_arena arena = {0};
    visit v = {.topology = topology, .order = kind, .arena = &arena};
    pc_input_files_unpack(&v.sources, &arena, order);
    pc_collective step = step_of(&v);
    pc_collective_follow(topology, &step, order);
    free_visit(&v);
    pc_arena_free(&arena);
}

void pc_remote_probe_follow(pc_topology *topology, pc_unpacker *order) {
    follow(topology, PC_RPC_PROBE, order);
}

void pc_remote_stat_follow(pc_topology *topology, pc_unpacker *order) {
    follow(topology, PC_RPC_STAT, order);
}

static bool send_along(visit *v, pc_input_file source, uint32_t index, uint32_t owner,
                       pc_error *err) {
    source.index = index;
    source.owner = owner;
    return PC_PUSH(v->sources, source) || pc_fail_nomem(err);
}

/* The results come back in any order. */
static bool lead(visit *v, pc_error *err) {
    PC_SORT(v->sources, pc_plan_compare_owners);
    pc_collective step = step_of(v);
    return !v->sources.len || pc_collective_run(v->topology, &step, err);
}

bool pc_remote_probe(pc_topology *topology, pc_file_list *listing, const pc_ids *deferred,
                     pc_error *err) {
    visit v = {.topology = topology, .order = PC_RPC_PROBE, .arena = &listing->arena};
    pc_input_file *sources = listing->sources.items;
    bool ok = true;
    for (size_t i = 0; ok && i < deferred->len; i++) {
        uint32_t index = deferred->items[i];
        bool is_shared = listing->directories.items[sources[index].directory].sightings >=
                         pc_topology_nodes(topology);
        size_t readers = is_shared ? (size_t)topology->size : pc_topology_neighbours(topology);
        ok = send_along(&v, sources[index], index, (uint32_t)(i * readers / deferred->len), err);
    }
    ok = ok && lead(&v, err);
    for (size_t i = 0; ok && i < v.sources.len; i++)
        sources[v.sources.items[i].index] = v.sources.items[i];
    free_visit(&v);
    return ok;
}

pc_file_id *pc_remote_stat(pc_topology *topology, const pc_directories *directories,
                           const pc_input_files *files, pc_error *err) {
    visit v = {.topology = topology, .order = PC_RPC_STAT};
    pc_file_id *stamps = PC_NEW_ARRAY(pc_file_id, files->len);
    bool ok = stamps || pc_fail_nomem(err);
    for (uint32_t i = 0; ok && i < files->len; i++) {
        const pc_input_file *file = &files->items[i];
        uint32_t node =
            file->directory < directories->len ? directories->items[file->directory].node : 0;
        if (node)
            ok = send_along(&v, *file, i, topology->node_starts.items[node], err);
        else
            stamps[i] = pc_file_id_at(file->real);
    }
    ok = ok && lead(&v, err);
    for (size_t i = 0; ok && i < v.stamped.list.len; i++)
        stamps[v.stamped.list.items[i].index] = v.stamped.list.items[i].stamp;
    free_visit(&v);
    if (ok)
        return stamps;
    free(stamps);
    return NULL;
}
