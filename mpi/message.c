#include "mpi/message.h"

#include "base/clock.h"

#include <math.h>
#include <sched.h>

static const double shortest_sleep = 50e-6;
static const double longest_sleep = 10e-3;
/* Sleeping throttles a transfer, so a process only yields for this long after data has moved. */
static const double longest_spin = 50e-3;

/* Pauses for a fraction of the time waited `since`. False once the deadline has passed. */
static bool pause_until(double deadline, double since, bool is_transferring) {
    double now = pc_clock_now();
    if (is_transferring && now - since < longest_spin)
        sched_yield();
    else
        pc_clock_sleep(PC_MIN(PC_MAX((now - since) / 16, shortest_sleep), longest_sleep));
    return now < deadline;
}

bool pc_message_send(pc_message *messages, size_t count, double deadline) {
    for (size_t i = 0; i < count; i++) {
        messages[i].channel = (pc_channel){messages[i].to, PC_CHANNEL_BLOCKING};
        pc_channel_send(&messages[i].channel, &messages[i].body);
    }
    for (;;) {
        bool are_sent = true;
        bool is_transferring = false;
        double moved = 0;
        for (size_t i = 0; i < count; i++) {
            pc_channel *channel = &messages[i].channel;
            if (!pc_channel_flush(channel)) {
                are_sent = false;
                is_transferring |= channel->out.stage != PC_TRANSFER_ACK;
            }
            moved = PC_MAX(moved, channel->moved);
        }
        if (are_sent || !pause_until(deadline, moved, is_transferring))
            return are_sent;
    }
}

bool pc_message_receive(int from, pc_buffer *body, double deadline) {
    pc_channel channel = {from, PC_CHANNEL_BLOCKING, .in.message = *body, .moved = pc_clock_now()};
    bool is_complete = pc_channel_receive(&channel);
    while (!is_complete &&
           pause_until(deadline, channel.moved, channel.in.stage != PC_TRANSFER_LENGTH))
        is_complete = pc_channel_receive(&channel);
    *body = channel.in.message;
    channel.in.message = (pc_buffer){0};
    pc_channel_close(&channel);
    return is_complete;
}

bool pc_message_await(const int *from, size_t count, double deadline, size_t *ready) {
    double started = pc_clock_now();
    for (bool in_time = true;; in_time = pause_until(deadline, started, false)) {
        for (*ready = 0; *ready < count; ++*ready)
            if (pc_channel_probe(from[*ready], PC_CHANNEL_BLOCKING) >= 0)
                return true;
        if (!in_time)
            return false;
    }
}

int pc_message_await_anyone(void) {
    double started = pc_clock_now();
    int sender;
    while ((sender = pc_channel_probe(-1, PC_CHANNEL_BLOCKING)) < 0)
        pause_until(INFINITY, started, false);
    return sender;
}
