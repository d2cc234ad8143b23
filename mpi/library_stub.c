/* Takes the place of library.c and channel.c in a build without MPI. A process then has no peers,
 * so nothing but the name is ever asked for. */
#include "mpi/channel.h"
#include "mpi/library.h"

#include <stdlib.h>

const bool pc_mpi_is_built_in = false;

void pc_mpi_library_name(pc_buffer *out) {
    pc_buffer_printf(out, "none, since it was built without MPI");
}

pc_mpi_world pc_mpi_library_start(void) {
    abort();
}

void pc_mpi_library_finish(void) {
    abort();
}

void pc_mpi_library_abort(void) {
    abort();
}

void pc_channel_close(pc_channel *channel) {
    pc_buffer_free(&channel->in.message);
}

void pc_channel_send(pc_channel *channel, pc_buffer *message) {
    (void)channel;
    pc_buffer_free(message);
}

bool pc_channel_flush(pc_channel *channel) {
    (void)channel;
    return true;
}

bool pc_channel_receive(pc_channel *channel) {
    (void)channel;
    return false;
}

bool pc_channel_is_moving(const pc_channel *channel) {
    (void)channel;
    return false;
}

int pc_channel_probe(int peer, pc_channel_kind kind) {
    (void)peer;
    (void)kind;
    return -1;
}
