#include "mpi/scatter.h"

#include "mpi/message.h"

static void drop_silent(pc_topology *topology, const pc_message *messages, pc_error *err) {
    size_t kept = 0;
    for (size_t i = 0; i < topology->child_count; i++) {
        if (pc_channel_can_send(&messages[i].channel))
            topology->children[kept++] = topology->children[i];
        else
            pc_topology_set_silent(topology, messages[i].to, err);
    }
    topology->child_count = kept;
}

bool pc_topology_scatter(pc_topology *topology, pc_child_packer *pack, const void *state,
                         double deadline, pc_error *err) {
    if (!topology->child_count) /* so a job of one cannot fail here, once its output is written */
        return true;
    pc_message *messages = PC_NEW_ARRAY(pc_message, topology->child_count);
    if (!messages)
        return pc_fail_nomem(err);
    bool ok = true;
    for (size_t i = 0; ok && i < topology->child_count; i++) {
        messages[i].to = topology->children[i].rank;
        pack(state, &topology->children[i], &messages[i].body);
        ok = pc_buffer_finish(&messages[i].body, err);
    }
    if (ok && !pc_message_send(messages, topology->child_count, deadline)) {
        drop_silent(topology, messages, err);
        return false; /* NOLINT(clang-analyzer-unix.Malloc): MPI may still use the messages */
    }
    for (size_t i = 0; i < topology->child_count; i++)
        pc_buffer_free(&messages[i].body);
    free(messages);
    return ok;
}
