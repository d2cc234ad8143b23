/* Arranges the processes of one run in a tree, which is binomial inside each node and then among
 * the nodes' leaders. No process has more than about log2(size) children.
 *
 * A process has a position: its place when all are ordered by node. Every subtree is a range of
 * positions, and the root, at position 0, is MPI rank 0. Each process knows only the nodes of its
 * own subtree. A topology holds no global state. */
#pragma once

#include "base/arena.h"
#include "base/rankset.h"

enum { PC_CHILDREN_MAX = 64 };

typedef struct {
    int rank;
    uint32_t first, end; /* the positions of its subtree */
    bool leads_node;
} pc_child;

typedef struct {
    pc_rankset ranks;
    const char *host; /* only at the root of a formed topology; otherwise NULL */
} pc_member_node;

typedef struct {
    int rank, size;
    uint32_t position;
    uint32_t node, node_count;
    uint32_t largest_node;
    uint32_t machines; /* at the root; fewer than the nodes if some on one see different files */

    /* From its own node to the last one of its subtree; so at the root, all. */
    PC_VECTOR(pc_member_node) nodes;
    pc_ids node_starts; /* the first position of each, and then the end of the last */
    pc_arena arena;

    int parent;                         /* -1 at the root */
    pc_child children[PC_CHILDREN_MAX]; /* the largest subtree first */
    size_t child_count;
    unsigned height;   /* how many levels could lie beneath this process */
    double timeout;    /* seconds that one step may take, or 0 */
    pc_rankset silent; /* those who missed a deadline; after that a topology can only be aborted */
} pc_topology;

/* A topology of the ranks below `size` that takes them for one node, and so is made without any
 * message. Free it even if this fails. */
bool pc_topology_init_flat(pc_topology *topology, int rank, int size, pc_error *err);
void pc_topology_free(pc_topology *topology);

/* A topology of this process alone, which never calls MPI. */
static inline bool pc_topology_init_alone(pc_topology *topology, pc_error *err) {
    return pc_topology_init_flat(topology, 0, 1, err);
}

/* For mpi/topology_build.c: given `nodes`, the first of which starts at position `start`, finds the
 * children and the height. */
bool pc_topology_link(pc_topology *topology, uint32_t start, pc_error *err);

static inline uint32_t pc_topology_nodes(const pc_topology *topology) {
    return topology->node_count;
}

static inline bool pc_topology_leads_node(const pc_topology *topology) {
    return topology->node_starts.items[0] == topology->position;
}

/* How many processes its own node has. */
static inline uint32_t pc_topology_neighbours(const pc_topology *topology) {
    return topology->node_starts.items[1] - topology->node_starts.items[0];
}

/* The deadline on pc_clock_now of a step that starts now. A child's is earlier than its parent's,
 * so that its report of silence arrives in time. */
double pc_topology_deadline(const pc_topology *topology);
/* "MPI ranks 2,4", and at the root of several machines " on node1, node2". */
void pc_topology_describe_ranks(const pc_topology *topology, const pc_rankset *ranks,
                                pc_buffer *out);
/* Notes that `rank` missed a deadline, and sets an error that names all who did. */
void pc_topology_set_silent(pc_topology *topology, int rank, pc_error *err);
void pc_topology_describe_silence(const pc_topology *topology, pc_error *err);
