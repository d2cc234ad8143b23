/* A byte for a rank and one for the size of the job, then the messages that reach that rank while
 * the topology is formed, each as a msgpack bin. The linker puts the functions below in MPI's
 * place. */
#include "mpi/topology_build.h"

#include "mpi/message.h"
#include "proto/io/msgpack.h"
#include "tests/fuzz/fuzz.h"

static pc_unpacker arriving;

bool __wrap_pc_message_await(const int *peers, size_t count, double deadline, size_t *ready) {
    (void)peers, (void)count, (void)deadline;
    *ready = 0;
    return true;
}

int __wrap_pc_message_await_anyone(void) {
    return 0;
}

bool __wrap_pc_message_receive(int peer, pc_buffer *message, double deadline) {
    (void)peer, (void)deadline;
    pc_bytes copy = fuzz_copy(pc_unpack_bytes(&arriving));
    pc_buffer_free(message);
    *message = (pc_buffer){(uint8_t *)copy.data, copy.len, copy.len};
    return true;
}

bool __wrap_pc_message_send(pc_message *messages, size_t count, double deadline) {
    (void)deadline;
    for (size_t i = 0; i < count; i++)
        pc_buffer_free(&messages[i].body);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* An even rank but 0 gathers nodes too, and if that fails it waits for the end of the job. */
    if (size < 2 || data[0] >= data[1] || (data[0] && data[0] % 2 == 0))
        return 0;
    arriving = (pc_unpacker){.rest = {data + 2, size - 2}};
    pc_topology topology;
    bool is_formed =
        pc_topology_form(&topology, data[0], data[1], &(pc_node_id){"host"}, 0, &fuzz_error);
    for (size_t i = 0; is_formed && i < topology.child_count; i++) {
        pc_child child = topology.children[i];
        REQUIRE(child.rank >= 0 && child.rank < topology.size);
        REQUIRE(topology.position < child.first && child.first < child.end && child.end <= data[1]);
    }
    pc_topology_free(&topology);
    return 0;
}
