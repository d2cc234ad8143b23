/* The linker's --wrap puts these meters around each rank's messages and its heap. */
#include "tests/cluster/simulation/meters.h"

#include "mpi/message.h"
#include "mpi/topology.h"

#include <fcntl.h>
#include <malloc.h>
#include <simgrid/actor.h>
#include <simgrid/engine.h>
#include <simgrid/host.h>
#include <simgrid/semaphore.h>
#include <smpi/smpi_helpers_internal.h>
#include <stdio.h>
#include <unistd.h>
#include <xbt/asserts.h>

enum { UNREAD_MAX = 2 * PC_CHILDREN_MAX };

typedef struct {
    int from;
    long round;
} postmark;

typedef struct {
    long round;           /* the length of the longest chain of messages that has led to it */
    long messages, bytes; /* received */
    long heap, peak_heap;
    bool is_sending;
    sg_sem_t bell; /* while it sleeps */
    size_t unread_count;
    postmark unread[UNREAD_MAX];
} meter;

static meter *meters;
static size_t meter_count;
static int home = -1;

int own_rank(void) {
    return (int)sg_actor_self_get_pid() - 1;
}

void go_to_own_host(void) {
    xbt_assert(fchdir(home) == 0 && chdir(sg_host_self_get_name()) == 0);
}

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(pc_message_send);
WRAP(pc_message_receive);
WRAP(pc_channel_receive);
WRAP(smpi_nanosleep);
WRAP(gethostname);
WRAP(malloc);
WRAP(calloc);
WRAP(realloc);
WRAP(reallocarray);
WRAP(strdup);
WRAP(free);

bool __wrap_pc_message_send(pc_message *messages, size_t count, double deadline) {
    meter *own = &meters[own_rank()];
    for (size_t i = 0; i < count; i++) {
        meter *theirs = &meters[messages[i].to];
        xbt_assert(theirs->unread_count < UNREAD_MAX);
        theirs->unread[theirs->unread_count++] = (postmark){own_rank(), own->round + 1};
        if (theirs->bell && theirs->unread_count == 1)
            sg_sem_release(theirs->bell);
    }
    own->is_sending = true;
    bool ok = __real_pc_message_send(messages, count, deadline);
    own->is_sending = false;
    go_to_own_host();
    return ok;
}

bool __wrap_pc_message_receive(int from, pc_buffer *message, double deadline) {
    bool ok = __real_pc_message_receive(from, message, deadline);
    meter *own = &meters[own_rank()];
    size_t at = 0;
    while (own->unread[at].from != from)
        at++;
    own->round = PC_MAX(own->round, own->unread[at].round);
    memmove(&own->unread[at], &own->unread[at + 1], (--own->unread_count - at) * sizeof(postmark));
    own->messages++;
    own->bytes += (long)message->len;
    go_to_own_host();
    return ok;
}

/* The daemon's messages, which do not pass through mpi/message.h. */
bool __wrap_pc_channel_receive(pc_channel *channel) {
    bool has_message = __real_pc_channel_receive(channel);
    if (has_message && channel->kind == PC_CHANNEL_WATCH) {
        meters[own_rank()].messages++;
        meters[own_rank()].bytes += (long)channel->in.message.len;
    }
    return has_message;
}

/* Simulating every poll of every idle rank would take minutes, so they sleep until sent to. */
int __wrap_smpi_nanosleep(const struct timespec *pause, struct timespec *left) {
    meter *own = &meters[own_rank()];
    if (own->unread_count || own->is_sending)
        return __real_smpi_nanosleep(pause, left);
    own->bell = sg_sem_init(0);
    sg_sem_acquire(own->bell);
    sg_sem_destroy(own->bell);
    own->bell = NULL;
    return 0;
}

int __wrap_gethostname(char *name, size_t len) {
    snprintf(name, len, "%s", sg_host_self_get_name());
    return 0;
}

static void *count_block(void *block, long sign) {
    if (own_rank() >= 0) {
        meter *own = &meters[own_rank()];
        own->heap += sign * (long)malloc_usable_size(block);
        own->peak_heap = PC_MAX(own->peak_heap, own->heap);
    }
    return block;
}

void *__wrap_malloc(size_t len) {
    return count_block(__real_malloc(len), 1);
}

void *__wrap_calloc(size_t count, size_t len) {
    return count_block(__real_calloc(count, len), 1);
}

void *__wrap_realloc(void *block, size_t len) {
    return count_block(__real_realloc(count_block(block, -1), len), 1);
}

void *__wrap_reallocarray(void *block, size_t count, size_t len) {
    return __wrap_realloc(block, count * len);
}

char *__wrap_strdup(const char *text) {
    return count_block(__real_strdup(text), 1);
}

void __wrap_free(void *block) {
    __real_free(count_block(block, -1));
}

void start_meters(int size) {
    if (meters)
        return;
    meters = __real_calloc(meter_count = (size_t)size, sizeof *meters);
    home = open(".", O_RDONLY | O_DIRECTORY);
    xbt_assert(home >= 0);
}

void print_stage(const char *name) {
    const meter *own = &meters[own_rank()];
    printf("{\"stage\": \"%s\", \"seconds\": %f, \"messages\": %ld, \"bytes\": %ld}\n", name,
           simgrid_get_clock(), own->messages, own->bytes);
}

void print_meters(void) {
    printf("[");
    for (const meter *m = meters; m < meters + meter_count; m++)
        printf(
            "%s{\"rounds\": %ld, \"messages\": %ld, \"bytes\": %ld, \"heap\": %ld, \"left\": %ld}",
            m > meters ? ", " : "", m->round, m->messages, m->bytes, m->peak_heap, m->heap);
    printf("]\n");
}
