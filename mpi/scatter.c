#include "mpi/scatter.h"

static void drop_silent(pc_topology *topology, const pc_message *parcels, pc_error *err) {
    size_t kept = 0;
    for (size_t i = 0; i < topology->child_count; i++) {
        if (parcels[i].is_sent)
            topology->children[kept++] = topology->children[i];
        else
            pc_topology_set_silent(topology, parcels[i].to, err);
    }
    topology->child_count = kept;
}

bool pc_topology_scatter(pc_topology *topology, pc_child_packer *pack, const void *state,
                         double deadline, pc_error *err) {
    if (!topology->child_count) /* so a job of one cannot fail here, once its output is written */
        return true;
    pc_buffer messages[PC_CHILDREN_MAX] = {0};
    pc_message *parcels = PC_NEW_ARRAY(pc_message, topology->child_count);
    if (!parcels)
        return pc_fail_nomem(err);
    bool ok = true;
    for (size_t i = 0; ok && i < topology->child_count; i++) {
        pack(state, &topology->children[i], &messages[i]);
        ok = pc_buffer_finish(&messages[i], err);
        parcels[i] = (pc_message){pc_buffer_bytes(&messages[i]), topology->children[i].rank};
    }
    if (ok && !pc_message_send(parcels, topology->child_count, deadline)) {
        drop_silent(topology, parcels, err);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): MPI may still read parcels and messages */
        return false;
    }
    for (size_t i = 0; i < topology->child_count; i++)
        pc_buffer_free(&messages[i]);
    free(parcels);
    return ok;
}
