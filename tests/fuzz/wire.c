/* A byte for the kind, then a message from the parent as a msgpack bin, then one from a child. They
 * arrive at a process in the middle of a topology. The linker puts the functions below in the place
 * of those that talk to MPI, and no request is carried out on the files that it names. */
#include "base/clock.h"
#include "daemon/live/tree_protocol.h"
#include "job/input/discover.h"
#include "job/input/remote_probe.h"
#include "job/input/shared_dirs.h"
#include "job/output/remove_inputs.h"
#include "job/output/split_by_rank.h"
#include "job/read/parallel_read.h"
#include "job/rpc/collective.h"
#include "job/rpc/worker_loop.h"
#include "mpi/message.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

enum { PARENT, OWN, CHILD };
enum { TREE_PROTOCOL = 6, KINDS }; /* the steps come first */

static pc_bytes from[CHILD + 1]; /* by rank; emptied on arrival */
static bool has_given_up, has_read;
static uint8_t kind;
static bool was_understood[KINDS];

/* The seeds spell messages out by hand, so run.py must hear if a layout has moved on. */
__attribute__((destructor)) static void report_kinds_not_understood(void) {
    for (int i = 0; i < KINDS; i++)
        if (!was_understood[i])
            printf("no message of kind %d was understood\n", i);
}

static void deliver(int peer, pc_buffer *message) {
    pc_bytes copy = fuzz_copy(from[peer]);
    pc_buffer_free(message);
    *message = (pc_buffer){(uint8_t *)copy.data, copy.len, copy.len};
    from[peer].len = 0;
}

/* A step */

bool __wrap_pc_message_await(const int *peers, size_t count, double deadline, size_t *ready) {
    (void)peers, (void)count, (void)deadline;
    *ready = 0;
    return true;
}

bool __wrap_pc_message_receive(int peer, pc_buffer *message, double deadline) {
    (void)deadline;
    deliver(peer, message);
    return true;
}

void __wrap_pc_collective_follow(pc_topology *topology, const pc_collective *step,
                                 const pc_unpacker *request) {
    pc_error err = {0};
    if (request->failure)
        return;
    pc_buffer out = {0};
    step->pack_request(step->state, &topology->children[0], &out);
    topology->parent = -1; /* so that nothing is sent */
    /* A child's profile is added to one's own, which is empty here: see `position`. */
    if ((step->kind != PC_RPC_READ || step->work(step->state, &err)) &&
        pc_topology_reduce(topology,
                           &(pc_reducible){step->state, step->pack_result, step->absorb_result,
                                           step->pack_part, step->absorb_part},
                           INFINITY, &err)) {
        step->pack_result(step->state, &out);
        has_read = step->kind == PC_RPC_READ;
        was_understood[kind] |= !has_read;
    }
    pc_buffer_free(&out);
}

/* Two steps: the parent's requests follow each other, and the child's first message is a bin. */
static void read_and_fetch(pc_topology *topology, pc_unpacker *request) {
    pc_unpacker messages = {.rest = from[CHILD]};
    pc_profile profile = {0};
    pc_remote_blocks remote;
    pc_remote_blocks_init(&remote, topology, &profile);
    from[CHILD] = pc_unpack_bytes(&messages);
    has_read = false;
    pc_parallel_read_follow(&remote, request);
    from[CHILD] = messages.rest;
    if (has_read)
        pc_fetch_blocks_follow(&remote, request);
    pc_profile_free(&profile);
}

/* The daemon's tree protocol */

static pc_tree_protocol protocol;

void __wrap_pc_channel_send(pc_channel *channel, pc_buffer *message) {
    (void)channel;
    pc_buffer_free(message);
}

bool __wrap_pc_channel_receive(pc_channel *channel) {
    if (has_given_up && channel->peer == CHILD) /* the last call before anything is sent */
        channel->out.stage = protocol.parent.out.stage = PC_TRANSFER_CHUNKS;
    if (!from[channel->peer].len || has_given_up)
        return false;
    deliver(channel->peer, &channel->in.message);
    return true;
}

/* Where the protocol would end the job, it only falls silent. */
bool __real_pc_unpack_finish(const pc_unpacker *in, pc_error *err);
bool __wrap_pc_unpack_finish(const pc_unpacker *in, pc_error *err) {
    has_given_up |= in->failure != PC_OK;
    return __real_pc_unpack_finish(in, err) || kind == TREE_PROTOCOL;
}

static void poll_once(const pc_topology *topology) {
    REQUIRE(pc_tree_protocol_open(&protocol, topology, 1, pc_clock_now, &(pc_error){0}));
    protocol.stale_after = INFINITY;
    protocol.has_news = true;
    pc_tree_protocol_poll(&protocol);
    was_understood[TREE_PROTOCOL] |= !has_given_up;
    pc_tree_protocol_close(&protocol);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static pc_rpc_handler *const handlers[TREE_PROTOCOL] = {
        pc_shared_dirs_follow, pc_discover_follow,      pc_remote_probe_follow,
        read_and_fetch,        pc_split_by_rank_follow, pc_remove_inputs_follow};
    if (!size || data[0] >= KINDS)
        return 0;
    kind = data[0];
    pc_unpacker in = {.rest = {data + 1, size - 1}};
    pc_bytes request = from[PARENT] = fuzz_copy(pc_unpack_bytes(&in));
    from[CHILD] = in.rest;
    has_given_up = false;
    pc_topology topology = {.rank = OWN,
                            .size = CHILD + 1,
                            .position = PC_NONE, /* which owns no file */
                            .node_starts = {(uint32_t[]){OWN, CHILD}, 2},
                            .parent = PARENT,
                            .children = {{CHILD, CHILD, CHILD + 1, true}},
                            .child_count = 1};
    if (kind == TREE_PROTOCOL)
        poll_once(&topology);
    else
        handlers[kind](&topology, &(pc_unpacker){.rest = request});
    pc_rankset_free(&topology.silent);
    free((void *)request.data);
    return 0;
}
