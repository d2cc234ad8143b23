#include "job/input/assign.h"

typedef struct {
    uint64_t groups, assigned;
} workload;

/* Neighbouring ranks go to one process, so that they meet early and their sets stay short. */
bool pc_assign_readers(pc_input_files *sources, const pc_topology *topology) {
    uint32_t nodes = pc_topology_nodes(topology);
    workload *loads = PC_NEW_ARRAY(workload, nodes + 1); /* the last is for any node */
    if (!loads)
        return false;
    for (size_t first = 0; first < sources->len; first = pc_input_files_group_end(sources, first))
        loads[PC_MIN(sources->items[first].owner, nodes)].groups++;
    for (size_t first = 0, end; first < sources->len; first = end) {
        uint32_t node = PC_MIN(sources->items[first].owner, nodes);
        uint32_t start = node < nodes ? topology->node_starts.items[node] : 0;
        uint64_t readers = topology->node_starts.items[PC_MIN(node + 1, nodes)] - start;
        workload *load = &loads[node];
        uint64_t turn = load->assigned++;
        uint32_t owner =
            start + (uint32_t)(load->groups > readers ? turn * readers / load->groups : turn);
        end = pc_input_files_group_end(sources, first);
        for (size_t i = first; i < end; i++)
            sources->items[i].owner = sources->items[i].is_stream ? start : owner;
    }
    free(loads);
    pc_input_files_sort(sources);
    return true;
}
