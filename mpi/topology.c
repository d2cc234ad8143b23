#include "mpi/topology.h"

#include "base/clock.h"
#include "base/intern.h"

#include <math.h>

enum { HOSTS_SHOWN = 8 };
static const double grace_per_level = 0.2;

void pc_topology_free(pc_topology *topology) {
    for (size_t i = 0; i < topology->nodes.len; i++)
        pc_rankset_free(&topology->nodes.items[i].ranks);
    free(topology->nodes.items);
    free(topology->node_starts.items);
    pc_arena_free(&topology->arena);
    pc_rankset_free(&topology->silent);
    *topology = (pc_topology){0};
}

static unsigned bits_in(uint32_t count) {
    unsigned bits = 0;
    while ((1ULL << bits) < count)
        bits++;
    return bits;
}

/* In a binomial tree of `count` members, the distance from member `index` to its largest child. */
static uint32_t first_step(uint32_t index, uint32_t count) {
    return (index ? index & -index : 1U << bits_in(count)) / 2;
}

static int nth_rank(const pc_rankset *ranks, uint32_t n) {
    const pc_range *range = ranks->items;
    for (; n > range->last - range->first; range++)
        n -= range->last - range->first + 1;
    return (int)(range->first + n);
}

static void link_nodes(pc_topology *topology) {
    const uint32_t *starts = topology->node_starts.items;
    for (size_t step = first_step(topology->node, topology->node_count); step; step /= 2)
        if (step < topology->nodes.len)
            topology->children[topology->child_count++] =
                (pc_child){nth_rank(&topology->nodes.items[step].ranks, 0), starts[step],
                           starts[PC_MIN(2 * step, topology->nodes.len)], true};
}

static void link_neighbours(pc_topology *topology, uint32_t local) {
    uint32_t count = pc_topology_neighbours(topology);
    for (uint32_t step = first_step(local, count); step; step /= 2)
        if (local + step < count)
            topology->children[topology->child_count++] = (pc_child){
                nth_rank(&topology->nodes.items[0].ranks, local + step), topology->position + step,
                topology->position + PC_MIN(2 * step, count - local)};
}

bool pc_topology_link(pc_topology *topology, uint32_t start, pc_error *err) {
    if (!PC_EXTEND(topology->node_starts, topology->nodes.len + 1))
        return pc_fail_nomem(err);
    uint32_t *starts = topology->node_starts.items;
    starts[0] = start;
    for (size_t i = 0; i < topology->nodes.len; i++)
        starts[i + 1] = starts[i] + (uint32_t)pc_rankset_size(&topology->nodes.items[i].ranks);
    uint32_t local = topology->position - start;
    if (local == 0)
        link_nodes(topology);
    link_neighbours(topology, local);
    topology->height = bits_in(topology->largest_node) + bits_in(topology->node_count) -
                       (unsigned)(__builtin_popcount(local) + __builtin_popcount(topology->node));
    return true;
}

bool pc_topology_init_flat(pc_topology *topology, int rank, int size, pc_error *err) {
    *topology = (pc_topology){.rank = rank,
                              .size = size,
                              .position = (uint32_t)rank,
                              .node_count = 1,
                              .largest_node = (uint32_t)size,
                              .machines = 1,
                              .parent = rank ? rank & (rank - 1) : -1};
    if (!PC_EXTEND(topology->nodes, 1) ||
        !pc_rankset_add_range(&topology->nodes.items[0].ranks, 0, (uint32_t)size - 1))
        return pc_fail_nomem(err);
    return pc_topology_link(topology, 0, err);
}

double pc_topology_deadline(const pc_topology *topology) {
    return topology->timeout
               ? pc_clock_now() + topology->timeout + topology->height * grace_per_level
               : INFINITY;
}

void pc_topology_describe_ranks(const pc_topology *topology, const pc_rankset *ranks,
                                pc_buffer *out) {
    pc_buffer_add_text(out, "MPI ");
    pc_rankset_describe(ranks, out);
    pc_strings hosts = {0};
    for (size_t i = 0; topology->machines > 1 && i < topology->nodes.len; i++)
        if (pc_rankset_overlap(&topology->nodes.items[i].ranks, ranks))
            pc_strings_intern(&hosts, pc_bytes_of(topology->nodes.items[i].host));
    for (size_t i = 0; i < PC_MIN(hosts.len, HOSTS_SHOWN); i++)
        pc_buffer_printf(out, "%s%.*s", i ? ", " : " on ", PC_BYTES_ARGS(hosts.items[i]));
    if (hosts.len > HOSTS_SHOWN)
        pc_buffer_printf(out, " and %zu more", hosts.len - HOSTS_SHOWN);
    pc_strings_free(&hosts);
}

void pc_topology_describe_silence(const pc_topology *topology, pc_error *err) {
    if (topology->size == 1) {
        pc_error_set(err, PC_ERR_TIMEOUT, "timed out after %g s, waiting for a file",
                     topology->timeout);
        return;
    }
    pc_buffer ranks = {0};
    pc_topology_describe_ranks(topology, &topology->silent, &ranks);
    pc_error_set(err, PC_ERR_TIMEOUT, "timed out after %g s: %s stayed silent", topology->timeout,
                 pc_buffer_text(&ranks));
    pc_buffer_free(&ranks);
}

void pc_topology_set_silent(pc_topology *topology, int rank, pc_error *err) {
    pc_rankset_add(&topology->silent, (uint32_t)rank);
    pc_topology_describe_silence(topology, err);
}
