#include "mpi/message.h"

#include "base/clock.h"

#include <math.h>
#include <mpi.h>
#include <sched.h>

enum { LENGTH_TAG = 1, CHUNK_TAG, VERDICT_TAG, SHORT_SIZE = 2048, CHUNK_SIZE = 4 << 20 };

static const double shortest_sleep = 50e-6;
static const double longest_sleep = 10e-3;
static const double chunk_patience = 50e-3;

/* Pauses for a fraction of the time waited so far. False once the deadline has passed. */
static bool pause_until(double deadline, double started, double patience) {
    double now = pc_clock_now();
    if (now - started < patience)
        sched_yield();
    else
        pc_clock_sleep(PC_MIN(PC_MAX((now - started) / 16, shortest_sleep), longest_sleep));
    return now < deadline;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Test completes */
static bool complete(MPI_Request *request, double deadline, double patience) {
    double started = pc_clock_now();
    int done = 0;
    while (MPI_Test(request, &done, MPI_STATUS_IGNORE), !done)
        if (!pause_until(deadline, started, patience))
            return false;
    return true;
}

/* Cancelling only marks a receive: MPI may write to its buffer until it is also completed. */
static void withdraw(MPI_Request *request) {
    MPI_Cancel(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static bool put_verdict(int to, bool accepted, double deadline) {
    static const uint8_t verdicts[] = {false, true}; /* they outlast a missed deadline */
    MPI_Request request;
    MPI_Isend(&verdicts[accepted], 1, MPI_BYTE, to, VERDICT_TAG, MPI_COMM_WORLD, &request);
    return complete(&request, deadline, chunk_patience);
}

static bool get(int from, int tag, void *data, size_t len, double deadline) {
    MPI_Request request;
    MPI_Irecv(data, (int)len, MPI_BYTE, from, tag, MPI_COMM_WORLD, &request);
    if (complete(&request, deadline, tag == CHUNK_TAG ? chunk_patience : 0))
        return true;
    /* Short data may be on the caller's stack. A chunk that has begun to arrive cannot be
     * cancelled, and would be waited for. */
    if (len <= SHORT_SIZE)
        withdraw(&request);
    return false;
}

/* A short message goes at once. For a long one the sender sleeps until the receiver has room. */
static bool needs_verdict(size_t len) {
    return len > SHORT_SIZE;
}

typedef struct {
    MPI_Request request;
    size_t done; /* how much has been handed to MPI */
    int tag;     /* of the request */
    uint8_t accepted;
} sending;

/* Whether it has moved. */
static bool advance(pc_message *message, sending *s) {
    int done = 0;
    MPI_Test(&s->request, &done, MPI_STATUS_IGNORE);
    if (!done)
        return false;
    size_t len = s->accepted ? PC_MIN(message->message.len - s->done, CHUNK_SIZE) : 0;
    s->tag = s->tag == LENGTH_TAG && needs_verdict(message->message.len) ? VERDICT_TAG : CHUNK_TAG;
    if (s->tag == VERDICT_TAG) {
        MPI_Irecv(&s->accepted, 1, MPI_BYTE, message->to, s->tag, MPI_COMM_WORLD, &s->request);
    } else if (len) {
        MPI_Isend(message->message.data + s->done, (int)len, MPI_BYTE, message->to, s->tag,
                  MPI_COMM_WORLD, &s->request);
        s->done += len;
    } else {
        message->is_sent = true;
    }
    return true;
}

bool pc_message_send(pc_message *parcels, size_t count, double deadline) {
    sending all[PC_PARCELS_MAX];
    for (size_t i = 0; i < count; i++) {
        sending *s = &all[i];
        *s = (sending){.tag = LENGTH_TAG, .accepted = true};
        MPI_Isend(&parcels[i].message.len, sizeof(size_t), MPI_BYTE, parcels[i].to, s->tag,
                  MPI_COMM_WORLD, &s->request);
    }
    double moved = pc_clock_now();
    double patience = 0;
    size_t left = 0;
    do {
        patience = 0;
        left = 0;
        for (size_t i = 0; i < count; i++) {
            while (!parcels[i].is_sent && advance(&parcels[i], &all[i]))
                moved = pc_clock_now();
            left += !parcels[i].is_sent;
            if (!parcels[i].is_sent && all[i].tag != VERDICT_TAG)
                patience = chunk_patience;
        }
    } while (left && pause_until(deadline, moved, patience));
    for (size_t i = 0; i < count; i++)
        if (!parcels[i].is_sent && all[i].tag == VERDICT_TAG)
            withdraw(&all[i].request);
    return !left;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

bool pc_message_receive(int from, pc_buffer *message, double deadline) {
    size_t len = 0;
    if (!get(from, LENGTH_TAG, &len, sizeof len, deadline))
        return false;
    message->len = 0;
    if (!needs_verdict(len)) {
        uint8_t bytes[SHORT_SIZE];
        if (len && !get(from, CHUNK_TAG, bytes, len, deadline))
            return false;
        pc_buffer_add(message, bytes, len);
        return true;
    }
    uint8_t *room = pc_buffer_room(message, len);
    if (!put_verdict(from, room != NULL, deadline))
        return false;
    for (; room && message->len < len; message->len += PC_MIN(len - message->len, CHUNK_SIZE))
        if (!get(from, CHUNK_TAG, room + message->len, PC_MIN(len - message->len, CHUNK_SIZE),
                 deadline))
            return false;
    return true;
}

/* Twice, because the first probe may only fetch what the second then finds. */
static bool probe(int from, MPI_Status *status) {
    int found = 0;
    for (int i = 0; i < 2 && !found; i++)
        MPI_Iprobe(from, LENGTH_TAG, MPI_COMM_WORLD, &found, status);
    return found;
}

bool pc_message_await(const int *from, size_t count, double deadline, size_t *ready) {
    double started = pc_clock_now();
    for (bool in_time = true;; in_time = pause_until(deadline, started, 0)) {
        for (*ready = 0; *ready < count; ++*ready)
            if (probe(from[*ready], MPI_STATUS_IGNORE))
                return true;
        if (!in_time)
            return false;
    }
}

int pc_message_await_anyone(void) {
    MPI_Status status;
    for (double started = pc_clock_now(); !probe(MPI_ANY_SOURCE, &status);)
        pause_until(INFINITY, started, 0);
    return status.MPI_SOURCE;
}
