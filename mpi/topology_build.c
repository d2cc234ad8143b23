#include "mpi/topology_build.h"

#include "base/intern.h"
#include "mpi/message.h"
#include "mpi/reduce.h"
#include "mpi/scatter.h"

#include <math.h>
#include <unistd.h>

/* The ranks of each node. A key is the fields of a pc_node_id as bytes: view, kernel and host. */
typedef struct {
    pc_strings keys;
    PC_VECTOR(pc_member_node) nodes; /* by key */
} node_table;

enum { KERNEL_AT = sizeof(uint64_t), HOST_AT = 2 * sizeof(uint64_t) };

static void free_table(node_table *table) {
    for (size_t i = 0; i < table->nodes.len; i++)
        pc_rankset_free(&table->nodes.items[i].ranks);
    free(table->nodes.items);
    pc_strings_free(&table->keys);
}

/* NULL if memory ran out. */
static pc_rankset *ranks_of(node_table *table, pc_bytes key) {
    uint32_t id = pc_strings_intern(&table->keys, key);
    return id != PC_NONE && PC_EXTEND(table->nodes, (size_t)id + 1) ? &table->nodes.items[id].ranks
                                                                    : NULL;
}

static bool add_self(node_table *table, int rank, const pc_node_id *own) {
    pc_buffer key = {0};
    pc_buffer_add(&key, &own->view, sizeof own->view);
    pc_buffer_add(&key, &own->kernel, sizeof own->kernel);
    pc_buffer_add_text(&key, own->host);
    pc_rankset *ranks = key.failure ? NULL : ranks_of(table, pc_buffer_bytes(&key));
    pc_buffer_free(&key);
    return ranks && pc_rankset_add(ranks, (uint32_t)rank);
}

static void pack_table(const void *value, pc_buffer *out) {
    const node_table *table = value;
    pc_pack_map(out, table->nodes.len);
    for (size_t i = 0; i < table->nodes.len; i++) {
        pc_pack_bytes(out, table->keys.items[i]);
        pc_pack_ranks(out, &table->nodes.items[i].ranks);
    }
}

static bool absorb_table(void *value, pc_unpacker *in, pc_error *err) {
    pc_rankset theirs = {0};
    for (size_t left = pc_unpack_map(in); left && !in->failure; left--) {
        pc_bytes key = pc_unpack_bytes(in);
        theirs.len = 0;
        pc_unpack_ranks(in, &theirs);
        pc_unpack_require(in, key.len >= HOST_AT && theirs.len);
        pc_rankset *ours = ranks_of(value, key);
        pc_unpack_allocated(in, ours && pc_rankset_unite(ours, &theirs));
    }
    pc_rankset_free(&theirs);
    return pc_unpack_finish(in, err);
}

/* Leaves the whole table at rank 0. */
static bool gather_table(node_table *table, const pc_topology *topology, const pc_node_id *own,
                         pc_error *err) {
    if (!add_self(table, topology->rank, own))
        return pc_fail_nomem(err);
    pc_topology flat;
    bool ok = pc_topology_init_flat(&flat, topology->rank, topology->size, err);
    if (ok) {
        flat.timeout = topology->timeout;
        err->code = PC_OK;
        ok = pc_topology_reduce(&flat, &(pc_reducible){table, pack_table, absorb_table},
                                pc_topology_deadline(&flat), err);
        while (!ok && topology->rank > 0) /* rank 0 has been told, and ends the job */
            pause();
    }
    pc_topology_free(&flat);
    return ok;
}

/* How many processes the topology's nodes have; SIZE_MAX if one has none, or one that the job
 * lacks. */
static size_t count_members(const pc_topology *topology) {
    size_t count = 0;
    for (size_t i = 0; i < topology->nodes.len; i++) {
        const pc_rankset *ranks = &topology->nodes.items[i].ranks;
        if (!ranks->len || pc_rankset_end(ranks) > (uint32_t)topology->size)
            return SIZE_MAX;
        count += pc_rankset_size(ranks);
    }
    return count;
}

static int compare_lowest_ranks(const void *left, const void *right) {
    const pc_member_node *a = left;
    const pc_member_node *b = right;
    return PC_ORDER(a->ranks.items[0].first, b->ranks.items[0].first);
}

static bool place_root(pc_topology *topology, node_table *table, pc_error *err) {
    pc_strings machines = {0};
    bool ok = PC_EXTEND(topology->nodes, table->nodes.len);
    for (size_t i = 0; ok && i < table->nodes.len; i++) {
        pc_bytes key = table->keys.items[i];
        pc_member_node *node = &topology->nodes.items[i];
        node->ranks = table->nodes.items[i].ranks;
        table->nodes.items[i].ranks = (pc_rankset){0};
        node->host = pc_arena_copy(&topology->arena, pc_bytes_slice(key, HOST_AT, key.len));
        topology->largest_node =
            PC_MAX(topology->largest_node, (uint32_t)pc_rankset_size(&node->ranks));
        ok = node->host &&
             pc_strings_intern(&machines, pc_bytes_slice(key, KERNEL_AT, key.len)) != PC_NONE;
    }
    topology->machines = (uint32_t)machines.len;
    topology->node_count = (uint32_t)topology->nodes.len;
    pc_strings_free(&machines);
    if (!ok)
        return pc_fail_nomem(err);
    if (count_members(topology) != (size_t)topology->size)
        return pc_fail(err, PC_ERR_MALFORMED, "the processes disagree on who is in the job");
    PC_SORT(topology->nodes, compare_lowest_ranks);
    return pc_topology_link(topology, 0, err);
}

static void pack_position(const void *state, const pc_child *child, pc_buffer *out) {
    const pc_topology *topology = state;
    const uint32_t *starts = topology->node_starts.items;
    size_t first = 0;
    while (starts[first + 1] <= child->first)
        first++;
    size_t end = first;
    while (starts[end] < child->end)
        end++;
    pc_pack_uint(out, child->first);
    pc_pack_uint(out, topology->node + first);
    pc_pack_uint(out, topology->node_count);
    pc_pack_uint(out, topology->largest_node);
    pc_pack_uint(out, starts[first]);
    pc_pack_array(out, end - first);
    for (size_t i = first; i < end; i++)
        pc_pack_ranks(out, &topology->nodes.items[i].ranks);
}

static bool unpack_position(pc_topology *topology, pc_unpacker *in, pc_error *err) {
    size_t size = (size_t)topology->size;
    topology->position = pc_unpack_below(in, size);
    topology->node = pc_unpack_below(in, size);
    topology->node_count = pc_unpack_below(in, size + 1);
    topology->largest_node = pc_unpack_below(in, size + 1);
    uint32_t start = pc_unpack_below(in, size);
    size_t count = pc_unpack_array(in);
    pc_unpack_require(in, count > 0);
    pc_unpack_allocated(in, PC_EXTEND(topology->nodes, count));
    for (size_t i = 0; i < topology->nodes.len; i++)
        pc_unpack_ranks(in, &topology->nodes.items[i].ranks);
    if (!pc_unpack_finish(in, err))
        return false;
    size_t neighbours = pc_rankset_size(&topology->nodes.items[0].ranks);
    pc_unpack_require(in, count_members(topology) <= size - start);
    pc_unpack_require(in, topology->position >= start && topology->position - start < neighbours);
    return pc_unpack_finish(in, err) && pc_topology_link(topology, start, err);
}

static bool await_position(pc_topology *topology, pc_error *err) {
    pc_buffer message = {0};
    topology->parent = pc_message_await_anyone();
    pc_message_receive(topology->parent, &message, INFINITY);
    bool ok = pc_buffer_finish(&message, err) &&
              unpack_position(topology, &(pc_unpacker){.rest = pc_buffer_bytes(&message)}, err);
    pc_buffer_free(&message);
    return ok;
}

bool pc_topology_form(pc_topology *topology, int rank, int size, const pc_node_id *own,
                      double timeout, pc_error *err) {
    *topology = (pc_topology){.rank = rank, .size = size, .parent = -1, .timeout = timeout};
    node_table table = {0};
    bool ok = gather_table(&table, topology, own, err);
    if (ok)
        ok = rank == 0 ? place_root(topology, &table, err) : await_position(topology, err);
    free_table(&table);
    if (!ok)
        return false;
    return pc_topology_scatter(topology, pack_position, topology, pc_topology_deadline(topology),
                               err);
}
